// Package inputs follows what admitting a route depends on besides the routes: the IngressController,
// and the Secrets that routes take their certificates from. The router and the status controller both use it.
package inputs

import (
	"context"
	"fmt"

	operatorv1 "github.com/openshift/api/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/internal/kube/reflector"
)

// ControllerKey names the IngressController.
var ControllerKey = types.NamespacedName{Namespace: "openshift-ingress-operator", Name: "default"}

// Inputs implements admit.Inputs. It is for one goroutine.
type Inputs struct {
	controllers *reflector.Cache[*unstructured.Unstructured]

	followSecret func(types.NamespacedName) *secret
	secrets      map[types.NamespacedName]*secret
}

// Follow watches until ctx ends, and calls changed after each change.
func Follow(ctx context.Context, config *rest.Config, changed func()) (*Inputs, error) {
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	// The API server adds a service account's groups itself. Naming them would take the right to impersonate groups.
	asRouter, err := authz.Impersonate(config, &user.DefaultInfo{Name: RouterAccount.GetName()})
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(asRouter)
	if err != nil {
		return nil, fmt.Errorf("making a client for certificates: %w", err)
	}

	controllers := objects.Resource(operatorv1.GroupVersion.WithResource("ingresscontrollers")).Namespace(ControllerKey.Namespace)
	return &Inputs{
		controllers:  Specs(ctx, controllers, changed),
		followSecret: func(key types.NamespacedName) *secret { return followSecret(ctx, core, key, changed) },
		secrets:      map[types.NamespacedName]*secret{},
	}, nil
}

// Specs follows the specs of one kind of configuration.
func Specs(ctx context.Context, resource dynamic.ResourceInterface, changed func()) *reflector.Cache[*unstructured.Unstructured] {
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return resource.List(ctx, opts)
		},
		WatchFuncWithContext: resource.Watch,
	}
	trim := func(obj *unstructured.Unstructured) *unstructured.Unstructured {
		kept := &unstructured.Unstructured{Object: map[string]any{"spec": obj.Object["spec"]}}
		kept.SetNamespace(obj.GetNamespace())
		kept.SetName(obj.GetName())
		return kept
	}
	return reflector.Start(ctx, source, &unstructured.Unstructured{}, trim, func(string) { changed() })
}

// Synced reports whether the IngressController has been read.
func (in *Inputs) Synced() bool { return in.controllers.Synced() }

// WildcardsAllowed reports whether the administrator allows wildcard routes.
func (in *Inputs) WildcardsAllowed() bool {
	controller, found := in.controllers.Get(ControllerKey)
	return found && AllowsWildcards(controller)
}

// AllowsWildcards reads the policy from an IngressController.
func AllowsWildcards(controller *unstructured.Unstructured) bool {
	policy, _, _ := unstructured.NestedString(controller.Object, "spec", "routeAdmission", "wildcardPolicy")
	return policy == string(operatorv1.WildcardPolicyAllowed)
}

// Verbose reports whether the IngressController's logLevel is Debug or more.
func (in *Inputs) Verbose() bool {
	controller, found := in.controllers.Get(ControllerKey)
	if !found {
		return false
	}

	level, _, _ := unstructured.NestedString(controller.Object, "spec", "logLevel")
	return level != "" && level != string(operatorv1.Normal)
}
