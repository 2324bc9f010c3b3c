package admit

import (
	"fmt"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
)

// Wildcard reports whether a route serves all hosts that differ from its own in the first label.
func Wildcard(route *routev1.Route) bool {
	return route.Spec.WildcardPolicy == routev1.WildcardPolicySubdomain
}

// WildcardOf returns the wildcard that covers a host, such as *.example.com.
func WildcardOf(host string) string {
	_, domain, _ := strings.Cut(host, ".")
	return "*." + domain
}

// Host returns what a route claims: its host, or a wildcard.
func Host(route *routev1.Route) string {
	if Wildcard(route) {
		return WildcardOf(route.Spec.Host)
	}
	return route.Spec.Host
}

// claims holds the routes that have been given their hosts.
type claims struct {
	// hosts goes by Host, and domains by WildcardOf.
	hosts, domains map[string][]*routev1.Route
}

// claim gives a route its host, or says why not.
func (c claims) claim(route *routev1.Route) (conflict string) {
	host, domain := Host(route), WildcardOf(route.Spec.Host)

	overlapping := c.hosts[domain]
	if Wildcard(route) {
		overlapping = c.domains[domain]
	}
	for _, older := range overlapping {
		if older.Namespace != route.Namespace {
			return fmt.Sprintf("a route in another project has an older claim within %s; choose another host", domain)
		}
	}

	for _, older := range c.hosts[host] {
		switch {
		case older.Namespace != route.Namespace:
			return fmt.Sprintf("a route in another project has an older claim to %s; choose another host", host)
		case Prefix(older) == Prefix(route):
			return fmt.Sprintf("route %s has an older claim to %s%s", older.Name, host, route.Spec.Path)
		case older.Spec.TLS != nil && route.Spec.TLS != nil && (Passthrough(older) || Passthrough(route)):
			return fmt.Sprintf("route %s has an older claim to %s, and a passthrough route cannot share a host's TLS", older.Name, host)
		}
	}

	c.hosts[host], c.domains[domain] = append(c.hosts[host], route), append(c.domains[domain], route)
	return ""
}
