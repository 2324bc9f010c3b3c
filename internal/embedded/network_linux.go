package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/embedded/usernet"
)

const nodeName = "slipway"

// The cluster's addresses. They exist only inside the node, so every cluster has the same.
var (
	podRange     = netip.MustParsePrefix("10.128.0.0/16")
	serviceRange = netip.MustParsePrefix("172.30.0.0/16")
	nodeIP       = podRange.Addr().Next()
	apiServiceIP = serviceRange.Addr().Next()

	// hostRange holds the addresses that stand for things of the host.
	hostRange = netip.MustParsePrefix("169.254.77.0/24")
	// hostIP is the host's loopback.
	hostIP = netip.MustParseAddr("169.254.77.1")
	// proxyIP is a proxy on the host's loopback.
	proxyIP = netip.MustParseAddr("169.254.77.2")
	// resolverIPs are the host's name servers, whichever they are at the time.
	resolverIPs = []netip.Addr{netip.MustParseAddr("169.254.77.53"), netip.MustParseAddr("169.254.77.54"), netip.MustParseAddr("169.254.77.55")}
)

// egress decides where the node's packets may go.
type egress struct {
	offline, hostLoopback bool
	proxy                 proxySettings
	nameServers           func() []netip.Addr
}

// route is a usernet.Router.
func (e egress) route(to netip.AddrPort) (netip.AddrPort, bool) {
	address := to.Addr()
	switch {
	case address == hostIP:
		return netip.AddrPortFrom(loopbackIP, to.Port()), e.hostLoopback
	case e.offline:
		return to, false
	case address == proxyIP:
		target, ok := e.proxy.onLoopback[to.Port()]
		return target, ok
	}
	for i, resolver := range resolverIPs {
		if to == netip.AddrPortFrom(resolver, 53) {
			servers := e.nameServers()
			return netip.AddrPortFrom(servers[i%len(servers)], 53), true
		}
	}
	// Global unicast leaves out loopback and link-local, and so a cloud's metadata service.
	return to, address.IsGlobalUnicast() && !podRange.Contains(address) && !serviceRange.Contains(address)
}

// connectNode gives the node its address and its way out.
func (c *cluster) connectNode(ctx context.Context) error {
	var tun *os.File
	err := c.node.Do(func() (err error) {
		if tun, err = openTun(uplink); err != nil {
			return fmt.Errorf("opening /dev/net/tun: %w; load the tun module", err)
		}
		loadConntrack()
		if err := configureLinks(c.Offline); err != nil || c.Listen.IsLoopback() {
			return err
		}
		return routeAnswersBack()
	})
	if err != nil {
		return fmt.Errorf("setting up the node's network: %w", err)
	}
	return usernet.Serve(ctx, tun, egress{c.Offline, c.HostLoopback, c.proxy, hostNameServers}.route)
}

// loadConntrack has the kernel load connection tracking, which kube-proxy tunes before its first rule would.
// Any question about it does that, with no need for root. If the kernel has none, kube-proxy says so.
func loadConntrack() {
	_, _ = netlink.ConntrackTableList(netlink.ConntrackTable, unix.AF_INET)
}

const uplink = "uplink"

func openTun(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), name), nil
}

func configureLinks(offline bool) error {
	lo, loErr := netlink.LinkByName("lo")
	link, err := netlink.LinkByName(uplink)
	if err := errors.Join(loErr, err); err != nil {
		return err
	}
	err = errors.Join(
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0),
		netlink.LinkSetUp(lo),
		netlink.LinkSetMTU(link, usernet.MTU),
		netlink.LinkSetUp(link),
		netlink.AddrAdd(link, &netlink.Addr{IPNet: netlink.NewIPNet(nodeIP.AsSlice())}),
	)
	// A Service's address needs some route before kube-proxy's rules see it.
	routes := []netip.Prefix{serviceRange, hostRange}
	if !offline {
		routes = append(routes, netip.PrefixFrom(netip.IPv4Unspecified(), 0))
	}
	for _, prefix := range routes {
		destination := &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), 32)}
		err = errors.Join(err, netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Dst: destination, Scope: netlink.SCOPE_LINK}))
	}
	return err
}
