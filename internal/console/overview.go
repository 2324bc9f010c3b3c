package console

import (
	"cmp"
	"net"
	"slices"

	projectv1 "github.com/openshift/api/project/v1"
	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// A drawing is an app with what leads to it and what it uses.
type drawing struct {
	*app
	Routes   []routeView
	Pods     []podView
	Services []instanceView
}

type routeView struct {
	// URL is empty if the router refuses the route, and Problem then says why.
	Host, URL, Problem string
}

func (v *visit) overview() error {
	var data struct {
		Project   projectv1.Project
		Apps      []drawing
		Instances []instanceView
	}
	if err := v.client.Get(v.r.Context(), client.ObjectKey{Name: v.project}, &data.Project); err != nil {
		return err
	}
	apps, err := v.apps()
	if err != nil {
		return err
	}
	var (
		pods      corev1.PodList
		services  corev1.ServiceList
		routes    routev1.RouteList
		instances sc.ServiceInstanceList
		bindings  sc.ServiceBindingList
		offers    []*service
	)
	if err := v.list(&pods, &services, &routes, &instances, &bindings); err != nil {
		return err
	}
	if len(instances.Items) > 0 {
		if offers, err = v.services(); err != nil {
			return err
		}
	}
	for i := range instances.Items {
		s, _ := offerOf(&instances.Items[i], offers)
		data.Instances = append(data.Instances, viewOf(&instances.Items[i], s))
	}
	for _, a := range apps {
		d := drawing{app: a, Pods: a.podsAmong(pods.Items), Routes: v.routesTo(a, routes.Items, services.Items)}
		for _, instance := range data.Instances {
			if slices.ContainsFunc(bindings.Items, func(b sc.ServiceBinding) bool {
				return b.Spec.InstanceRef.Name == instance.Name && a.uses(secretOf(&b))
			}) {
				d.Services = append(d.Services, instance)
			}
		}
		data.Apps = append(data.Apps, d)
	}
	// The apps that people visit come first.
	slices.SortStableFunc(data.Apps, func(a, b drawing) int { return cmp.Compare(min(len(b.Routes), 1), min(len(a.Routes), 1)) })
	return v.show("overview", v.project, data)
}

func (v *visit) routesTo(a *app, routes []routev1.Route, services []corev1.Service) []routeView {
	serving := map[string]bool{}
	for _, s := range services {
		serving[s.Name] = len(s.Spec.Selector) > 0 && labels.SelectorFromSet(s.Spec.Selector).Matches(a.podLabels)
	}
	var views []routeView
	for _, route := range routes {
		backends := append([]routev1.RouteTargetReference{route.Spec.To}, route.Spec.AlternateBackends...)
		if slices.ContainsFunc(backends, func(b routev1.RouteTargetReference) bool { return serving[b.Name] }) {
			views = append(views, v.viewOfRoute(&route))
		}
	}
	return views
}

func (v *visit) viewOfRoute(route *routev1.Route) routeView {
	host := route.Spec.Host
	for _, ingress := range route.Status.Ingress {
		host = cmp.Or(host, ingress.Host)
		for _, c := range ingress.Conditions {
			if c.Type == routev1.RouteAdmitted && c.Status == corev1.ConditionFalse {
				return routeView{Host: host + route.Spec.Path, Problem: cmp.Or(c.Message, c.Reason)}
			}
		}
	}
	scheme, address, port := "http://", host, v.RouterPort
	if route.Spec.TLS != nil {
		scheme, port = "https://", v.RouterTLSPort
	}
	if port != "" {
		address = net.JoinHostPort(host, port)
	}
	return routeView{Host: cmp.Or(host, route.Name) + route.Spec.Path, URL: webLink(scheme + address + route.Spec.Path)}
}
