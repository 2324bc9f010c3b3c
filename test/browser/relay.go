package browser

import (
	"context"
	"net"
	"sync"
	"testing"
)

// Relay opens a port on loopback, and returns its number. It has serve carry each connection, until the test ends.
func Relay(t *testing.T, serve func(context.Context, net.Conn)) int {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				ctx, hangUp := context.WithCancel(t.Context())
				defer hangUp()
				context.AfterFunc(ctx, func() { _ = conn.Close() })
				serve(ctx, conn)
			})
		}
	})
	return int(listener.Addr().(*net.TCPAddr).AddrPort().Port())
}
