//go:build linux

// Package usernet is the node's way out. It ends the node's TCP and UDP flows
// in a network stack of its own and makes them again as ordinary sockets of the
// host, so the host needs no link, route or firewall rule.
package usernet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"
	"gvisor.dev/gvisor/pkg/waiter"
)

// MTU is large because no packet reaches a wire.
const MTU = 65000

const (
	nic         = 1
	maxDialling = 1024
	dialTimeout = 30 * time.Second
	udpIdle     = time.Minute
)

// Router says which address of the host's network stands for one that the node
// sends to, or that the flow is refused.
type Router func(destination netip.AddrPort) (netip.AddrPort, bool)

// Serve carries the packets of a tun device until ctx ends.
func Serve(ctx context.Context, tun *os.File, route Router) error {
	s := stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})
	link := channel.New(1024, MTU, "")
	sack := tcpip.TCPSACKEnabled(true)
	for _, err := range []tcpip.Error{
		s.CreateNIC(nic, link),
		s.SetPromiscuousMode(nic, true),
		s.SetSpoofing(nic, true),
		s.SetTransportProtocolOption(tcp.ProtocolNumber, &sack),
	} {
		if err != nil {
			return fmt.Errorf("starting the user-space network: %s", err)
		}
	}
	s.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}})
	s.SetTransportProtocolHandler(tcp.ProtocolNumber, tcp.NewForwarder(s, 0, maxDialling, route.forwardTCP).HandlePacket)
	forwarder := udp.NewForwarder(s, route.forwardUDP)
	s.SetTransportProtocolHandler(udp.ProtocolNumber, func(id stack.TransportEndpointID, packet *stack.PacketBuffer) bool {
		_, allowed := route(destination(id))
		return allowed && forwarder.HandlePacket(id, packet) // Unhandled, it is answered as unreachable.
	})

	go receive(tun, link)
	go func() {
		send(ctx, link, tun)
		s.Close()
		_ = tun.Close()
	}()
	return nil
}

func receive(tun *os.File, link *channel.Endpoint) {
	raw := make([]byte, MTU)
	for {
		n, err := tun.Read(raw)
		if err != nil {
			return
		}
		// The stack would itself answer a ping to any address, which misleads.
		if ip := header.IPv4(raw[:n]); ip.IsValid(n) && ip.TransportProtocol() != header.ICMPv4ProtocolNumber {
			packet := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(ip)})
			link.InjectInbound(ipv4.ProtocolNumber, packet)
			packet.DecRef()
		}
	}
}

func send(ctx context.Context, link *channel.Endpoint, tun *os.File) {
	for packet := link.ReadContext(ctx); packet != nil; packet = link.ReadContext(ctx) {
		view := packet.ToView()
		_, _ = tun.Write(view.AsSlice()) // A lost packet is the sender's to repeat.
		view.Release()
		packet.DecRef()
	}
}

func destination(id stack.TransportEndpointID) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4(id.LocalAddress.As4()), id.LocalPort)
}

func (route Router) forwardTCP(request *tcp.ForwarderRequest) {
	target, allowed := route(destination(request.ID()))
	if !allowed {
		request.Complete(true)
		return
	}
	outside, err := net.DialTimeout("tcp", target.String(), dialTimeout)
	if err != nil {
		request.Complete(true)
		return
	}
	var queue waiter.Queue
	endpoint, failure := request.CreateEndpoint(&queue)
	request.Complete(failure != nil)
	if failure != nil {
		_ = outside.Close()
		return
	}
	endpoint.SocketOptions().SetKeepAlive(true) // A deleted pod does not say goodbye.
	Splice(gonet.NewTCPConn(&queue, endpoint), outside)
}

func (route Router) forwardUDP(request *udp.ForwarderRequest) {
	target, allowed := route(destination(request.ID()))
	if !allowed {
		return
	}
	outside, err := net.Dial("udp", target.String())
	if err != nil {
		return
	}
	var queue waiter.Queue
	endpoint, failure := request.CreateEndpoint(&queue)
	if failure != nil {
		_ = outside.Close()
		return
	}
	inside := gonet.NewUDPConn(&queue, endpoint)
	var active atomic.Bool
	go relay(inside, outside, &active)
	go relay(outside, inside, &active)
}

// relay copies datagrams until the flow has been idle in both directions.
func relay(from, to net.Conn, active *atomic.Bool) {
	defer func() { _, _ = from.Close(), to.Close() }()
	datagram := make([]byte, MTU)
	for {
		_ = from.SetReadDeadline(time.Now().Add(udpIdle))
		n, err := from.Read(datagram)
		if os.IsTimeout(err) && active.Swap(false) {
			continue
		}
		if err != nil {
			return
		}
		active.Store(true)
		_, _ = to.Write(datagram[:n])
	}
}
