package platform

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/apiserver"
	"github.com/slipway-project/slipway/internal/apps"
)

func init() {
	register(Part{
		Name:      "apps",
		Groups:    []*apiserver.Group{apps.Group},
		Manifests: apps.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			return apps.Install(env.API, env.Config)
		},
		Controllers: func(ctx context.Context, env *Env, mgr manager.Manager) error {
			return apps.AddController(ctx, mgr, env.Events.For("deploymentconfig-controller"))
		},
	})
}
