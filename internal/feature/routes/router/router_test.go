package router

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestHostsAndPaths(t *testing.T) {
	r := newRig(t)
	r.pod("web", httptest.NewServer(echo("web")))
	r.pod("api", httptest.NewServer(echo("api")))
	r.route("host: shop, to: {name: web}")
	r.route("host: shop, path: /api, to: {name: api}")
	r.route("host: shop, path: /old/, to: {name: api}", "rewrite-target", "/")
	r.route("host: shop, path: /staff, to: {name: api}", "ip_allowlist", "192.0.2.0/24")
	r.route("host: shop, path: /us, to: {name: api}", "ip_whitelist", "192.0.2.1 127.0.0.0/8")
	r.route("host: shop, path: /both, to: {name: api}", "ip_allowlist", "192.0.2.1", "ip_whitelist", "127.0.0.0/8")
	r.route("host: any.example, wildcardPolicy: Subdomain, to: {name: web}")
	r.route("host: api.example, path: /v1, to: {name: api}")
	r.route("host: later, to: {name: web}, tls: {termination: edge, externalCertificate: {name: unread}}")
	r.route("host: empty, to: {name: none}")
	for url, want := range map[string]string{
		"http://SHOP.:8080/?a=1;b":  "200 web /?a=1;b",
		"http://shop/api":           "200 api /api",
		"http://shop/api/a%2Fb":     "200 api /api/a%2Fb",
		"http://shop/apiary":        "200 web /apiary",
		"http://shop/old":           "200 api /",
		"http://shop/old/a%2Fb?c":   "200 api /a%2Fb?c",
		"http://shop/staff/":        "403",
		"http://shop/api/..//staff": "403",
		"http://shop/us":            "200 api",
		"http://shop/both":          "403",
		"http://a.example/":         "200 web",
		"http://api.example/v1":     "200 api",
		"http://api.example/v2":     "200 web",
		"http://a.b.example/":       "503",
		"https://later/":            "503",
		"http://other/":             "503 Application is not available: no route",
		"https://shop/":             "503 Application is not available: no route",
		"http://empty/":             "503 Application is not available: the route's service has no ready pod",
	} {
		r.expect(url, want)
	}
}

func TestTLS(t *testing.T) {
	r := newRig(t)
	podPair, podCert, _ := keyPair("pod")
	_, ownCert, ownKey := keyPair("own")
	secure := httptest.NewUnstartedServer(echo("secure"))
	secure.TLS, secure.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{podPair}}, quiet
	secure.StartTLS()
	r.pod("secure", secure)
	r.pod("web", httptest.NewServer(echo("web")))
	r.route("host: edge, to: {name: web}, tls: {termination: edge}", "hsts_header", "max-age=60")
	r.route(fmt.Sprintf("host: own, to: {name: web}, tls: {termination: edge, insecureEdgeTerminationPolicy: Allow, certificate: %q, key: %q}", ownCert, ownKey))
	r.route("host: pass, to: {name: secure}, tls: {termination: passthrough, insecureEdgeTerminationPolicy: Redirect}")
	r.route(fmt.Sprintf("host: again, to: {name: secure}, tls: {termination: reencrypt, destinationCACertificate: %q}", podCert))
	r.route(fmt.Sprintf("host: wrong, to: {name: secure}, tls: {termination: reencrypt, destinationCACertificate: %q}", ownCert))
	r.route("host: public, to: {name: secure}, tls: {termination: reencrypt}")
	for _, tc := range []struct{ host, want, certificate string }{
		{"edge", "200 web", "router"}, {"own", "200 web", "own"}, {"pass", "200 secure", "pod"}, {"again", "200 secure", "router"},
		{"wrong", "502 The application's certificate", "router"}, {"public", "502 The application's certificate", "router"},
	} {
		if got := r.expect("https://"+tc.host, tc.want).TLS.PeerCertificates[0].DNSNames[0]; got != tc.certificate {
			t.Errorf("%s has the certificate of %s, want that of %s", tc.host, got, tc.certificate)
		}
	}
	r.expect("http://edge/", "503")
	r.expect("http://own/", "200 web")
	for _, tc := range [][3]string{
		{"http://pass/a?b", "Location", "https://pass/a?b"},
		{"http://pass:8080/", "Location", "https://pass:8443/"},
		{"https://edge/", "Strict-Transport-Security", "max-age=60"},
	} {
		if got := r.expect(tc[0], "").Header.Get(tc[1]); got != tc[2] {
			t.Errorf("%s: %s is %q, want %q", tc[0], tc[1], got, tc[2])
		}
	}
}

