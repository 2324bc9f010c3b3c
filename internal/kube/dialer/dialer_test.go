package dialer

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func policyOf(config map[string]string) *clusterPolicy {
	live := fake.NewClientBuilder().WithObjects(
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: ConfigMapName}, Data: config},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "203.0.113.7"}, {Address: "n"}}}},
	).Build()
	resolve := func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host != "host.slipway.internal" {
			return nil, errors.New("no such host")
		}
		return []netip.Addr{netip.MustParseAddr("::ffff:203.0.113.254")}, nil
	}
	return &clusterPolicy{live: live, namespace: "system", resolve: resolve, known: map[string][]netip.Addr{}}
}

// No connection is made here: the policy alone is asked.
func TestWhatThePolicyDenies(t *testing.T) {
	for name, row := range map[string]struct {
		config          map[string]string
		denied, allowed string
	}{
		"by default": {nil, "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 0.0.0.0 :: 169.254.0.9 fe80::1%eth0 203.0.113.7 203.0.113.254", "198.51.100.9 2001:db8::1"},
		"as changed": {
			map[string]string{"deny": "198.51.100.0/24,\n2001:db8::1 absent.example", "allow": "198.51.100.9 host.slipway.internal"},
			"198.51.100.8 2001:db8::1 127.0.0.1 203.0.113.7", "198.51.100.9 203.0.113.254",
		},
	} {
		policy, err := policyOf(row.config).get(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for addrs, want := range map[string]error{row.denied: ErrDenied, row.allowed: nil} {
			for addr := range strings.FieldsSeq(addrs) {
				if err := policy.check(netip.MustParseAddr(addr)); !errors.Is(err, want) {
					t.Errorf("%s, %s: got %v, want %v", name, addr, err, want)
				}
			}
		}
	}
}

func TestAMistakeInThePolicyFailsClosed(t *testing.T) {
	for _, config := range []map[string]string{{"deny": "10.0.0.0/33"}, {"denied": "10.0.0.0/8"}} {
		if _, err := policyOf(config).get(t.Context()); err == nil || !strings.Contains(err.Error(), ConfigMapName) {
			t.Errorf("%v: got %v", config, err)
		}
	}
}

func TestADeniedNameStaysDeniedWhileDNSIsAway(t *testing.T) {
	cluster := policyOf(nil)
	if _, err := cluster.get(t.Context()); err != nil {
		t.Fatal(err)
	}
	cluster.readAt = time.Time{}
	cluster.resolve = func(context.Context, string, string) ([]netip.Addr, error) { return nil, errors.New("timeout") }
	if policy, err := cluster.get(t.Context()); err != nil || policy.check(netip.MustParseAddr("203.0.113.254")) == nil {
		t.Errorf("the name is no longer denied (%v)", err)
	}
}

func TestRedirectsNamesAndProxiesAreGuarded(t *testing.T) {
	inside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer inside.Close()
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("this system has one loopback address:", err)
	}
	outside := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/detour" {
			http.Redirect(w, r, inside.URL, http.StatusFound)
		}
	})}}
	outside.Start()
	defer outside.Close()

	d := New(policyOf(map[string]string{"allow": "127.0.0.2"}).get)
	// The denied server also plays a proxy, for the paths that ask for one.
	d.proxy = func(r *http.Request) (*url.URL, error) {
		if r.URL.Path == "/proxied" {
			return url.Parse(inside.URL)
		}
		return nil, nil
	}
	client := &http.Client{Transport: d.Transport()}
	byName := strings.Replace(inside.URL, "127.0.0.1", "localhost", 1)
	for _, row := range []struct {
		url  string
		want error
	}{
		{outside.URL, nil}, {inside.URL, ErrDenied}, {byName, ErrDenied}, {outside.URL + "/detour", ErrDenied},
		{outside.URL + "/proxied", nil}, {byName + "/proxied", ErrDenied}, {inside.URL, ErrDenied},
	} {
		response, err := client.Get(row.url)
		if err == nil {
			_ = response.Body.Close()
		}
		if !errors.Is(err, row.want) {
			t.Errorf("%s: got %v, want %v", row.url, err, row.want)
		}
	}
}
