//go:build linux

package twonode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/embedded/node"
	"github.com/slipway-project/slipway/internal/embedded/pause"
	"github.com/slipway-project/slipway/internal/embedded/pki"
	"github.com/slipway-project/slipway/internal/embedded/supervisor"
	"github.com/slipway-project/slipway/internal/kube/atomicfile"
	"github.com/slipway-project/slipway/test/testcluster"
)

// The second node takes the upper half of the pods' range, which the first does not reach in a test.
const (
	firstNode, firstIP   = "slipway", "10.128.0.1"
	secondNode, secondIP = "second", "10.128.128.1"
	secondPods           = "10.128.128.0/17"

	containerdSocket = "/run/containerd/containerd.sock"
	engine           = node.BinDir + "/slipway-engine"
)

var environment = []string{"PATH=" + node.BinDir + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}

// worker is a second node of an embedded cluster, in namespaces of its own, joined to the first by a veth pair.
type worker struct {
	*node.Node
	dir datadir.Dir
	// powerOff ends the node without a word: packets for it go unanswered from then on.
	powerOff func()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// firstPID is a process in the first node's namespaces.
func firstPID(t *testing.T, c *testcluster.Cluster) int { return c.Status(t).Components[0].PID }

func addWorker(t *testing.T, c *testcluster.Cluster) *worker {
	w := &worker{dir: datadir.Dir(t.TempDir())}
	w.configure(t, datadir.Dir(c.Dir))

	cgroup, err := node.PlanCgroup(fmt.Sprint("slipway-second-", os.Getpid()))
	must(t, err)
	must(t, cgroup.Create())
	t.Cleanup(func() { must(t, cgroup.Remove()) })

	shim := testcluster.Binary("slipway-shim")
	w.Node, err = node.Start(shim, node.Config{
		Hostname: secondNode, DataDir: string(w.dir), Cgroup: cgroup,
		Programs: map[string]string{"slipway-engine": testcluster.Binary("slipway-engine"), "slipway-shim": shim, "containerd-shim-runc-v2": shim},
		Etc:      map[string]string{"hosts": "127.0.0.1 localhost\n", "resolv.conf": "nameserver " + firstIP + "\n"},
	})
	must(t, err)

	components := supervisor.NewGroup(supervisor.Host{LogDir: w.dir.Path("logs"), Env: environment, Launch: w.Launch, Patience: testcluster.Patience}, w.components(t))
	w.powerOff = sync.OnceFunc(func() {
		_ = w.Do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("0"), 0) })
		components.Stop(false)
		w.Stop()
	})
	t.Cleanup(w.powerOff)

	w.connect(t, firstPID(t, c))
	w.admitPods(t)
	must(t, components.Start(t.Context(), func(string) {}))
	return w
}

// configure gives the worker the first node's settings, with a name, addresses and a certificate of its own.
func (w *worker) configure(t *testing.T, first datadir.Dir) {
	kubelet := pki.Identity{Name: "second-kubelet", Authority: "ca", User: "system:node:" + secondNode, Groups: []string{"system:nodes"}, Hosts: []string{secondIP}}
	_, err := pki.Store{Dir: first.Path("pki"), Lifetime: 24 * time.Hour}.Ensure(time.Now(), []pki.Identity{kubelet})
	must(t, err)
	must(t, os.CopyFS(w.dir.Path("pki", "kubelet"), os.DirFS(first.Path("pki", kubelet.Name))))
	must(t, os.CopyFS(w.dir.Path("pki", "kube-proxy"), os.DirFS(first.Path("pki", "kube-proxy"))))

	ownAddresses := strings.NewReplacer("address: "+firstIP, "address: "+secondIP, "10.128.0.0/16", secondPods, "127.0.0.1:6443", firstIP+":6443")
	for _, file := range []string{"config/containerd.toml", "config/kubelet.yaml", "config/cni/10-slipway.conflist", "pki/kubelet/kubeconfig", "pki/kube-proxy/kubeconfig"} {
		content, err := os.ReadFile(first.Path(file))
		must(t, err)
		must(t, atomicfile.Write(w.dir.Path(file), []byte(ownAddresses.Replace(string(content)))))
	}
}

