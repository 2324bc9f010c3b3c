package router

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// terminatingListener yields the connections whose TLS the router ends itself.
type terminatingListener struct {
	net.Listener

	conns  chan net.Conn
	closed chan struct{}
}

func (l *terminatingListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// splitTLS reads the name in each connection's hello, and passes those of passthrough routes straight on.
func (r *Router) splitTLS(ctx context.Context, inner net.Listener) net.Listener {
	l := &terminatingListener{Listener: inner, conns: make(chan net.Conn), closed: make(chan struct{})}
	// No HTTP/2: a browser would reuse one host's connection for a passthrough host under the same certificate.
	config := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}, GetCertificate: r.certificate}

	dispatch := func(conn net.Conn) {
		host, hello := readHello(conn)
		if s := r.table.Load().site(host); s != nil && s.passthrough != nil {
			r.tunnel(ctx, s.passthrough, conn, hello)
			return
		}
		select {
		case l.conns <- tls.Server(&replayConn{conn, io.MultiReader(hello, conn)}, config):
		case <-l.closed:
			_ = conn.Close()
		}
	}

	go func() {
		defer close(l.closed)
		for {
			switch conn, err := inner.Accept(); {
			case err == nil:
				go dispatch(conn)
			case errors.Is(err, net.ErrClosed):
				return
			default:
				time.Sleep(100 * time.Millisecond) // Out of descriptors, most likely.
			}
		}
	}()
	return l
}

func (r *Router) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	host, _ := splitHost(hello.ServerName)
	if s := r.table.Load().site(host); s != nil && s.certificate != nil {
		return s.certificate, nil
	}
	return r.defaultCertificate(hello)
}

// replayConn is a connection that is read through another reader.
type replayConn struct {
	net.Conn
	reader io.Reader
}

func (c *replayConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// readOnlyConn is a connection that sends nothing.
type readOnlyConn struct{ net.Conn }

func (readOnlyConn) Write([]byte) (int, error) { return 0, net.ErrClosed }

// readHello has crypto/tls parse the hello, and stops it there. It returns the bytes that were read.
func readHello(conn net.Conn) (host string, read *bytes.Buffer) {
	read = &bytes.Buffer{}
	_ = conn.SetReadDeadline(time.Now().Add(headerTimeout))
	_ = tls.Server(readOnlyConn{&replayConn{conn, io.TeeReader(conn, read)}}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		host, _ = splitHost(hello.ServerName)
		return nil, net.ErrClosed
	}}).Handshake()
	_ = conn.SetReadDeadline(time.Time{})
	return host, read
}

// tunnel joins a client to a pod until both have finished, or the router stops.
func (r *Router) tunnel(ctx context.Context, t *target, client net.Conn, hello io.Reader) {
	defer func() { _ = client.Close() }()
	from := clientAddress(client.RemoteAddr().String())
	if !t.allows(from.Addr()) || !t.limiter.acquire(from, time.Now()) {
		return
	}
	defer t.limiter.release(from)

	pod, err := r.connect(ctx, &picker{router: r, target: t, client: from.Addr(), began: time.Now()})
	if err != nil {
		return
	}
	defer func() { _ = pod.Close() }()
	defer context.AfterFunc(ctx, func() { _, _ = pod.Close(), client.Close() })()

	var sending sync.WaitGroup
	sending.Go(func() { relay(pod, io.MultiReader(hello, client)) })
	relay(client, pod)
	sending.Wait()
}

func (r *Router) connect(ctx context.Context, pods *picker) (net.Conn, error) {
	for {
		p, err := pods.next(ctx)
		if err != nil {
			return nil, err
		}

		conn, err := r.dialer.DialContext(ctx, "tcp", p.address)
		if err == nil {
			return conn, nil
		}
		pods.failed(p, errors.Join(errUnreached, err))
	}
}

// relay passes an orderly end on as a half-close, and a failure as a full one.
func relay(to net.Conn, from io.Reader) {
	_, err := io.Copy(to, from)
	if tcp, ok := to.(*net.TCPConn); ok && err == nil {
		_ = tcp.CloseWrite()
	} else {
		_ = to.Close()
	}
}
