// Package routes serves route.openshift.io, and reports on each route whether it is admitted.
// Package admit decides that, and package router carries the traffic. Packages ingress and unidle
// make routes for Ingresses, and wake what `oc idle` has stopped.
package routes

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	"github.com/openshift/library-go/pkg/route/defaulting"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/route"
	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// Manifests holds the roles that go with the API, and the router's rights and Service.
//
//go:embed manifests
var Manifests embed.FS

// Group is route.openshift.io/v1.
var Group = &apiserver.Group{
	Version: routev1.GroupVersion,
	Stored:  []apiserver.Stored{{Kind: "Route", Namespaced: true}},
	AddToScheme: func(scheme *runtime.Scheme) error {
		scheme.AddTypeDefaultingFunc(&routev1.Route{}, func(obj any) {
			if r, ok := obj.(*routev1.Route); ok {
				setDefaults(&r.Spec)
			}
		})
		return routev1.Install(scheme)
	},
}

func setDefaults(spec *routev1.RouteSpec) {
	defaulting.SetDefaults_RouteSpec(spec)
	defaulting.SetDefaults_RouteTargetReference(&spec.To)
	for i := range spec.AlternateBackends {
		defaulting.SetDefaults_RouteTargetReference(&spec.AlternateBackends[i])
	}
	if spec.TLS != nil {
		defaulting.SetDefaults_TLSConfig(spec.TLS)
	}
}

// Install adds routes to the server. Hosts are generated under what domain returns at the time.
func Install(server *apiserver.Server, live client.Client, domain func(context.Context) (string, error)) error {
	store, err := apiserver.NewStore(server, Group, apiserver.Resource[*routev1.Route]{
		Name:       "routes",
		Categories: []string{"all"},
		Strategy:   strategy{domain: domain, authorizer: server.Authorizer(), live: live},
		Columns:    columns,
		Fields: func(r *routev1.Route) fields.Set {
			return fields.Set{"spec.host": r.Spec.Host, "spec.path": r.Spec.Path, "spec.to.name": r.Spec.To.Name}
		},
	})
	if err != nil {
		return err
	}
	return server.Install(Group, map[string]rest.Storage{"routes": store, "routes/status": store.Subresource(statusStrategy{})})
}

var columns = []apiserver.Column[*routev1.Route]{
	{Name: "Host/Port", Description: "The route's host, or why it was refused.", Value: func(r *routev1.Route) any {
		refusal, _ := route.Refusal(r)
		return cmp.Or(refusal, r.Spec.Host)
	}},
	{Name: "Path", Description: "The paths that the route serves start with this.", Value: func(r *routev1.Route) any { return r.Spec.Path }},
	{Name: "Services", Description: "The services, and their shares of the requests.", Value: servicesColumn},
	{Name: "Port", Description: "The port of the pods.", Value: func(r *routev1.Route) any {
		if r.Spec.Port == nil {
			return "<all>"
		}
		return r.Spec.Port.TargetPort.String()
	}},
	{Name: "Termination", Description: "Where TLS ends, and what becomes of plain HTTP.", Value: func(r *routev1.Route) any {
		if r.Spec.TLS == nil {
			return ""
		}
		return strings.TrimSuffix(fmt.Sprintf("%s/%s", r.Spec.TLS.Termination, r.Spec.TLS.InsecureEdgeTerminationPolicy), "/")
	}},
	{Name: "Wildcard", Description: "The wildcard policy.", Value: func(r *routev1.Route) any { return string(r.Spec.WildcardPolicy) }},
}

func servicesColumn(r *routev1.Route) any {
	if len(r.Spec.AlternateBackends) == 0 {
		return r.Spec.To.Name
	}
	services, total := admit.Services(r), 0
	for _, s := range services {
		total += s.Weight
	}
	var shares []string
	for _, s := range services {
		shares = append(shares, fmt.Sprintf("%s(%d%%)", s.Name, 100*s.Weight/max(total, 1)))
	}
	return strings.Join(shares, ",")
}
