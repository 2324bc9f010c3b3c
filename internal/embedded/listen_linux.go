package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/slipway-project/slipway/internal/embedded/pki"
)

var loopbackIP = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// listenAddresses returns the host's addresses to bind for --listen, and the one to tell users.
func listenAddresses(listen netip.Addr) (hosts []netip.Addr, advertised netip.Addr, err error) {
	switch {
	case listen == loopbackIP:
		return []netip.Addr{loopbackIP}, loopbackIP, nil
	case !listen.IsUnspecified():
		return []netip.Addr{loopbackIP, listen}, listen, nil
	}

	chosen, err := utilnet.ChooseHostInterface()
	if err != nil || chosen.To4() == nil {
		return nil, listen, errors.New("--listen: this machine has no default route over IPv4 to take an address from; name the address that others reach it at")
	}
	return []netip.Addr{listen}, netip.AddrFrom4([4]byte(chosen.To4())), nil
}

// withListenAddress adds the address of --listen to the certificates that are served on it.
func (c *cluster) withListenAddress(ids []pki.Identity) []pki.Identity {
	ids = slices.Clone(ids)
	for i, id := range ids {
		if c.ports.advertised != loopbackIP && (id.Name == apiserverID.Name || id.Name == platformID.Name) {
			ids[i].Hosts = append(slices.Clone(id.Hosts), c.ports.advertised.String())
		}
	}
	return ids
}

// dialFor connects to a component on a client's behalf. One on another machine keeps its address,
// or it would pass for the host in routes' allowlists, rate limits and logs.
func (c *cluster) dialFor(client net.Addr, address string) (net.Conn, error) {
	source := client.(*net.TCPAddr).AddrPort().Addr().Unmap()
	if c.node == nil || source.IsLoopback() {
		return c.dial(context.Background(), "tcp", address)
	}
	return c.node.DialAs(context.Background(), source, address)
}

// routeAnswersBack keeps what components send from 127.0.0.1 on the node's loopback, whatever the client's address.
func routeAnswersBack() error {
	const table = 100
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}

	rule := netlink.NewRule()
	rule.Src, rule.Table = netlink.NewIPNet(loopbackIP.AsSlice()), table
	everywhere := &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)}
	route := &netlink.Route{Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST, Dst: everywhere, LinkIndex: lo.Attrs().Index, Table: table}
	if err := errors.Join(netlink.RuleAdd(rule), netlink.RouteAdd(route)); err != nil {
		return fmt.Errorf("routing answers to other machines: %w", err)
	}
	return nil
}
