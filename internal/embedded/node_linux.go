package embedded

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/embedded/node"
	"github.com/slipway-project/slipway/internal/embedded/pause"
	"github.com/slipway-project/slipway/internal/embedded/volumes"
)

const containerdSocket = "/run/containerd/containerd.sock"

// startNode makes the node's cgroup, namespaces and network, and writes its configuration.
func (c *cluster) startNode(ctx context.Context, id string) error {
	if err := removeCgroup(c.Dir); err != nil {
		return err
	}
	// With the pid in its name, even a copy of a data folder gets a cgroup of its own.
	cgroup, err := node.PlanCgroup(fmt.Sprintf("slipway-%s-%d", id, os.Getpid()))
	if err != nil {
		return err
	}
	if err := c.Dir.WriteJSON(cgroupFile, cgroup); err != nil {
		return err
	}
	if err := cgroup.Create(); err != nil {
		return err
	}
	for _, private := range []string{"kubelet", "containerd", "volumes"} {
		if err := os.MkdirAll(c.Dir.Path(private), 0o700); err != nil {
			return err
		}
	}
	c.node, err = node.Start(c.programs.shim, node.Config{
		Hostname: nodeName,
		DataDir:  string(c.Dir),
		Programs: map[string]string{
			filepath.Base(c.programs.self): c.programs.self,
			engineProgram:                  c.programs.engine,
			shimProgram:                    c.programs.shim,
			// A restarted containerd finds its running containers only through this name.
			"containerd-shim-runc-v2": c.programs.shim,
		},
		Etc:    c.nodeEtc(),
		Cgroup: cgroup,
	})
	if err != nil {
		return err
	}
	for _, name := range []string{"containerd.toml", "cni/10-slipway.conflist", "kubelet.yaml", "Corefile"} {
		if err := c.render(filepath.Base(name), filepath.Join("config", name), c.nodeSettings()); err != nil {
			return err
		}
	}
	for _, name := range []string{imagestream.Registry, imagestream.LegacyRegistry} {
		registry := struct{ Address, CA string }{loopback(registryPort.inside), c.caOf(platformID)}
		file := filepath.Join("config", "registries", name, "hosts.toml")
		if c.Bare { // A platform that is installed there runs in pods, and its administrator says how to reach it.
			continue
		}
		if err := c.render("registry.toml", file, registry); err != nil {
			return err
		}
	}
	return c.connectNode(ctx)
}

// nodeSettings fill the templates of the node's configuration and objects.
type nodeSettings struct {
	DataDir, BinDir, Shim, ContainerdSocket string
	PauseImage, Snapshotter                 string
	NodeIP, PodRange                        string
	Resolvers, ContainerLists               []string
	Proxy                                   []variable
}

func (c *cluster) nodeSettings() nodeSettings {
	s := nodeSettings{
		DataDir: node.DataDir, BinDir: node.BinDir, Shim: shimProgram, ContainerdSocket: containerdSocket,
		PauseImage: pause.Image, Snapshotter: "overlayfs",
		NodeIP: nodeIP.String(), PodRange: podRange.String(), Proxy: c.proxy.Variables,
		ContainerLists: []string{"containers", "initContainers"},
	}
	var disk unix.Statfs_t
	if unix.Statfs(string(c.Dir), &disk) == nil && disk.Type == unix.OVERLAYFS_SUPER_MAGIC {
		s.Snapshotter = "native" // An overlay cannot hold the writable layer of another.
	}
	if !c.Offline {
		for _, resolver := range resolverIPs {
			s.Resolvers = append(s.Resolvers, resolver.String())
		}
	}
	return s
}

