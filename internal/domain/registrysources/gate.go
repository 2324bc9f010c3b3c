package registrysources

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/distribution/reference"
)

const insecureHost = "server = \"http://%[1]s\"\n\n[host.\"https://%[1]s\"]\nskip_verify = true\n"

// Gate stands before containerd's pulls, whose own settings cannot refuse a registry, and know
// neither wildcards nor repositories.
type Gate struct {
	// SourcesFile is read at every pull.
	SourcesFile string
	// HostsDir is in containerd's config_path. The gate marks hosts as insecure there.
	HostsDir string

	mu    sync.Mutex
	hosts map[string]*pulls
}

// pulls are those that are under way from one host. They share its setting.
type pulls struct {
	insecure bool
	count    int
	ended    chan struct{}
}

// Enter admits the pull of an image, or says why not. Call leave when the pull has ended.
func (g *Gate) Enter(ctx context.Context, image string) (leave func(), err error) {
	named, err := reference.ParseDockerRef(image) // As containerd reads it.
	if err != nil {
		return nil, fmt.Errorf("%q is not the name of an image: %w", image, err)
	}
	sources, err := load(g.SourcesFile)
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's registrySources: %w", err)
	}
	host, repository := reference.Domain(named), Canonical(named.Name())
	if err := sources.Check(repository); err != nil {
		return nil, fmt.Errorf("%w; see registrySources in images.config.openshift.io/cluster", err)
	}
	insecure := InScope(sources.Insecure, repository)
	for {
		others, err := g.join(host, insecure)
		if err != nil {
			return nil, fmt.Errorf("configuring the pull from %s: %w", host, err)
		} else if others == nil {
			return func() { g.leave(host) }, nil
		}
		select {
		case <-others:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// join returns what to wait for, if the host is in use with the other setting.
func (g *Gate) join(host string, insecure bool) (<-chan struct{}, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	current := g.hosts[host]
	if current == nil {
		if err := g.mark(host, insecure); err != nil {
			return nil, err
		}
		if g.hosts == nil {
			g.hosts = map[string]*pulls{}
		}
		current = &pulls{insecure: insecure, ended: make(chan struct{})}
		g.hosts[host] = current
	}
	if current.insecure != insecure {
		return current.ended, nil
	}
	current.count++
	return nil, nil
}

func (g *Gate) leave(host string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	current := g.hosts[host]
	if current.count--; current.count == 0 {
		close(current.ended)
		delete(g.hosts, host)
	}
}

func (g *Gate) mark(host string, insecure bool) error {
	if !filepath.IsLocal(host) || host == "." {
		return fmt.Errorf("%q is not a host", host)
	}
	dir := filepath.Join(g.HostsDir, host)
	if !insecure {
		return os.RemoveAll(dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "hosts.toml"), fmt.Appendf(nil, insecureHost, host), 0o600)
}
