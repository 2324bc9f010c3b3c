//go:build linux

package embedded

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/test/testcluster"
)

func awaitOutput(t *testing.T, p *testcluster.Project, want string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if out, err := p.TryOC(args...); !strings.Contains(out, want) {
			return fmt.Errorf("oc %v gives %q, %v", args, out, fmt.Sprint(err))
		}
		return nil
	})
}

// mirror is a registry that notes which blobs are downloaded.
type mirror struct {
	http.Handler
	downloads sync.Map
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, digest, ok := strings.Cut(r.URL.Path, "/blobs/sha256:"); ok && r.Method == http.MethodGet {
		m.downloads.Store(digest, true)
	}
	m.Handler.ServeHTTP(w, r)
}

// The closed network has every port free, and no way to the registry that is mirrored.
func TestABareNodeForCI(t *testing.T) {
	testcluster.NeedRoot(t)
	besideOneOtherCluster(t)
	if !inClosedNetwork(t) {
		return
	}

	images := &mirror{Handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	server := httptest.NewServer(images)
	defer server.Close()
	image := testcluster.BusyboxImage(t, testcluster.WebScript)
	tag, _ := name.NewTag(server.Listener.Addr().String() + "/copies/team/web:1")
	manifest, err := image.Manifest()
	if err := errors.Join(err, remote.Write(tag, image)); err != nil {
		t.Fatal(err)
	}
	layer, config := manifest.Layers[0].Digest.Hex, manifest.Config.Digest.Hex

	syscall.Umask(0o077) // This process runs no other test.
	cache := filepath.Join(t.TempDir(), "not", "yet")
	c := testcluster.Start(t, testcluster.Options{Node: true, Bare: true, Args: []string{
		"--registry-mirror=mirrored.test=" + server.URL + "/copies", "--image-cache=" + cache,
	}})
	runWeb := func() {
		p := c.Session(t)
		p.OC("run", "web", "--image=mirrored.test/team/web:1")
		awaitOutput(t, p, "hello", "logs", "web")
	}
	runWeb()

	t.Run("pods are bounded", func(t *testing.T) { podsAreBounded(t, c) })
	t.Run("node ports are published", func(t *testing.T) { nodePortsArePublished(t, c) })
	t.Run("status tells of a crash loop", func(t *testing.T) { statusTellsOfACrashLoop(t, c) })

	// The next run has a new cluster, and a cache in which one file is damaged.
	if _, err := c.Run("down", "--purge"); err != nil {
		t.Fatal(err)
	}
	damaged := filepath.Join(cache, "sha256-"+config)
	whole := read(t, damaged)
	if err := os.WriteFile(damaged, []byte(strings.ToUpper(whole)), 0o600); err != nil {
		t.Fatal(err)
	}
	images.downloads.Clear()
	c.Up(t)
	runWeb()

	if _, downloaded := images.downloads.Load(layer); downloaded {
		t.Error("the layer was downloaded again")
	}
	if read(t, damaged) != whole {
		t.Error("the damaged file was not replaced")
	}
}

func podsAreBounded(t *testing.T, c *testcluster.Cluster) {
	var limits []string
	for _, root := range cgroups(c.Status(t).PID) {
		files, _ := filepath.Glob(root + "/kubepods/besteffort/pod*/pids.max")
		for _, file := range files {
			limits = append(limits, strings.TrimSpace(read(t, file)))
		}
	}
	if !slices.Equal(limits, []string{"4096"}) {
		t.Errorf("the pod's limit on processes is %v", limits)
	}

	var node corev1.Node
	if err := c.Client.Get(t.Context(), client.ObjectKey{Name: "slipway"}, &node); err != nil {
		t.Fatal(err)
	}
	if kept := node.Status.Capacity.Memory().Value() - node.Status.Allocatable.Memory().Value(); kept < 1<<30 {
		t.Errorf("the node keeps %d bytes from pods", kept)
	}
}

// nodePortServices lead to the pod over TCP, and to the cluster's name server over UDP.
const nodePortServices = `
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, selector: {run: web}, ports: [{port: 8080, nodePort: 30080}]}
---
apiVersion: v1
kind: Service
metadata: {name: names}
spec: {type: NodePort, ports: [{port: 53, protocol: UDP, nodePort: 30053}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: names, labels: {kubernetes.io/service-name: names}}
addressType: IPv4
ports: [{name: "", port: 53, protocol: UDP}]
endpoints: [{addresses: [10.128.0.1]}]
`

func nodePortsArePublished(t *testing.T, c *testcluster.Cluster) {
	p := c.Session(t)
	taken, err := net.Listen("tcp", "127.0.0.1:30080")
	if err != nil {
		t.Fatal(err)
	}
	p.OCWithInput(nodePortServices, "create", "-f", "-")
	awaitOutput(t, p, "30080 is not published", "get", "events", "--field-selector=reason=NodePortNotPublished")

	_ = taken.Close()
	p.OC("label", "service/web", "changed=yes")
	testcluster.Eventually(t, func() error {
		if page, err := exec.Command("curl", "-sS", "-m3", "--noproxy", "*", "http://127.0.0.1:30080").CombinedOutput(); string(page) != "hello\n" {
			return fmt.Errorf("the node port answers %q, %v", page, fmt.Sprint(err))
		}
		return nil
	})
	testcluster.Eventually(t, func() error {
		answer, err := dns.Exchange(new(dns.Msg).SetQuestion("kubernetes.default.svc.cluster.local.", dns.TypeA), "127.0.0.1:30053")
		if err == nil && !strings.Contains(answer.String(), "172.30.0.1") {
			err = fmt.Errorf("the answer is %s", answer)
		}
		return err
	})

	p.OC("delete", "service/web")
	testcluster.Eventually(t, func() error {
		free, err := net.Listen("tcp", "127.0.0.1:30080")
		if err != nil {
			return err
		}
		return free.Close()
	})
}

func statusTellsOfACrashLoop(t *testing.T, c *testcluster.Cluster) {
	awaitReady(t, c)
	testcluster.Eventually(t, func() error {
		for _, part := range c.Status(t).Components {
			if part.Name == "coredns" && part.PID != 0 {
				_ = syscall.Kill(part.PID, syscall.SIGKILL)
			}
		}

		_, err := c.Run("status")
		if exit, failed := errors.AsType[*exec.ExitError](err); !failed || exit.ExitCode() != 2 || !strings.Contains(err.Error(), "coredns: keeps crashing") {
			return fmt.Errorf("status gives %v", fmt.Sprint(err))
		}
		return nil
	})
}
