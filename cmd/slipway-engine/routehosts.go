//go:build linux

package main

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"
)

const routeHostsName = "routehosts"

// routeHosts is a plugin of CoreDNS that resolves routes' hosts to the router. The router decides
// which names those are, for each client. In a Corefile: routehosts ROUTER-SOCKET ROUTER-ADDRESS.
type routeHosts struct {
	next    plugin.Handler
	router  *http.Client
	address net.IP
}

// registerRouteHosts puts the plugin ahead of the cache, which would share one client's answer with all.
func registerRouteHosts() {
	dnsserver.Directives = append([]string{routeHostsName}, dnsserver.Directives...)
	plugin.Register(routeHostsName, func(c *caddy.Controller) error {
		var socket, address string
		if !c.Next() || !c.Args(&socket, &address) {
			return c.ArgErr()
		}

		dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
		router := &http.Client{Timeout: time.Second, Transport: &http.Transport{DialContext: dial}}
		dnsserver.GetConfig(c).AddPlugin(func(next plugin.Handler) plugin.Handler { return routeHosts{next, router, net.ParseIP(address)} })
		return nil
	})
}

func (routeHosts) Name() string { return routeHostsName }

func (h routeHosts) ServeDNS(ctx context.Context, w dns.ResponseWriter, query *dns.Msg) (int, error) {
	asked := request.Request{W: w, Req: query}
	if strings.HasSuffix(asked.Name(), ".cluster.local.") || !h.leadsToRouter(ctx, asked.Name(), asked.IP()) {
		return plugin.NextOrFailure(routeHostsName, h.next, ctx, w, query)
	}

	answer := new(dns.Msg).SetReply(query)
	answer.Authoritative, answer.RecursionAvailable = true, true
	if asked.QType() == dns.TypeA {
		answer.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: asked.QName(), Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 5}, A: h.address}}
	}
	return dns.RcodeSuccess, w.WriteMsg(answer)
}

// leadsToRouter is false while there is no router, so that all other names still resolve.
func (h routeHosts) leadsToRouter(ctx context.Context, name, client string) bool {
	lookup, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://router/?"+url.Values{"name": {name}, "client": {client}}.Encode(), nil)
	if err != nil {
		return false
	}
	response, err := h.router.Do(lookup)
	if err != nil {
		return false
	}

	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK
}
