package router

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	// stallTimeout ends an upload that has been answered and makes no progress.
	stallTimeout = 30 * time.Second
	// flushLinger is for the last bytes of a request, which net/http writes after it has reported the end.
	flushLinger = time.Second
	// answerGrace is how long a failed write waits for an answer that the pod sent before it hung up.
	answerGrace = time.Second
)

// podConn is a connection to a pod. It adds two things that net/http's transport lacks: it stays open
// for the rest of an upload that has been answered, and it can tell that a request never arrived.
type podConn struct {
	net.Conn
	// socket is the TCP connection, beneath any TLS.
	socket net.Conn
	// closing is closed at the first call of Close.
	closing chan struct{}

	mu          sync.Mutex
	closeCalled bool
	uploading   bool
	// wrote and answered are for the present request.
	wrote, answered bool
	// hungUp is set by the pod's orderly close, and broken by a reset or a timeout.
	hungUp, broken bool
	// The bytes that the pod had acknowledged at the start of the request, and at the end of the connection.
	ackedBefore, ackedAtClose uint64
}

func newPodConn(conn, socket net.Conn) *podConn {
	return &podConn{Conn: conn, socket: socket, closing: make(chan struct{})}
}

func (c *podConn) beginRequest(uploads bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.uploading, c.wrote, c.answered = uploads && !c.closeCalled, false, false
	c.ackedBefore = bytesAcked(c.socket)
}

// missedRequest reports whether the pod cannot have seen any of a request that has failed.
//
// The packet that closes a connection acknowledges all that its sender has received. If it
// acknowledges none of the request, the app had hung up before the request came. A reset proves nothing.
func (c *podConn) missedRequest() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closeCalled && !c.wrote || c.hungUp && !c.broken && c.ackedBefore > 0 && c.ackedAtClose == c.ackedBefore
}

func (c *podConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered = c.answered || n > 0
	c.note(err)
	return n, err
}

func (c *podConn) Write(p []byte) (int, error) {
	select {
	case <-c.closing:
		_ = c.SetWriteDeadline(time.Now().Add(stallTimeout))
	default:
	}
	n, err := c.Conn.Write(p)

	c.mu.Lock()
	c.wrote = c.wrote || n > 0
	c.note(err)
	c.mu.Unlock()

	// The transport would report this error, and drop an answer such as 413 that explains it.
	if err != nil {
		select {
		case <-c.closing:
		case <-time.After(answerGrace):
		}
	}
	return n, err
}

func (c *podConn) note(err error) {
	switch {
	case err == nil, errors.Is(err, net.ErrClosed), errors.Is(err, syscall.EPIPE):
	case errors.Is(err, io.EOF):
		c.hungUp = true
	default:
		c.broken = true
	}
}

// CloseWrite passes on the end of one direction of an upgraded connection.
func (c *podConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Close is put off while an upload that has been answered goes on.
func (c *podConn) Close() error {
	c.mu.Lock()
	if c.closeCalled {
		c.mu.Unlock()
		return nil
	}
	c.closeCalled, c.ackedAtClose = true, bytesAcked(c.socket)
	c.uploading = c.uploading && c.answered
	later := c.uploading
	c.mu.Unlock()

	close(c.closing)
	if later {
		return c.SetWriteDeadline(time.Now().Add(stallTimeout))
	}
	return c.Conn.Close()
}

// endUpload carries out a Close that was put off, after linger.
func (c *podConn) endUpload(linger time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.uploading && c.closeCalled {
		time.AfterFunc(linger, func() { _ = c.Conn.Close() })
	}
	c.uploading = false
}
