package router

import (
	"hash/crc32"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

// target is one route, ready to serve.
type target struct {
	*admit.Settings

	route             types.UID
	prefix            string
	overHTTP, overTLS bool
	passthrough       bool
	insecure          routev1.InsecureEdgeTerminationPolicyType
	// limiter is nil if the route has no limits.
	limiter *limiter
	// superseded is that of the target's table.
	superseded <-chan struct{}

	// pools are the pods that get new clients, and sticky also has those of weight 0, which keep the ones they have.
	pools, sticky []*pool
	backends      []*backend
	// turns has each backend as often as its weight says, evenly spread.
	turns []*backend
	turn  atomic.Uint32

	// settling is set if its endpoints are about to change.
	settling bool
	// held are its services that are idle or waking, and wokenAt is the Unix time when they were last asked for.
	held    []*corev1.Service
	wokenAt atomic.Int64
}

// backend is a service that has pods and a weight.
type backend struct {
	weight int
	pools  []*pool
	turn   atomic.Uint32
}

// newTarget takes over what clients have used of their limits from the route's last target, which may be nil.
func newTarget(v admit.Verdict, in *table, last *target) *target {
	t := &target{
		Settings: v.Settings, route: v.Route.UID, prefix: admit.Prefix(v.Route), passthrough: admit.Passthrough(v.Route),
		overHTTP: true, superseded: in.superseded,
	}
	if config := v.Route.Spec.TLS; config != nil {
		t.insecure, t.overTLS = config.InsecureEdgeTerminationPolicy, !t.passthrough
		t.overHTTP = t.insecure == routev1.InsecureEdgeTerminationPolicyAllow || t.insecure == routev1.InsecureEdgeTerminationPolicyRedirect
	}

	switch {
	case last != nil && last.Limits == t.Limits:
		t.limiter = last.limiter
	case t.Limits != admit.Limits{}:
		t.limiter = newLimiter(t.Limits)
	}
	return t
}

func (t *target) add(weight int, pools []*pool) {
	t.sticky = append(t.sticky, pools...)
	if weight == 0 || len(pools) == 0 {
		return
	}

	b := &backend{weight: weight, pools: pools}
	b.turn.Store(rand.Uint32N(1 << 16)) // Or else every new table would start at the same pod.
	t.backends, t.pools = append(t.backends, b), append(t.pools, pools...)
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

// pick chooses a pod for a client that has none. It returns nil if there is none that has not failed.
func (t *target) pick(client netip.Addr, failed []*pool) *pool {
	if len(t.pools) == 0 {
		return nil
	}
	if p := t.balance(client); !slices.Contains(failed, p) {
		return p
	}

	start := rand.Uint32N(1 << 16)
	for i := range uint32(len(t.pools)) {
		if p := nth(t.pools, start+i); !slices.Contains(failed, p) {
			return p
		}
	}
	return nil
}

func (t *target) balance(client netip.Addr) *pool {
	var n uint32
	switch {
	case len(t.pools) == 1:
		return t.pools[0]
	// With no cookie, only its address keeps a client with its pod. Weights count for more, as on OpenShift.
	case t.Balance == "source", t.Balance == "" && t.passthrough && len(t.backends) == 1:
		n = crc32.ChecksumIEEE(client.AsSlice())
	case t.Balance == "random":
		n = rand.Uint32()
	default:
		b := nth(t.turns, t.turn.Add(1))
		return nth(b.pools, b.turn.Add(1))
	}
	return nth(nth(t.turns, n).pools, n>>16)
}

func nth[T any](items []T, n uint32) T { return items[n%uint32(len(items))] }

func (t *target) allows(client netip.Addr) bool {
	return len(t.Allowed) == 0 || slices.ContainsFunc(t.Allowed, func(p netip.Prefix) bool { return p.Contains(client) })
}
