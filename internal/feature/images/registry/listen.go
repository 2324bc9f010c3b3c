package registry

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// Serve answers on address until ctx ends: over TLS, and to loopback clients in
// plain HTTP too. That is how a published or forwarded port arrives, and it
// spares local tools the cluster's certificate authority.
func Serve(ctx context.Context, address string, config *tls.Config, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	// Clients probe with TLS before they fall back, and each probe would be logged.
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(eitherListener{listener, config}) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // What has not finished by then is cut off.
	return server.Close()
}

type eitherListener struct {
	net.Listener

	config *tls.Config
}

func (l eitherListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if peer, _ := netip.ParseAddrPort(conn.RemoteAddr().String()); !peer.Addr().IsLoopback() {
		return tls.Server(conn, l.config), nil
	}
	return eitherConn{conn, sync.OnceValue(func() net.Conn {
		const handshakeRecord = 0x16
		peeked := peekedConn{conn, bufio.NewReader(conn)}
		if first, err := peeked.reader.Peek(1); err == nil && first[0] == handshakeRecord {
			return tls.Server(peeked, l.config)
		}
		return peeked
	})}, nil
}

// eitherConn chooses its protocol at the first read, so that a silent client holds up no other.
type eitherConn struct {
	net.Conn

	chosen func() net.Conn
}

func (c eitherConn) Read(p []byte) (int, error)  { return c.chosen().Read(p) }
func (c eitherConn) Write(p []byte) (int, error) { return c.chosen().Write(p) }

type peekedConn struct {
	net.Conn

	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
