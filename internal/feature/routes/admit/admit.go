// Package admit reads what routes ask for, and decides which of them are served.
package admit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
)

// ClaimedAnnotation is when a route took its present host. Only the API server sets it. Going by the
// route's age would let an old route take any host, and could not order two routes of one second.
const ClaimedAnnotation = "slipway.internal/host-claimed"

// Refusal says why a route is not served.
type Refusal struct{ Reason, Message string }

// Verdict is a route's fate. It is admitted if Refusal is nil.
type Verdict struct {
	Route    *routev1.Route
	Settings *Settings
	Refusal  *Refusal

	claimed time.Time
}

// Judge remembers each route's settings until the route changes. It is not for concurrent use.
type Judge struct{ known map[types.UID]Verdict }

// Decide returns a verdict for each route, oldest claim first. The oldest claim
// gives a host to its project, and a path of that host to its route.
func (j *Judge) Decide(routes []routev1.Route) []Verdict {
	verdicts, known := make([]Verdict, 0, len(routes)), make(map[types.UID]Verdict, len(routes))
	for i := range routes {
		route := &routes[i]
		if records.Unreadable(route) {
			continue
		}
		v, seen := j.known[route.UID]
		if !seen || v.Route.ResourceVersion != route.ResourceVersion {
			v = Verdict{Settings: Read(route), claimed: claimedAt(route)}
		}
		v.Route, v.Refusal = route, v.Settings.Refusal
		verdicts, known[route.UID] = append(verdicts, v), v
	}
	j.known = known
	slices.SortFunc(verdicts, func(a, b Verdict) int {
		return cmp.Or(a.claimed.Compare(b.claimed), cmp.Compare(a.Route.UID, b.Route.UID))
	})
	holders := map[string][]*routev1.Route{}
	for i := range verdicts {
		v := &verdicts[i]
		host := v.Route.Spec.Host
		// A route with a fault keeps its claim, so that a slip in a certificate does not give the host away.
		if clash := clash(v.Route, holders[host]); clash != "" {
			v.Refusal = &Refusal{"HostAlreadyClaimed", clash}
		} else {
			holders[host] = append(holders[host], v.Route)
		}
	}
	return verdicts
}

func claimedAt(route *routev1.Route) time.Time {
	if at, err := time.Parse(time.RFC3339Nano, route.Annotations[ClaimedAnnotation]); err == nil {
		return at
	}
	return route.CreationTimestamp.Time
}

func clash(route *routev1.Route, holders []*routev1.Route) string {
	for _, older := range holders {
		switch {
		case older.Namespace != route.Namespace:
			return fmt.Sprintf("a route in another project has an older claim to %s; choose another host", route.Spec.Host)
		case Prefix(older) == Prefix(route):
			return fmt.Sprintf("route %s has an older claim to %s%s", older.Name, route.Spec.Host, route.Spec.Path)
		case older.Spec.TLS != nil && route.Spec.TLS != nil && (Passthrough(older) || Passthrough(route)):
			return fmt.Sprintf("route %s has an older claim to %s, and a passthrough route cannot share a host's TLS", older.Name, route.Spec.Host)
		}
	}
	return ""
}

// Prefix returns a route's path without a final slash.
func Prefix(route *routev1.Route) string { return strings.TrimRight(route.Spec.Path, "/") }

// Passthrough says whether the route's pods end its TLS.
func Passthrough(route *routev1.Route) bool {
	return route.Spec.TLS != nil && route.Spec.TLS.Termination == routev1.TLSTerminationPassthrough
}

// Service is one of a route's back ends.
type Service struct {
	Name   string
	Weight int
}

// Services returns all of a route's back ends.
func Services(route *routev1.Route) []Service {
	var services []Service
	for _, ref := range append([]routev1.RouteTargetReference{route.Spec.To}, route.Spec.AlternateBackends...) {
		services = append(services, Service{ref.Name, int(*cmp.Or(ref.Weight, new(int32(100))))})
	}
	return services
}
