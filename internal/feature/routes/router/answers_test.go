package router

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"testing"
)

// rawPod answers each request for the host "web" with what answer writes. nth counts a connection's requests.
func (r *rig) rawPod(answer func(conn net.Conn, req *http.Request, nth int)) {
	r.pod("web", httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer func() { _ = conn.Close() }()
		for nth, err := 1, error(nil); err == nil; nth++ {
			answer(conn, req, nth)
			req, err = http.ReadRequest(buffered.Reader)
		}
	})))
	r.route("host: web, to: {name: web}")
}

func ok(body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

func TestEachShapeOfAnswerLeavesTheConnectionFitForTheNext(t *testing.T) {
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: Sum\r\n\r\n2\r\nhi\r\n0\r\nSum: 7\r\n\r\n"
	for name, tc := range map[string]struct {
		method, answer, want string
		kept                 bool
	}{
		"sized":             {"GET", ok("hi"), "200 hi", true},
		"large":             {"GET", ok(strings.Repeat("x", 2*maxAnswerHeader)), "200 " + strings.Repeat("x", 2*maxAnswerHeader), true},
		"chunked":           {"GET", chunked, "200 hi", true},
		"head":              {"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", "200 ", true},
		"not modified":      {"GET", "HTTP/1.1 304 Not Modified\r\n\r\n", "304 ", true},
		"closing":           {"GET", "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi", "200 hi", false},
		"not HTTP":          {"GET", "hello\r\n\r\n", "502", false},
		"an unasked switch": {"GET", "HTTP/1.1 101 Switching Protocols\r\n\r\n", "502", false},
		"a huge header":     {"GET", "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", maxAnswerHeader) + "\r\n\r\n", "502", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.rawPod(func(conn net.Conn, req *http.Request, nth int) {
				if req.URL.Path == "/next" {
					fmt.Fprint(conn, ok(fmt.Sprint("kept: ", nth > 1)))
				} else {
					fmt.Fprint(conn, tc.answer)
				}
			})
			got := r.send(tc.method, "http://web/", "")
			if !strings.HasPrefix(got.text, tc.want) || tc.answer == chunked && got.Trailer.Get("Sum") != "7" {
				t.Errorf("got %.80q with the trailer %v, want %.80q", got.text, got.Trailer, tc.want)
			}
			r.expect("http://web/next", fmt.Sprint("200 kept: ", tc.kept))
		})
	}
}

func TestAConnectionThatIsDroppedAsItIsUsedFailsNoRequest(t *testing.T) {
	r := newRig(t)
	r.rawPod(func(conn net.Conn, _ *http.Request, nth int) {
		if nth > 1 {
			_ = conn.Close()
		}
		fmt.Fprint(conn, ok("hi"))
	})
	for range 3 {
		r.expect("http://web/", "200 hi")
	}
}

func TestAStreamFlowsAndEndsWithItsClient(t *testing.T) {
	r, ended := newRig(t), make(chan struct{})
	r.rawPod(func(conn net.Conn, _ *http.Request, _ int) {
		fmt.Fprint(conn, "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\nHTTP/1.1 200 OK\r\n\r\nfirst\n")
		_, _ = io.Copy(io.Discard, conn)
		close(ended)
	})
	hint := ""
	ctx, leave := context.WithCancel(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			hint = header.Get("Link")
			return nil
		},
	}))
	response := must(r.client.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://web/", nil))))
	defer func() { _ = response.Body.Close() }()
	if got := must(bufio.NewReader(response.Body).ReadString('\n')); got != "first\n" || hint != "</a.css>" {
		t.Errorf("got %q, after the hint %q", got, hint)
	}
	leave()
	<-ended
}

func TestAnIdleConnectionIsClosed(t *testing.T) {
	r, ended := newRig(t), make(chan struct{})
	r.rawPod(func(conn net.Conn, _ *http.Request, _ int) {
		fmt.Fprint(conn, ok("hi"))
		_, _ = io.Copy(io.Discard, conn)
		close(ended)
	})
	r.expect("http://web/", "200 hi")
	<-ended
}
