//go:build linux

package usernet

import (
	"errors"
	"net"
	"sync"
	"time"
)

// maxClients bounds the sockets that one UDP port can make this process hold.
const maxClients = 1024

// Dial opens the far side of a forwarded flow, on behalf of a client.
type Dial func(client net.Addr) (net.Conn, error)

// Forward passes each of a listener's connections on, until the listener is closed.
func Forward(listener net.Listener, dial Dial) {
	for {
		near, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // Out of descriptors, most likely.
			continue
		}

		go func() {
			if far, err := dial(near.RemoteAddr()); err == nil {
				Splice(near, far)
			}
			_ = near.Close()
		}()
	}
}

// ForwardPackets passes each client's datagrams on, and the answers back, until the socket is closed.
func ForwardPackets(near net.PacketConn, dial Dial) {
	var mu sync.Mutex
	flows := map[string]net.Conn{}
	flowOf := func(client net.Addr) net.Conn {
		mu.Lock()
		defer mu.Unlock()
		if far := flows[client.String()]; far != nil || len(flows) >= maxClients {
			return far
		}

		far, err := dial(client)
		if err != nil {
			return nil
		}
		flows[client.String()] = far
		go func() {
			answer(far, near, client)
			mu.Lock()
			defer mu.Unlock()
			delete(flows, client.String())
		}()
		return far
	}

	datagram := make([]byte, MTU)
	for {
		n, client, err := near.ReadFrom(datagram)
		if err != nil {
			return
		}
		if far := flowOf(client); far != nil {
			_ = far.SetReadDeadline(time.Now().Add(udpIdle))
			_, _ = far.Write(datagram[:n])
		}
	}
}

// answer copies datagrams to a client until its flow is idle or refused.
func answer(far net.Conn, near net.PacketConn, client net.Addr) {
	defer func() { _ = far.Close() }()
	datagram := make([]byte, MTU)
	for {
		_ = far.SetReadDeadline(time.Now().Add(udpIdle))
		n, err := far.Read(datagram)
		if err != nil {
			return
		}
		if _, err := near.WriteTo(datagram[:n], client); err != nil {
			return
		}
	}
}
