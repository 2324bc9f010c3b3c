//go:build linux

package node

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Dial connects to an IPv4 address in the node's network.
func (n *Node) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Control: n.replaceSocket}).DialContext(ctx, network, address)
}

// DialAs is Dial over TCP, from an address that need not be the node's. Answers need a route back to it.
func (n *Node) DialAs(ctx context.Context, source netip.Addr, address string) (net.Conn, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: source.AsSlice()}}
	dialer.Control = func(network, address string, raw syscall.RawConn) error {
		if err := n.replaceSocket(network, address, raw); err != nil {
			return err
		}

		var err error
		closed := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_TRANSPARENT, 1) })
		return errors.Join(closed, err)
	}
	return dialer.DialContext(ctx, "tcp4", address)
}

// replaceSocket puts a socket of the node's network in the place of a new one of the host's.
// The dialling thread cannot visit the node itself: without root it could not come back.
func (n *Node) replaceSocket(network, _ string, raw syscall.RawConn) error {
	kind := unix.SOCK_STREAM
	if strings.HasPrefix(network, "udp") {
		kind = unix.SOCK_DGRAM
	}

	return n.call(n.sockets, func() error {
		inside, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(inside) }()

		closed := raw.Control(func(fd uintptr) { err = unix.Dup3(inside, int(fd), unix.O_CLOEXEC) })
		return errors.Join(closed, err)
	})
}
