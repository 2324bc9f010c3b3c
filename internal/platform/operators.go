package platform

import (
	"context"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/slipway-project/slipway/internal/operators/admission"
	"github.com/slipway-project/slipway/internal/operators/kinds"
)

func init() {
	register(Part{
		Name:        "operators",
		AddToScheme: configv1.Install,
		Manifests:   kinds.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			env.Handle(admission.Path, admission.New(env.Embedded))
			return nil
		},
	})
}
