package embedded

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/embedded/node"
	"github.com/slipway-project/slipway/internal/embedded/pause"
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
	if err := makeUsersFolder(c.ImageCache); err != nil {
		return fmt.Errorf("--image-cache: %w", err)
	}

	c.node, err = node.Start(c.programs.shim, node.Config{
		Hostname:   nodeName,
		DataDir:    string(c.Dir),
		Programs:   c.programs.inNode(),
		ImageCache: c.ImageCache,
		Etc:        c.nodeEtc(),
		Cgroup:     cgroup,
	})
	if err != nil {
		return err
	}
	for _, name := range []string{"containerd.toml", "cni/10-slipway.conflist", "kubelet.yaml", "Corefile"} {
		if err := c.render(filepath.Base(name), filepath.Join("config", name), c.nodeSettings()); err != nil {
			return err
		}
	}
	if !c.Bare { // A platform that is installed there runs in pods, and its administrator says how to reach it.
		registry := struct{ Address, CA string }{c.ports.local(registryPort), c.caOf(platformID)}
		for _, name := range []string{imagestream.Registry, imagestream.LegacyRegistry} {
			if err := c.render("registry.toml", filepath.Join("config", "registries", name, "hosts.toml"), registry); err != nil {
				return err
			}
		}
	}

	if err := c.connectNode(ctx); err != nil {
		return err
	}
	return c.writeMirrors(ctx)
}

// makeUsersFolder makes a folder and its parents, where they are missing, for the user who ran sudo.
func makeUsersFolder(path string) error {
	if info, err := os.Stat(path); path == "" || err == nil && info.IsDir() {
		return nil
	}
	if err := makeUsersFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return datadir.GiveToUser(path)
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
		NodeIP: nodeIP.String(), PodRange: podRange.String(), Proxy: c.proxy.forPods(),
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
	if c.NoNode && c.Offline { // No network namespace holds the platform back.
		env = append(env, "SLIPWAY_OFFLINE=true")
	}
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
