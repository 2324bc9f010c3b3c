package router

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
)

// connect opens a client's connection to the router.
func (r *rig) connect() (net.Conn, *bufio.Reader) {
	conn := must(net.Dial("tcp", r.plain.Addr().String()))
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn, bufio.NewReader(conn)
}

func TestAnUploadGoesOnAfterItsAnswer(t *testing.T) {
	half := strings.Repeat("x", 50_000)
	for name, answer := range map[string][2]string{
		"streamed": {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "0\r\n\r\n"},
		"begun":    {"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nh", "i"},
		"whole":    {ok("hi"), ""},
		"closing":  {"HTTP/1.1 202 Accepted\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", ""},
	} {
		for framing, parts := range map[string][2]string{
			"Content-Length: 100000":     {half, half},
			"Transfer-Encoding: chunked": {"c350\r\n" + half + "\r\n", "c350\r\n" + half + "\r\n0\r\n\r\n"},
		} {
			t.Run(name+", "+framing, func(t *testing.T) {
				r, arrived := newRig(t), make(chan int64, 1)
				r.pod("web", httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
					pod := http.NewResponseController(w)
					_ = pod.EnableFullDuplex()
					conn, buffered, _ := pod.Hijack()
					defer func() { _ = conn.Close() }()

					fmt.Fprint(conn, answer[0])
					n, _ := io.CopyN(io.Discard, bodyOf(req, buffered.Reader), 100_000)
					fmt.Fprint(conn, answer[1])
					arrived <- n
				})))
				r.route("host: web, to: {name: web}")

				conn, reader := r.connect()
				fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: web\r\n"+framing+"\r\n\r\n"+parts[0])
				response := must(http.ReadResponse(reader, nil))
				defer func() { _ = response.Body.Close() }()
				fmt.Fprint(conn, parts[1])
				if n := <-arrived; n != 100_000 {
					t.Errorf("%d of 100000 bytes arrived", n)
				}
			})
		}
	}
}

func bodyOf(req *http.Request, raw io.Reader) io.Reader {
	if req.ContentLength < 0 {
		return httputil.NewChunkedReader(raw)
	}
	return raw
}

func TestARefusedUploadGetsItsRefusal(t *testing.T) {
	r := newRig(t)
	r.rawPod(func(conn net.Conn, _ *http.Request, _ int) {
		fmt.Fprint(conn, "HTTP/1.1 413 Content Too Large\r\nContent-Length: 0\r\n\r\n")
	})

	conn, reader := r.connect()
	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: web\r\nContent-Length: 100000\r\n\r\nthe start")
	response := must(http.ReadResponse(reader, nil))
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusRequestEntityTooLarge || !response.Close {
		t.Errorf("got %s, and the connection closes: %v", response.Status, response.Close)
	}
}

func TestAPostThatAPodHasReadIsNeverSentAgain(t *testing.T) {
	for _, reset := range []bool{false, true} {
		for _, body := range []string{"", "order"} {
			r, posts := newRig(t), new(atomic.Int32)
			r.pod("web", httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if req.Method != http.MethodPost {
					return
				}
				posts.Add(1)
				_, _ = io.ReadAll(req.Body)
				conn, _, _ := http.NewResponseController(w).Hijack()
				if reset {
					_ = conn.(*net.TCPConn).SetLinger(0)
				}
				_ = conn.Close()
			})))
			r.route("host: web, to: {name: web}")

			r.expect("http://web/", "200") // The POST then finds a kept connection.
			got := r.send(http.MethodPost, "http://web/", body, "Idempotency-Key", "1")
			if got.StatusCode != http.StatusBadGateway || posts.Load() != 1 {
				t.Errorf("reset %v, body %q: got %q after %d POSTs", reset, body, got.text, posts.Load())
			}
		}
	}
}

func TestAConnectionKnowsWhetherThePodHungUpFirst(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the router runs on Linux")
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()

	for _, first := range []bool{true, false} {
		socket, pod := must(net.Dial("tcp", listener.Addr().String())), must(listener.Accept())
		conn := newPodConn(socket, socket)
		conn.beginRequest(true)
		if first {
			_ = pod.Close()
		}
		fmt.Fprint(conn, "POST")
		_, _ = io.CopyN(io.Discard, pod, 4)
		_ = pod.Close()

		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
		if conn.missedRequest() != first {
			t.Errorf("the pod hung up first: %v; the request counts as missed: %v", first, !first)
		}
	}
}

func TestABodyIsReplayedWithinItsLimit(t *testing.T) {
	u := &upload{source: strings.NewReader("an order")}
	_, _ = io.CopyN(io.Discard, u.reader(), 3)
	if again := string(must(io.ReadAll(u.reader()))); again != "an order" || !u.replayable() {
		t.Errorf("the second attempt read %q", again)
	}

	u = &upload{source: strings.NewReader(strings.Repeat("x", maxReplay+1))}
	if _, _ = io.Copy(io.Discard, u.reader()); u.replayable() {
		t.Error("a body that was not kept counts as replayable")
	}
}
