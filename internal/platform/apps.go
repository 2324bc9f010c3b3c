package platform

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/apps"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

func appsPart() Part {
	return Part{
		Name:      "apps",
		Groups:    []*apiserver.Group{apps.Group},
		Manifests: apps.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			return apps.Install(env.API, env.Config, env.Client)
		},
		Controllers: func(ctx context.Context, env *Env, mgr manager.Manager) error {
			return apps.AddController(ctx, mgr, env.Events.For("deploymentconfig-controller"))
		},
	}
}