func (w *worker) connect(t *testing.T, firstPID int) {
	first, err := netns.GetFromPid(firstPID)
	must(t, err)
	var second netns.NsHandle
	must(t, w.Do(func() (err error) {
		second, err = netns.GetFromPath("/proc/1/ns/net") // This is the node's /proc.
		return errors.Join(err,
			os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0),
			netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "wire"}, PeerName: "wire2", PeerNamespace: netlink.NsFd(first)}),
		)
	}))
	// While it is held, the link stays up after the node is gone.
	t.Cleanup(func() { _, _ = first.Close(), second.Close() })

	plugIn(t, first, "wire2", firstIP, secondIP, secondPods)
	plugIn(t, second, "wire", secondIP, firstIP, "0.0.0.0/0")
}

// plugIn gives one end of the wire its address, and a route through the other end.
func plugIn(t *testing.T, in netns.NsHandle, name, own, peer, behindPeer string) {
	links, err := netlink.NewHandleAt(in)
	must(t, err)
	defer links.Close()
	lo, loErr := links.LinkByName("lo")
	wire, wireErr := links.LinkByName(name)
	_, destination, err := net.ParseCIDR(behindPeer)
	must(t, errors.Join(loErr, wireErr, err))

	must(t, errors.Join(
		links.LinkSetUp(lo),
		links.LinkSetUp(wire),
		links.AddrAdd(wire, &netlink.Addr{IPNet: netlink.NewIPNet(net.ParseIP(own).To4())}),
		links.RouteAdd(&netlink.Route{LinkIndex: wire.Attrs().Index, Dst: netlink.NewIPNet(net.ParseIP(peer).To4()), Scope: netlink.SCOPE_LINK}),
		links.RouteAdd(&netlink.Route{LinkIndex: wire.Attrs().Index, Dst: destination, Gw: net.ParseIP(peer)}),
	))
}

// admitPods answers the CNI plugin in place of the enforcer of network policies, which knows only one node.
func (w *worker) admitPods(t *testing.T) {
	var listener *net.UnixListener
	must(t, w.Do(func() (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: "/run/slipway/network-policy.sock"})
		return err
	}))
	listener.SetUnlinkOnClose(false) // The path is the node's, not this process's.
	t.Cleanup(func() { _ = listener.Close() })

	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = json.NewDecoder(conn).Decode(new(any))
			_, _ = io.WriteString(conn, "{}")
			_ = conn.Close()
		}
	}()
}

func (w *worker) components(t *testing.T) []*supervisor.Component {
	containerd := &supervisor.Component{
		Name: "containerd",
		Args: []string{engine, "containerd", "--config", node.DataDir + "/config/containerd.toml"},
		Probe: func(context.Context) error {
			return w.Do(func() error { _, err := os.Stat(containerdSocket); return err })
		},
	}

	archive, err := os.Create(filepath.Join(t.TempDir(), "pause.tar"))
	must(t, err)
	must(t, errors.Join(pause.WriteArchive(archive, runtime.GOARCH), archive.Close()))
	return []*supervisor.Component{containerd, {
		Name: "kube-proxy",
		Args: []string{engine, "kube-proxy", "--kubeconfig=" + node.DataDir + "/pki/kube-proxy/kubeconfig",
			"--proxy-mode=nftables", "--cluster-cidr=10.128.0.0/16", "--conntrack-max-per-core=0", "--oom-score-adj=0"},
	}, {
		Name:    "kubelet",
		After:   []*supervisor.Component{containerd},
		Prepare: func(context.Context) error { return w.loadImage(archive.Name()) },
		Args: []string{engine, "kubelet", "--config=" + node.DataDir + "/config/kubelet.yaml",
			"--kubeconfig=" + node.DataDir + "/pki/kubelet/kubeconfig", "--node-ip=" + secondIP},
	}}
}

func (w *worker) loadImage(path string) error {
	archive, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()

	var stderr strings.Builder
	cmd := &exec.Cmd{Path: engine, Args: []string{engine, "import-images", containerdSocket, "overlayfs"}, Env: environment, Stdin: archive, Stdout: io.Discard, Stderr: &stderr}
	if err := w.Launch(cmd); err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("loading %s: %w: %s", path, err, &stderr)
	}
	return nil
}
