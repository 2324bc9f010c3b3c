package platform

import (
	"cmp"
	"context"
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
)

// readConfig reads live, so an edit holds from the next request on. A missing object leaves obj empty.
func readConfig(ctx context.Context, env *Env, kind *kinds.Kind, obj client.Object) error {
	if err := env.Client.Get(ctx, kind.Key, obj); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("reading %s: %w", kind, err)
	}
	return nil
}

// imageConfig gives the cluster's image policy.
func imageConfig(env *Env) func(context.Context) (configv1.ImageSpec, error) {
	return func(ctx context.Context) (configv1.ImageSpec, error) {
		var config configv1.Image
		err := readConfig(ctx, env, kinds.Image, &config)
		return config.Spec, err
	}
}

// appsDomain gives the domain of generated host names.
func appsDomain(env *Env) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		var config configv1.Ingress
		err := readConfig(ctx, env, kinds.Ingress, &config)
		return cmp.Or(config.Spec.AppsDomain, config.Spec.Domain, env.AppsDomain), err
	}
}