// outboundEnvironment is for the children that call the outside.
func (c *cluster) outboundEnvironment() []string {
	env := c.proxy.environment()
	if c.NoNode && !c.Offline { // On the host, its settings need no translation.
		host := httpproxy.FromEnvironment()
		env = []string{"HTTP_PROXY=" + host.HTTPProxy, "HTTPS_PROXY=" + host.HTTPSProxy, "NO_PROXY=" + host.NoProxy}
	}
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (c *cluster) nodeComponents(apiserver *component) []*component {
	containerd := &component{
		name:  "containerd",
		args:  c.engine("containerd", "--config", c.path("config", "containerd.toml")),
		env:   c.outboundEnvironment(),
		probe: c.probeContainerd,
	}
	disk := c.localDisk(apiserver)
	return []*component{
		c.scheduler(apiserver),
		containerd,
		disk,
		{
			name:  "kube-proxy",
			after: []*component{apiserver},
			args: c.engine("kube-proxy",
				"--kubeconfig="+c.kubeconfigOf(kubeProxyID),
				"--proxy-mode=nftables", "--cluster-cidr="+podRange.String(),
				"--healthz-bind-address=127.0.0.1:10256", "--iptables-min-sync-period=100ms",
				// These belong to the whole host.
				"--conntrack-max-per-core=0", "--oom-score-adj=0",
			),
			probe: c.probeURL(kubeProxyID, "http://127.0.0.1:10256/healthz"),
		},
		{
			name:  "coredns",
			after: []*component{disk}, // For its role.
			args:  c.engine("coredns", c.path("config", "Corefile")),
			probe: c.probeURL(dnsID, "http://127.0.0.1:8181/ready"),
		},
		c.kubelet(apiserver, containerd),
	}
}

// localDisk applies the node's objects, and runs its storage class in the supervisor.
func (c *cluster) localDisk(apiserver *component) *component {
	var failure error
	ended := make(chan struct{})
	disk := volumes.Disk{Dir: c.Dir.Path("volumes"), NodeDir: c.path("volumes"), Node: nodeName}
	return &component{
		name:  "local-disk",
		after: []*component{apiserver},
		prepare: func(ctx context.Context) error {
			if err := c.applyNodeObjects(ctx); err != nil {
				return err
			}
			go func() {
				failure = errors.Join(errors.New("stopped"), volumes.Run(ctx, c.restConfig(volumesID), disk))
				close(ended)
			}()
			return nil
		},
		probe: func(context.Context) error {
			select {
			case <-ended:
				return failure
			default:
				return nil
			}
		},
	}
}

func (c *cluster) kubelet(apiserver, containerd *component) *component {
	healthy := c.probeURL(kubeletID, "http://127.0.0.1:10248/healthz")
	began := time.Now().Truncate(time.Second)
	return &component{
		name:    "kubelet",
		after:   []*component{apiserver, containerd},
		prepare: c.loadPause,
		args: c.engine("kubelet",
			"--config="+c.path("config", "kubelet.yaml"),
			"--kubeconfig="+c.kubeconfigOf(kubeletID),
			"--node-ip="+nodeIP.String(),
		),
		probe: func(ctx context.Context) error {
			if err := healthy(ctx); err != nil {
				return err
			}
			found, err := c.admin.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
			if err != nil {
				return err
			}
			return schedulable(found, began)
		},
	}
}

// schedulable fails unless the node has said, since a given time, that it takes pods.
func schedulable(n *corev1.Node, since time.Time) error {
	i := slices.IndexFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 || n.Status.Conditions[i].LastHeartbeatTime.Time.Before(since) {
		return errors.New("the node has not reported yet")
	}
	if ready := n.Status.Conditions[i]; ready.Status != corev1.ConditionTrue {
		return errors.New(ready.Message)
	}
	for _, taint := range n.Spec.Taints {
		if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable {
			return fmt.Errorf("the node has the taint %s", taint.Key)
		}
	}
	return nil
}

// stopPods lets containers finish their work before the node ends. The kubelet
// goes first, or it would start them again.
func (c *cluster) stopPods() {
	for _, part := range c.components {
		if child := part.child.Load(); child != nil && part.name == "kubelet" {
			child.Stop()
		}
	}
	if _, err := c.runEngine(context.Background(), nil, "stop-containers", containerdSocket); err != nil {
		log.Printf("stopping containers: %v", err)
	}
}
