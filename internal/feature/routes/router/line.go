package router

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
)

// errNoAnswer marks a connection that ended before any of the answer came.
var errNoAnswer = errors.New("the pod closed the connection")

// lines carry the commonest requests: those in plain HTTP that have no body and may be repeated.
// http.Transport hands each exchange to two more goroutines, and the hand-overs are dear.
// Here the request's own goroutine writes and reads, with net/http's encoder and parser.
type lines struct {
	address string
	// timeout bounds the wait for an answer's header, unless it is 0.
	timeout time.Duration

	mu   sync.Mutex
	idle []*line
}

// A line is one kept connection.
type line struct {
	net.Conn

	// budget stands between the connection and reader, and bounds a header.
	budget io.LimitedReader
	reader *bufio.Reader
	writer *bufio.Writer
	expiry *time.Timer
}

func (ls *lines) roundTrip(req *http.Request) (*http.Response, error) {
	if kept := ls.take(); kept != nil {
		// The pod may drop a kept connection just as it is used.
		if response, err := ls.exchange(kept, req); !errors.Is(err, errNoAnswer) {
			return response, err
		}
	}
	conn, err := dial(req.Context(), "tcp", ls.address)
	if err != nil {
		return nil, err
	}
	fresh := &line{Conn: conn, budget: io.LimitedReader{R: conn}, writer: bufio.NewWriter(conn)}
	fresh.reader = bufio.NewReader(&fresh.budget)
	return ls.exchange(fresh, req)
}

// take returns the line that was used last, or nil. One on which the pod has spoken unasked is no
// good: those bytes would be taken for the answer to somebody else's request.
func (ls *lines) take() *line {
	for {
		ls.mu.Lock()
		last := len(ls.idle) - 1
		if last < 0 {
			ls.mu.Unlock()
			return nil
		}
		l := ls.idle[last]
		ls.idle = ls.idle[:last]
		ls.mu.Unlock()
		if l.expiry.Stop() && l.reader.Buffered() == 0 && silent(l.Conn) {
			return l
		}
		_ = l.Close()
	}
}

func (ls *lines) put(l *line) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch {
	case len(ls.idle) == maxIdle:
		_ = l.Close()
		return
	case l.expiry == nil:
		l.expiry = time.AfterFunc(idleTimeout, func() { ls.drop(l) })
	default:
		l.expiry.Reset(idleTimeout)
	}
	ls.idle = append(ls.idle, l)
}

func (ls *lines) drop(l *line) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.idle = slices.DeleteFunc(ls.idle, func(other *line) bool { return other == l })
	_ = l.Close()
}

func (ls *lines) exchange(l *line, req *http.Request) (*http.Response, error) {
	loan := &loan{lines: ls, line: l, unwatch: context.AfterFunc(req.Context(), func() { _ = l.Close() })}
	response, err := l.ask(req, ls.timeout)
	if err == nil {
		loan.body, loan.ended, loan.reusable = response.Body, response.Body == http.NoBody, !response.Close
		response.Body = loan
		return response, nil
	}
	_ = loan.Close()
	switch {
	case req.Context().Err() != nil:
		return nil, req.Context().Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, context.DeadlineExceeded
	}
	return nil, err
}

// ask sends a request, and reads as far as the body of the final answer.
func (l *line) ask(req *http.Request, timeout time.Duration) (*http.Response, error) {
	var deadline time.Time
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	l.budget.N = maxAnswerHeader
	err := errors.Join(l.SetDeadline(deadline), req.Write(l.writer), l.writer.Flush())
	if err == nil {
		runtime.Gosched() // Under load the answer has then come, which saves a read that finds nothing.
		_, err = l.reader.Peek(1)
	}
	if err != nil {
		return nil, errors.Join(errNoAnswer, err)
	}
	for {
		response, err := http.ReadResponse(l.reader, req)
		switch {
		case err != nil:
			return nil, err
		case response.StatusCode >= http.StatusOK:
			l.budget.N = math.MaxInt64
			_ = l.SetDeadline(time.Time{}) // It fails only once the client has gone.
			return response, nil
		case response.StatusCode < http.StatusContinue || response.StatusCode == http.StatusSwitchingProtocols:
			return nil, fmt.Errorf("the status %d does not fit the request", response.StatusCode)
		}
		// This is how the proxy learns of early hints.
		if trace := httptrace.ContextClientTrace(req.Context()); trace != nil && trace.Got1xxResponse != nil {
			if err := trace.Got1xxResponse(response.StatusCode, textproto.MIMEHeader(response.Header)); err != nil {
				return nil, err
			}
		}
	}
}

// A loan is the body of an answer. Closing it gives the line back, if it was read to its end.
type loan struct {
	lines *lines
	line  *line
	body  io.Reader
	// unwatch reports whether the client is still there.
	unwatch         func() bool
	ended, reusable bool
}

func (b *loan) Read(into []byte) (int, error) {
	n, err := b.body.Read(into)
	b.ended = errors.Is(err, io.EOF)
	return n, err
}

func (b *loan) Close() error {
	l := b.line
	if b.line = nil; l == nil {
		return nil
	}
	if b.unwatch() && b.ended && b.reusable {
		b.lines.put(l)
		return nil
	}
	return l.Close()
}
