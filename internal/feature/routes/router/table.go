package router

import (
	"crypto/tls"
	"path"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

// table is all that the router knows. It is never changed once it is in use.
type table struct {
	// hosts goes by admit.Host, and targets by the route.
	hosts   map[string]*site
	targets map[types.UID]*target
	pools   map[poolKey]*pool

	// domain is that of generated hosts, and pods goes by address.
	domain string
	pods   map[string][]*corev1.Pod

	// namespaces have admitted routes. With manualEndpoints, an address in any other can matter too.
	namespaces      map[string]bool
	manualEndpoints bool

	// superseded is closed once a newer table is in use.
	superseded chan struct{}
}

// site is one host.
type site struct {
	namespace string
	// targets has the longest path first.
	targets     []*target
	passthrough *target
	certificate *tls.Certificate
}

func newTable() *table {
	return &table{
		hosts: map[string]*site{}, targets: map[types.UID]*target{}, pools: map[poolKey]*pool{},
		namespaces: map[string]bool{}, superseded: make(chan struct{}),
	}
}

// update swaps in a new table. Connections to pods that are in both tables are kept.
func (r *Router) update(s snapshot) {
	old, next, x := r.table.Load(), newTable(), newIndex(s)
	next.domain, next.pods = s.domain, x.pods

	for _, v := range r.admitter.Decide(s.routes, s.inputs) {
		if v.Refusal != nil || v.Pending {
			continue
		}

		t := newTarget(v, next, old.targets[v.Route.UID])
		for _, backend := range admit.Services(v.Route) {
			service := types.NamespacedName{Namespace: v.Route.Namespace, Name: backend.Name}
			found := x.endpoints(service, v.Route.Spec.Port)
			next.manualEndpoints = next.manualEndpoints || found.manual

			var pools []*pool
			for _, address := range found.addresses {
				pools = append(pools, r.pool(next, v, poolKey{service: service, address: address}, s.serviceCA))
			}
			t.add(backend.Weight, pools)
			t.settling = t.settling || found.settling
			if backend.Weight > 0 && x.held(service) {
				t.held = append(t.held, x.services[service])
			}
		}
		t.schedule()
		next.add(v, t)
	}

	r.table.Store(next)
	close(old.superseded)
	for key, p := range old.pools {
		if next.pools[key] == nil {
			p.transport.CloseIdleConnections()
		}
	}
}

// pool finds the connections to one pod in the next table or the present one, or makes them.
func (r *Router) pool(next *table, v admit.Verdict, key poolKey, serviceCA string) *pool {
	key.timeout = v.Settings.Timeout
	if config := v.Route.Spec.TLS; config != nil && config.Termination == routev1.TLSTerminationReencrypt {
		key.secure, key.ownAuthority, key.authority = true, true, config.DestinationCACertificate
		if v.Settings.DestinationCAs == nil {
			key.ownAuthority, key.authority = false, serviceCA
		}
	}

	p := next.pools[key]
	if p == nil {
		p = r.table.Load().pools[key]
	}
	if p == nil {
		p = newPool(key, &r.dialer, backendTLS(key, v.Settings.DestinationCAs))
	}
	next.pools[key] = p
	return p
}

func (t *table) add(v admit.Verdict, target *target) {
	t.targets[v.Route.UID], t.namespaces[v.Route.Namespace] = target, true

	host := admit.Host(v.Route)
	s := t.hosts[host]
	if s == nil {
		s = &site{namespace: v.Route.Namespace}
		t.hosts[host] = s
	}

	at, _ := slices.BinarySearchFunc(s.targets, len(target.prefix), byLength)
	s.targets = slices.Insert(s.targets, at, target)
	if admit.Passthrough(v.Route) {
		s.passthrough = target
	}
	if s.certificate == nil {
		s.certificate = v.Certificate
	}
}

func byLength(t *target, length int) int { return length - len(t.prefix) }

// site returns a host's own routes or else its wildcard's, or nil.
func (t *table) site(host string) *site {
	if s := t.hosts[host]; s != nil {
		return s
	}
	return t.hosts[admit.WildcardOf(host)]
}

// match returns the route for a request, or nil.
func (t *table) match(host, requested string, secure bool) *target {
	if found := t.hosts[host].match(requested, secure); found != nil {
		return found
	}
	return t.hosts[admit.WildcardOf(host)].match(requested, secure)
}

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
