package router

import (
	"hash/crc32"
	"math/rand/v2"
	"net"
	"net/http/httputil"
	"net/netip"
	"slices"
	"sync/atomic"

	routev1 "github.com/openshift/api/route/v1"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

// target is one route, ready to serve.
type target struct {
	*admit.Settings

	prefix            string
	overHTTP, overTLS bool
	insecure          routev1.InsecureEdgeTerminationPolicyType
	proxy             httputil.ReverseProxy

	// pools are all the pods that may get a request.
	pools    []*pool
	backends []*backend
	// turns has each backend as often as its weight says, evenly spread.
	turns []*backend
	turn  atomic.Uint32
}

// backend is a service that has pods and a weight.
type backend struct {
	weight int
	pools  []*pool
	turn   atomic.Uint32
}

func newTarget(v admit.Verdict) *target {
	t := &target{Settings: v.Settings, prefix: admit.Prefix(v.Route), overHTTP: true}
	if config := v.Route.Spec.TLS; config != nil {
		t.insecure, t.overTLS = config.InsecureEdgeTerminationPolicy, !admit.Passthrough(v.Route)
		t.overHTTP = t.insecure == routev1.InsecureEdgeTerminationPolicyAllow || t.insecure == routev1.InsecureEdgeTerminationPolicyRedirect
	}
	t.proxy = httputil.ReverseProxy{Rewrite: t.rewrite, Transport: t, BufferPool: buffers{}, ErrorHandler: fail, ErrorLog: quiet}
	return t
}

func (t *target) add(weight int, pools []*pool) {
	if weight > 0 && len(pools) > 0 {
		b := &backend{weight: weight, pools: pools}
		b.turn.Store(rand.Uint32N(1 << 16)) // Or else every new table would start at the same pod.
		t.backends, t.pools = append(t.backends, b), append(t.pools, pools...)
	}
}

// schedule deals the turns, each to the backend that is owed the most.
func (t *target) schedule() {
	if len(t.backends) < 2 {
		t.turns = t.backends
		return
	}
	owed, total := make([]int, len(t.backends)), 0
	for _, b := range t.backends {
		total += b.weight
	}
	for range total {
		for i, b := range t.backends {
			owed[i] += b.weight
		}
		most := slices.Index(owed, slices.Max(owed))
		owed[most] -= total
		t.turns = append(t.turns, t.backends[most])
	}
	t.turn.Store(rand.Uint32N(1 << 16))
}

// pick chooses a pod for a client. There must be one.
func (t *target) pick(client string) *pool {
	var n uint32
	switch {
	case len(t.pools) == 1:
		return t.pools[0]
	case t.Balance == "source":
		host, _, _ := net.SplitHostPort(client)
		n = crc32.ChecksumIEEE([]byte(host))
	case t.Balance == "random":
		n = rand.Uint32()
	default:
		b := nth(t.turns, t.turn.Add(1))
		return nth(b.pools, b.turn.Add(1))
	}
	return nth(nth(t.turns, n).pools, n>>16)
}

func nth[T any](items []T, n uint32) T { return items[n%uint32(len(items))] }

// attempts bounds the pods that one request may try.
const attempts = 4

// another returns a pod that has not failed, or nil if it is time to give up.
func (t *target) another(failed []*pool) *pool {
	start := rand.Uint32N(1 << 16)
	for i := range uint32(len(t.pools)) {
		if p := nth(t.pools, start+i); len(failed) < attempts && !slices.Contains(failed, p) {
			return p
		}
	}
	return nil
}

func (t *target) allows(client string) bool {
	if len(t.Allowed) == 0 {
		return true
	}
	from, _ := netip.ParseAddrPort(client)
	return slices.ContainsFunc(t.Allowed, func(p netip.Prefix) bool { return p.Contains(from.Addr().Unmap()) })
}
