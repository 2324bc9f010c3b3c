package platform_test

import (
	"context"
	"fmt"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	userv1 "github.com/openshift/api/user/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	restclient "k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
	"github.com/slipway-project/slipway/internal/kube/scheme"
	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/test/testcluster"
)

// Two real types stand for any stored kind, under rules of the tests' own.
var (
	routeGroup = &apiserver.Group{Version: routev1.GroupVersion, AddToScheme: routev1.Install, Stored: []apiserver.Stored{{Kind: "Route", Namespaced: true}}}
	userGroup  = &apiserver.Group{Version: userv1.GroupVersion, AddToScheme: userv1.Install, Stored: []apiserver.Stored{{Kind: "User"}}}
)

var storagePart = platform.Part{
	Name:   "storage",
	Groups: []*apiserver.Group{routeGroup, userGroup},
	Serve: func(_ context.Context, env *platform.Env) error {
		routes, err := apiserver.NewStore(env.API, routeGroup, apiserver.Resource[*routev1.Route]{
			Name: "routes", ShortNames: []string{"rt"}, Categories: []string{"all"}, Strategy: specRules{},
			Columns: []apiserver.Column[*routev1.Route]{{Name: "Host", Value: func(r *routev1.Route) any { return r.Spec.Host }}},
			Fields:  func(r *routev1.Route) fields.Set { return fields.Set{"spec.host": r.Spec.Host} },
		})
		if err != nil {
			return err
		}
		if err := env.API.Install(routeGroup, map[string]rest.Storage{"routes": routes, "routes/status": routes.Subresource(statusRules{})}); err != nil {
			return err
		}
		users, err := apiserver.NewStore(env.API, userGroup, apiserver.Resource[*userv1.User]{Name: "users"})
		if err != nil {
			return err
		}
		return env.API.Install(userGroup, map[string]rest.Storage{"users": users})
	},
}

type specRules struct {
	apiserver.DefaultStrategy[*routev1.Route]
}

func (specRules) ResetFields() []string                                     { return []string{"status"} }
func (specRules) PrepareForUpdate(_ context.Context, r, old *routev1.Route) { r.Status = old.Status }

func (specRules) Validate(_ context.Context, r *routev1.Route) field.ErrorList {
	if r.Spec.Host == "" {
		return field.ErrorList{field.Required(field.NewPath("spec", "host"), "")}
	}
	return nil
}

type statusRules struct {
	apiserver.DefaultStrategy[*routev1.Route]
}

func (statusRules) PrepareForUpdate(_ context.Context, r, old *routev1.Route) { r.Spec = old.Spec }

func route(namespace, name string) *routev1.Route {
	return &routev1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: routev1.RouteSpec{Host: name + ".test"}}
}

func create[T client.Object](t *testing.T, obj T) T {
	t.Helper()
	must(t, cluster(t).Client.Create(t.Context(), obj))
	return obj
}

func refresh(t *testing.T, obj client.Object) error {
	t.Helper()
	return cluster(t).Client.Get(t.Context(), client.ObjectKeyFromObject(obj), obj)
}

func awaitGone(t *testing.T, obj client.Object) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if err := refresh(t, obj); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%T %s is not gone: %w", obj, obj.GetName(), err)
		}
		return nil
	})
}

func recordOf(r *routev1.Route) *unstructured.Unstructured {
	rec := &unstructured.Unstructured{}
	rec.SetGroupVersionKind(schema.GroupVersionKind{Group: records.Group, Version: records.Version, Kind: "RouteRecord"})
	rec.SetNamespace(r.Namespace)
	rec.SetName(r.Name)
	return rec
}

func clientAs(t *testing.T, user string) client.Client {
	t.Helper()
	config := restclient.CopyConfig(cluster(t).Config)
	config.Impersonate.UserName = user
	c, err := client.New(config, client.Options{Scheme: scheme.All()})
	must(t, err)
	return c
}
