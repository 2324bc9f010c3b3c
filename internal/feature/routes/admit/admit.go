// Package admit reads what routes ask for, and decides which of them are served.
package admit

import (
	"cmp"
	"crypto/tls"
	"errors"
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

// WildcardsRefused is the fate of a wildcard route where they are not allowed.
var WildcardsRefused = &Refusal{"RouteNotAdmitted",
	"wildcard routes are not allowed; an administrator can set routeAdmission.wildcardPolicy of the IngressController to WildcardsAllowed"}

// ErrPending says that a Secret has not been read yet.
var ErrPending = errors.New("the Secret has not been read yet")

// Inputs are what verdicts depend on besides the routes.
type Inputs interface {
	WildcardsAllowed() bool
	// Certificate returns the one in a Secret.
	Certificate(secret types.NamespacedName) (*tls.Certificate, error)
}

// Verdict is a route's fate. It is admitted if Refusal is nil and it is not Pending.
type Verdict struct {
	Route    *routev1.Route
	Settings *Settings
	// Certificate is nil for the router's own.
	Certificate *tls.Certificate
	Refusal     *Refusal
	Pending     bool

	claimed time.Time
}

// Admitter remembers each route's settings until the route changes. It is not for concurrent use.
type Admitter struct{ known map[types.UID]Verdict }

// Decide returns a verdict for each route, oldest claim first. The oldest claim
// gives a host to its project, and a path of that host to its route.
func (a *Admitter) Decide(routes []*routev1.Route, in Inputs) []Verdict {
	verdicts := a.read(routes)
	slices.SortFunc(verdicts, func(a, b Verdict) int {
		return cmp.Or(a.claimed.Compare(b.claimed), cmp.Compare(a.Route.UID, b.Route.UID))
	})

	granted := claims{hosts: map[string][]*routev1.Route{}, domains: map[string][]*routev1.Route{}}
	for i := range verdicts {
		v := &verdicts[i]
		if Wildcard(v.Route) && !in.WildcardsAllowed() {
			v.Refusal = WildcardsRefused
			continue
		}

		// A route with a fault keeps its claim, so that a slip in a certificate does not give the host away.
		if conflict := granted.claim(v.Route); conflict != "" {
			v.Refusal = &Refusal{"HostAlreadyClaimed", conflict}
		}
		if v.Refusal == nil {
			v.findCertificate(in)
		}
	}
	return verdicts
}

// read returns what can be said of each route by itself.
func (a *Admitter) read(routes []*routev1.Route) []Verdict {
	verdicts, known := make([]Verdict, 0, len(routes)), make(map[types.UID]Verdict, len(routes))
	for _, route := range routes {
		if records.Unreadable(route) {
			continue
		}

		v, seen := a.known[route.UID]
		if !seen || v.Route.ResourceVersion != route.ResourceVersion {
			settings := Read(route)
			v = Verdict{Settings: settings, Refusal: settings.Refusal, Certificate: settings.Certificate, claimed: claimedAt(route)}
		}
		v.Route = route
		verdicts, known[route.UID] = append(verdicts, v), v
	}
	a.known = known
	return verdicts
}

func (v *Verdict) findCertificate(in Inputs) {
	name := ExternalCertificate(v.Route)
	if name == "" {
		return
	}

	var err error
	v.Certificate, err = in.Certificate(types.NamespacedName{Namespace: v.Route.Namespace, Name: name})
	v.Pending = errors.Is(err, ErrPending)
	if err != nil && !v.Pending {
		v.Refusal = &Refusal{"ExternalCertificateValidationFailed", err.Error()}
	}
}

// ExternalCertificate returns the name of the Secret that holds a route's certificate, if one does.
func ExternalCertificate(route *routev1.Route) string {
	if route.Spec.TLS == nil || route.Spec.TLS.ExternalCertificate == nil {
		return ""
	}
	return route.Spec.TLS.ExternalCertificate.Name
}

func claimedAt(route *routev1.Route) time.Time {
	if at, err := time.Parse(time.RFC3339Nano, route.Annotations[ClaimedAnnotation]); err == nil {
		return at
	}
	return route.CreationTimestamp.Time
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
