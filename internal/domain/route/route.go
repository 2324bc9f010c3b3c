// Package route reads from a Route whether it is served, and at which URL. It goes by the
// route's status, so it holds for OpenShift's routers too.
package route

import (
	"cmp"
	"net"
	"net/url"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
)

// Admitted reports whether a router serves the route.
func Admitted(route *routev1.Route) bool {
	_, _, found := condition(route, corev1.ConditionTrue)
	return found
}

// Refusal says why no router serves the route. Both results are empty if one does, or none has decided yet.
func Refusal(route *routev1.Route) (reason, message string) {
	_, refused, found := condition(route, corev1.ConditionFalse)
	if !found || Admitted(route) {
		return "", ""
	}
	return cmp.Or(refused.Reason, "Refused"), cmp.Or(refused.Message, refused.Reason, "the router refused the route")
}

// Host returns the route's host, or "" while it has none.
func Host(route *routev1.Route) string {
	host, _, _ := condition(route, corev1.ConditionTrue)
	return cmp.Or(route.Spec.Host, host)
}

// The ConfigMap that every user may read for the console's URL also has the embedded router's ports, under these keys.
const (
	PublicNamespace, PublicConfigMap = "openshift-config-managed", "console-public"
	HTTPPortKey, HTTPSPortKey        = "routerPort", "routerTLSPort"
)

// Ports are where a client reaches the router. An empty one stands for 80 or 443.
type Ports struct{ HTTP, HTTPS string }

// URL returns the route's address, or "" while it has no host.
func URL(route *routev1.Route, ports Ports) string {
	address := url.URL{Scheme: "http", Host: Host(route), Path: route.Spec.Path}
	if address.Host == "" {
		return ""
	}

	port, usual := ports.HTTP, "80"
	if route.Spec.TLS != nil {
		address.Scheme, port, usual = "https", ports.HTTPS, "443"
	}
	if port != "" && port != usual {
		address.Host = net.JoinHostPort(address.Host, port)
	}
	return address.String()
}

// condition finds a router's verdict on the route's present host.
func condition(route *routev1.Route, status corev1.ConditionStatus) (host string, c routev1.RouteIngressCondition, found bool) {
	for _, ingress := range route.Status.Ingress {
		if route.Spec.Host != "" && ingress.Host != "" && ingress.Host != route.Spec.Host {
			continue
		}
		for _, c := range ingress.Conditions {
			if c.Type == routev1.RouteAdmitted && c.Status == status {
				return ingress.Host, c, true
			}
		}
	}
	return "", c, false
}
