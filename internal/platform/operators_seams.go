package platform

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/kube/loglevel"
)

// operated is what the parts and their operators tell each other.
type operated struct {
	health             map[string]func(context.Context) error
	internalRegistry   string
	externalRegistries []string
	// removed holds, by part, whether its managementState is Removed.
	removed sync.Map
}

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

// reportHealth gives a part's operator its health check. Call it from Serve.
func reportHealth(env *Env, part string, check func(context.Context) error) {
	parts := &env.operands
	if parts.health == nil {
		parts.health = map[string]func(context.Context) error{}
	}
	parts.health[part] = check
}

// publishRegistry names the built-in registry in the status of the image configuration. Call it from Serve.
func publishRegistry(env *Env, internal string, external ...string) {
	parts := &env.operands
	parts.internalRegistry, parts.externalRegistries = internal, external
}

// whileManaged answers in a handler's place while its part is Removed.
func whileManaged(env *Env, part string, handler http.Handler) http.Handler {
	parts := &env.operands
	return loglevel.Served(env.logger(part), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if removed, _ := parts.removed.Load(part); removed == true {
			http.Error(w, part+" is turned off: its managementState is Removed", http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, r)
	}))
}
