package router

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

func tlsPod(name string, pair tls.Certificate) *httptest.Server {
	server := httptest.NewUnstartedServer(echo(name))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, quiet
	server.StartTLS()
	return server
}

func TestAPathArrivesAsItWasSent(t *testing.T) {
	r := newRig(t)
	r.pod("web", httptest.NewServer(echo("web")))
	r.route("host: web, to: {name: web}")
	r.route("host: web, path: /old, to: {name: web}", "rewrite-target", "/new")

	conn, reader := r.connect()
	for _, uri := range []string{"/a|b/{c}^`", "/a%2fb|%7C?q=100%|", "/caf\u00e9/[1]", "//a/../b%2F", "/a;b?", "/old/{a}%2F"} {
		fmt.Fprint(conn, "GET "+uri+" HTTP/1.1\r\nHost: web\r\n\r\n")
		response := must(http.ReadResponse(reader, nil))
		if got, want := string(must(io.ReadAll(response.Body))), "web "+strings.Replace(uri, "/old", "/new", 1); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		_ = response.Body.Close()
	}
}

func TestPassthroughRoutesFollowTheirWeights(t *testing.T) {
	r := newRig(t)
	r.client.DisableKeepAlives = true
	for _, name := range []string{"a", "b", "c"} {
		r.pod(name, tlsPod(name, routerPair))
	}
	r.route("host: web, to: {name: a, weight: 3}, alternateBackends: [{name: b, weight: 1}, {name: c, weight: 0}], tls: {termination: passthrough}")

	counts := map[string]int{}
	for range 8 {
		counts[r.expect("https://web/", "200").text]++
	}
	if counts["200 a /"] != 6 || counts["200 b /"] != 2 {
		t.Errorf("got %v", counts)
	}
}

func TestABackendOfWeightZeroKeepsItsSessions(t *testing.T) {
	r := newRig(t)
	r.pod("old", httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=60")
		fmt.Fprint(w, "old")
	})))
	r.pod("new", httptest.NewServer(echo("new")))
	r.route("host: web, to: {name: old}")
	first := r.expect("http://web/", "200 old")
	cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")

	r.routes = nil
	r.route("host: web, to: {name: old, weight: 0}, alternateBackends: [{name: new}]")
	r.expect("http://web/", "200 new")
	later := r.expect("http://web/", "200 old", "Cookie", cookie)

	if with, without := first.Header.Get("Cache-Control"), later.Header.Get("Cache-Control"); with != "max-age=60, private" || without != "public, max-age=60" {
		t.Errorf("Cache-Control is %q with the cookie, and %q without", with, without)
	}
}

func TestReencryptTrustsTheServiceCAForTheServicesOwnName(t *testing.T) {
	r := newRig(t)
	pair, chain, _ := keyPair("web." + namespace + ".svc")
	r.serviceCA = string(chain)
	for _, name := range []string{"web", "impostor"} {
		r.pod(name, tlsPod(name, pair))
		r.route(fmt.Sprintf("host: %s, to: {name: %[1]s}, tls: {termination: reencrypt}", name))
	}

	r.expect("https://web/", "200 web")
	r.expect("https://impostor/", "502 The application's certificate")
}

func TestARequestWakesAnIdleServiceAndWaitsForIt(t *testing.T) {
	r, woken := newRig(t), make(chan string, 1)
	r.wake = func(service *corev1.Service) {
		select {
		case woken <- service.Name:
		default:
		}
	}
	r.pod("web", httptest.NewServer(echo("web")))
	running := r.slices
	r.slices, r.services[0].Annotations = nil, map[string]string{"idling.alpha.openshift.io/idled-at": "2030-01-01T00:00:00Z"}
	r.route("host: web, to: {name: web}")

	conn, reader := r.connect()
	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: web\r\nContent-Length: 5\r\n\r\norder")
	name := <-woken
	r.slices = running
	r.sync()

	response := must(http.ReadResponse(reader, nil))
	defer func() { _ = response.Body.Close() }()
	if got := string(must(io.ReadAll(response.Body))); name != "web" || got != "web /order" {
		t.Errorf("%s was woken, and the answer is %q", name, got)
	}
}

func TestRateLimitsOutlastATable(t *testing.T) {
	r := newRig(t)
	r.pod("web", httptest.NewServer(echo("web")))
	r.route("host: web, to: {name: web}", "rate-limit-connections", "true", "rate-limit-connections.concurrent-tcp", "1")

	other := netip.MustParseAddrPort("127.0.0.1:1")
	limiter := r.table.Load().match("web", "/", false).limiter
	limiter.acquire(other, time.Now())
	r.sync()
	r.expect("http://web/", "429")

	limiter.release(other)
	r.expect("http://web/", "200")
}

func TestRatesAreCountedForEachAddress(t *testing.T) {
	type step struct {
		client string
		second int
		want   bool
	}
	for limits, steps := range map[admit.Limits][]step{
		{Requests: 2}:    {{"192.0.2.1:1", 0, true}, {"192.0.2.1:1", 5, true}, {"192.0.2.1:2", 9, false}, {"192.0.2.2:1", 9, true}, {"192.0.2.1:1", 11, true}, {"192.0.2.1:1", 12, false}},
		{Connections: 1}: {{"192.0.2.1:1", 0, true}, {"192.0.2.1:1", 1, true}, {"192.0.2.1:2", 2, false}, {"192.0.2.1:2", 4, true}},
	} {
		l := newLimiter(limits)
		for _, s := range steps {
			if got := l.acquire(netip.MustParseAddrPort(s.client), time.Unix(int64(s.second), 0)); got != s.want {
				t.Errorf("%+v, %+v: got %v", limits, s, got)
			}
		}
	}
}
