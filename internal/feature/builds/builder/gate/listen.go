package gate

import (
	"context"
	"net"
	"sync"
)

// onceListener accepts one connection, and then stops listening. Its next Accept fails when that connection has ended.
type onceListener struct {
	net.Listener

	ended chan struct{}
}

func listenOnce(ctx context.Context, socket string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	return &onceListener{Listener: listener}, err
}

func (l *onceListener) Accept() (net.Conn, error) {
	if l.ended != nil {
		<-l.ended
		return nil, net.ErrClosed
	}

	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.ended = make(chan struct{})
	return watchedConn{conn, sync.OnceFunc(func() { close(l.ended) })}, l.Close()
}

type watchedConn struct {
	net.Conn

	closed func()
}

func (c watchedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
