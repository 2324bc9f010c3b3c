package platform

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/serviceca"
)

func serviceCAPart() Part {
	return Part{
		Name:      "service-ca",
		Manifests: serviceca.Manifests,
		Controllers: func(_ context.Context, env *Env, mgr manager.Manager) error {
			return serviceca.AddControllers(mgr, env.Client, env.Namespace, env.Events.For("service-ca"))
		},
	}
}
