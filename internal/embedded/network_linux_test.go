package embedded

import (
	"net/netip"
	"testing"

	"golang.org/x/net/http/httpproxy"
)

func TestEgress(t *testing.T) {
	online := egress{
		proxy:       translateProxy(&httpproxy.Config{HTTPSProxy: "http://localhost:3128"}),
		nameServers: func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("127.0.0.53")} },
	}
	offline := online
	offline.offline, offline.hostLoopback = true, true
	// An empty address means that the flow is refused. Nothing is sent.
	for _, flow := range []struct{ to, online, offline string }{
		{"192.0.2.1:443", "192.0.2.1:443", ""},
		{"169.254.77.1:80", "", "127.0.0.1:80"},
		{"169.254.77.2:3128", "127.0.0.1:3128", ""},
		{"169.254.77.2:22", "", ""},
		{"169.254.77.54:53", "127.0.0.53:53", ""},
		{"169.254.77.54:22", "", ""},
		{"169.254.1.1:80", "", ""},
		{"127.0.0.1:80", "", ""},
		{"0.0.0.0:80", "", ""},
		{"10.128.3.4:80", "", ""},
		{"172.30.3.4:80", "", ""},
	} {
		for e, want := range map[*egress]string{&online: flow.online, &offline: flow.offline} {
			got := ""
			if target, allowed := e.route(netip.MustParseAddrPort(flow.to)); allowed {
				got = target.String()
			}
			if got != want {
				t.Errorf("offline %t: %s goes to %q, want %q", e.offline, flow.to, got, want)
			}
		}
	}
}

func TestPodsGetTheProxyWithoutItsLogin(t *testing.T) {
	for setting, want := range map[string]string{
		"http://proxy.test:3128":             "http://proxy.test:3128",
		"https://ann:secret@proxy.test":      "https://proxy.test",
		"ann:secret@localhost:3128":          "http://169.254.77.2:3128",
		"http://token@proxy.test/":           "http://proxy.test",
		"http://ann:sec%ret@proxy.test":      "",
		"http://ann:12/secret@proxy.test:80": "",
	} {
		got := map[string]string{}
		for _, v := range translateProxy(&httpproxy.Config{HTTPSProxy: setting}).forPods() {
			got[v.Name] = v.Value
		}
		if got["HTTPS_PROXY"] != want || got["https_proxy"] != want {
			t.Errorf("with %s pods get %v, want %q", setting, got, want)
		}
	}
}
