package embedded

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/slipway-project/slipway/internal/embedded/usernet"
)

// mirrorsDir is in containerd's config_path.
const mirrorsDir = "config/mirrors"

// writeMirrors tells containerd of this start's mirrors, and of no others.
func (c *cluster) writeMirrors(ctx context.Context) error {
	if err := os.RemoveAll(c.Dir.Path(mirrorsDir)); err != nil {
		return err
	}

	endpoints := map[string][]string{}
	for _, mirror := range c.Mirrors {
		endpoint, err := c.reachFromNode(ctx, mirror.URL)
		if err != nil {
			return err
		}
		// A path is a prefix of the repositories, as it is in an image's name.
		if !strings.HasPrefix(endpoint.Path+"/", "/v2/") {
			endpoint.Path = path.Join("/v2", endpoint.Path)
		}
		endpoints[mirror.Registry] = append(endpoints[mirror.Registry], endpoint.String())
	}

	for registry, urls := range endpoints {
		if err := c.render("mirror.toml", filepath.Join(mirrorsDir, registry, "hosts.toml"), urls); err != nil {
			return err
		}
	}
	return nil
}

// reachFromNode brings a server on the host's loopback to the node's, where containerd reaches it and pods do not.
func (c *cluster) reachFromNode(ctx context.Context, server url.URL) (url.URL, error) {
	host := server.Hostname()
	if address, _ := netip.ParseAddr(host); host != "localhost" && !address.IsLoopback() {
		return server, nil
	}

	var listener net.Listener
	err := c.node.Do(func() (err error) {
		listener, err = net.Listen("tcp4", net.JoinHostPort(strings.Replace(host, "localhost", "127.0.0.1", 1), "0"))
		return err
	})
	if err != nil {
		return server, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })

	target := server.Host
	if server.Port() == "" {
		target = net.JoinHostPort(host, server.Scheme)
	}
	go usernet.Forward(listener, func(net.Addr) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", target) })

	server.Host = net.JoinHostPort(host, strconv.Itoa(portOf(listener)))
	return server, nil
}
