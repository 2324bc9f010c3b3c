package router

import (
	"crypto/tls"
	"path"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

// table is all that the router knows. It is never changed once it is in use.
type table struct {
	hosts map[string]*site
	// services are those that admitted routes name.
	services map[types.NamespacedName]bool
	pools    map[poolKey]*pool
}

// site is one host.
type site struct {
	// targets has the longest path first.
	targets     []*target
	passthrough *target
	certificate *tls.Certificate
}

// update swaps in a new table. Connections to pods that are in both tables are kept.
func (r *Router) update(routes []routev1.Route, pods directory) {
	next := &table{hosts: map[string]*site{}, services: map[types.NamespacedName]bool{}, pools: map[poolKey]*pool{}}
	old := r.table.Load()
	if old == nil {
		old = &table{}
	}
	for _, v := range r.judge.Decide(routes) {
		if v.Refusal != nil {
			continue
		}
		t := newTarget(v)
		for _, s := range admit.Services(v.Route) {
			service := types.NamespacedName{Namespace: v.Route.Namespace, Name: s.Name}
			next.services[service] = true
			var pools []*pool
			for _, address := range pods.addresses(service, v.Route.Spec.Port) {
				pools = append(pools, next.pool(old, v, service, address))
			}
			t.add(s.Weight, pools)
		}
		t.schedule()
		next.add(v, t)
	}
	r.table.Store(next)
	for key, p := range old.pools {
		if next.pools[key] == nil {
			p.transport.CloseIdleConnections()
		}
	}
}

func (t *table) pool(old *table, v admit.Verdict, service types.NamespacedName, address string) *pool {
	key := poolKey{service: service, address: address, timeout: v.Settings.Timeout}
	if config := v.Route.Spec.TLS; config != nil && config.Termination == routev1.TLSTerminationReencrypt {
		key.secure, key.authority = true, config.DestinationCACertificate
	}
	if t.pools[key] == nil {
		if t.pools[key] = old.pools[key]; t.pools[key] == nil {
			t.pools[key] = newPool(key, v.Settings.DestinationCAs)
		}
	}
	return t.pools[key]
}

func (t *table) add(v admit.Verdict, target *target) {
	s := t.hosts[v.Route.Spec.Host]
	if s == nil {
		s = &site{}
		t.hosts[v.Route.Spec.Host] = s
	}
	at, _ := slices.BinarySearchFunc(s.targets, len(target.prefix), byLength)
	s.targets = slices.Insert(s.targets, at, target)
	if admit.Passthrough(v.Route) {
		s.passthrough = target
	}
	if s.certificate == nil {
		s.certificate = v.Settings.Certificate
	}
}

func byLength(t *target, length int) int { return length - len(t.prefix) }

// match goes by whole segments of the cleaned path, so that /open/../closed is not taken for /open.
func (s *site) match(requested string, secure bool) *target {
	if s == nil {
		return nil
	}
	requested = path.Clean(requested)
	for _, t := range s.targets {
		rest, found := strings.CutPrefix(requested, t.prefix)
		if found && (t.prefix == "" || rest == "" || rest[0] == '/') && (secure && t.overTLS || !secure && t.overHTTP) {
			return t
		}
	}
	return nil
}