func TestWeightsAndCookies(t *testing.T) {
	r := newRig(t)
	for _, pod := range []string{"a1", "a2", "b1", "c1"} {
		r.pod(pod[:1], httptest.NewServer(echo(pod)))
	}
	r.route("host: web, to: {name: a, weight: 4}, alternateBackends: [{name: b, weight: 1}, {name: c, weight: 0}, {name: none, weight: 9}]")
	r.route("host: plain, to: {name: a}", "disable_cookies", "true", "balance", "source")
	counts := map[string]int{}
	for range 50 {
		counts[r.expect("http://web/", "200").text]++
	}
	if diff := cmp.Diff(map[string]int{"200 a1 /": 20, "200 a2 /": 20, "200 b1 /": 10}, counts); diff != "" {
		t.Error(diff)
	}
	first, plain := r.expect("http://web/", "200"), r.expect("http://plain/", "200")
	cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
	for range 10 {
		r.sync()
		r.expect("http://web/", first.text, "Cookie", cookie)
		if got := r.expect("http://plain/", plain.text).Cookies(); len(got) > 0 {
			t.Errorf("cookies are disabled, but there is %v", got)
		}
	}
}

func TestAPodThatHasGoneFailsNoRequest(t *testing.T) {
	r := newRig(t)
	r.pod("web", httptest.NewServer(echo("gone"))).Close()
	last := r.pod("web", httptest.NewServer(echo("web")))
	r.route("host: web, to: {name: web}")
	for range 4 {
		if got := r.send(http.MethodPost, "http://web/", "order").text; got != "200 web /order" {
			t.Errorf("got %q", got)
		}
	}
	last.Close()
	r.expect("http://web/", "503")
}

func TestOnlyHarmlessRequestsAreSentTwice(t *testing.T) {
	r := newRig(t)
	r.pod("web", httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })))
	r.pod("web", httptest.NewServer(echo("web")))
	r.route("host: web, to: {name: web}")
	r.expect("http://web/", "200")
	r.expect("http://web/", "200")
	if a, b := r.send(http.MethodPost, "http://web/", "x"), r.send(http.MethodPost, "http://web/", "x"); a.StatusCode+b.StatusCode != 200+502 {
		t.Errorf("got %q and %q, want one success and one failure", a.text, b.text)
	}
}

func TestHeadersAndTimeout(t *testing.T) {
	r := newRig(t)
	r.pod("web", httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			<-r.Context().Done()
		}
		fmt.Fprint(w, r.Host, r.Header["X-Forwarded-For"], r.Header["X-Forwarded-Proto"], r.Header["X-Tier"])
	})))
	r.route("host: a, to: {name: web}, tls: {termination: edge}")
	r.route("host: b, to: {name: web}, httpHeaders: {actions: {request: [{name: x-tier, action: {type: Set, set: {value: 5%%}}}]}}", "set-forwarded-headers", "replace")
	r.route("host: c, to: {name: web}", "timeout", "10ms")
	r.expect("https://a/", "200 a[192.0.2.1 127.0.0.1] [https] []", "X-Forwarded-For", "192.0.2.1")
	r.expect("http://b/", "200 b[127.0.0.1] [http] [5%]", "X-Forwarded-For", "192.0.2.1")
	r.expect("http://b/", "431", "X-Large", strings.Repeat("x", 80<<10))
	r.expect("http://c/slow", "504")
	if got := r.send(http.MethodPost, "http://c/slow", ""); got.StatusCode != http.StatusGatewayTimeout {
		t.Errorf("a slow POST got %q", got.text)
	}
}

func TestAWebSocketOutlivesItsTable(t *testing.T) {
	r := newRig(t)
	r.pod("web", httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer func() { _ = conn.Close() }()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.CopyN(conn, buffered.Reader, 4)
	})))
	r.route("host: web, to: {name: web}, tls: {termination: edge, insecureEdgeTerminationPolicy: Allow}")
	for _, url := range []string{"http://web/", "https://web/"} {
		request := must(http.NewRequest(http.MethodGet, url, nil))
		request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
		socket := must(r.client.RoundTrip(request)).Body.(io.ReadWriteCloser)
		r.update(snapshot{})
		fmt.Fprint(socket, "ping")
		if got := string(must(io.ReadAll(io.LimitReader(socket, 4)))); got != "ping" {
			t.Errorf("%s echoed %q", url, got)
		}
		_ = socket.Close()
		r.sync()
	}
}

func BenchmarkRouter(b *testing.B) {
	r := newRig(b)
	r.pod("web", httptest.NewServer(echo("web")))
	r.route("host: web, to: {name: web}")
	b.ReportAllocs()
	for b.Loop() {
		r.expect("http://web/", "200")
	}
}
