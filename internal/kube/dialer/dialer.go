// Package dialer connects to addresses that tenants name, and keeps them from using the platform
// to reach what they could not reach themselves.
//
// The check is made on the address that is about to be connected to. So neither a redirect nor a
// name that changes its answer gets around it.
package dialer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ErrDenied is wrapped by the error for an address that is on the deny list, or is another project's.
var ErrDenied = errors.New("projects may not connect to this address")

// A Policy denies the addresses that are in Deny and not in Allow.
type Policy struct {
	Deny, Allow []netip.Prefix
}

func (p Policy) check(addr netip.Addr) error {
	addr = addr.Unmap().WithZone("")
	if contains(p.Deny, addr) && !contains(p.Allow, addr) {
		return fmt.Errorf("%w; an administrator can allow it in the ConfigMap %s", ErrDenied, ConfigMapName)
	}
	return nil
}

func contains(prefixes []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// A Dialer makes connections under the policy of the moment.
type Dialer struct {
	policy func(context.Context) (Policy, error)
	proxy  func(*http.Request) (*url.URL, error)
	// cluster says whose an address is. It is nil if there is no cluster.
	cluster client.Reader
	project string
}

// New returns a Dialer that asks for the policy at each connection, and makes none if that fails.
func New(policy func(context.Context) (Policy, error)) *Dialer {
	return &Dialer{policy: policy, proxy: http.ProxyFromEnvironment}
}

// For returns a Dialer that also reaches one project's pods and Services. Connections are
// checked when they are made, so its transports must not serve another project.
func (d *Dialer) For(project string) *Dialer {
	scoped := *d
	scoped.project = project
	return &scoped
}

// DialContext is that of [net.Dialer], guarded.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	policy, err := d.policy(ctx)
	if err != nil {
		return nil, err
	}
	guarded := net.Dialer{Timeout: 30 * time.Second, Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return d.check(ctx, policy, target.Addr())
	}}
	return guarded.DialContext(ctx, network, address)
}

// Transport returns a new guarded transport, which the caller may adjust or clone.
//
// It uses the proxy of the environment, wherever that is. The proxy resolves names itself, so for a
// request that goes through it the check is on the addresses that the name has here, if any.
func (d *Dialer) Transport() *http.Transport {
	var proxies sync.Map
	return &http.Transport{
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     30 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
		Proxy: func(req *http.Request) (*url.URL, error) {
			proxy, err := d.proxy(req)
			if err != nil {
				return nil, err
			}
			if proxy == nil {
				if _, isProxy := proxies.Load(hostPort(req.URL)); !isProxy {
					return nil, nil
				}
			} else {
				proxies.Store(hostPort(proxy), true)
			}
			return proxy, d.checkHost(req.Context(), req.URL.Hostname())
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if _, isProxy := proxies.Load(address); isProxy {
				return (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
			}
			return d.DialContext(ctx, network, address)
		},
	}
}

func (d *Dialer) checkHost(ctx context.Context, host string) error {
	policy, err := d.policy(ctx)
	if err != nil {
		return err
	}
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // Perhaps only the proxy knows it.
	for _, addr := range addrs {
		if err := d.check(ctx, policy, addr); err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
	}
	return nil
}

func hostPort(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[u.Scheme]
	}
	return net.JoinHostPort(u.Hostname(), port)
}
