package platform

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/catalog"
	"github.com/slipway-project/slipway/internal/feature/catalog/admission"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
)

func catalogPart() Part {
	return Part{
		Name:      "catalog",
		Manifests: catalog.Manifests,
		Stoppable: true,
		Serve: func(_ context.Context, env *Env) error {
			env.Handle(admission.Path, admission.New(env.Client, env.Cache))
			return nil
		},
		Controllers: func(ctx context.Context, env *Env, mgr manager.Manager) error {
			return catalog.Setup(ctx, mgr, catalog.Options{
				Namespace: env.Namespace, Guard: tenantDialer(env), Events: env.Events.For("service-catalog"), Timing: status.DefaultTiming,
			})
		},
	}
}
