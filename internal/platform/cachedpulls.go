package platform

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-project/slipway/internal/feature/images/cachedpulls"
)

func cachedPullsPart() Part {
	return Part{
		Name:      "cached-pulls",
		Manifests: cachedpulls.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			env.Handle(cachedpulls.Path, &admission.Webhook{Handler: cachedpulls.Webhook{Nodes: env.Cache}})
			return nil
		},
	}
}
