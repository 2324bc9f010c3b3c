package platform

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/templates"
	"github.com/slipway-project/slipway/internal/feature/templates/instance"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

func templatesPart() Part {
	return Part{
		Name:      "templates",
		Groups:    []*apiserver.Group{templates.Group},
		Manifests: templates.Manifests,
		Serve:     func(_ context.Context, env *Env) error { return templates.Install(env.API) },
		Controllers: func(_ context.Context, env *Env, mgr manager.Manager) error {
			return instance.AddController(mgr, env.Config, env.Namespace, env.Events.For("templateinstance-controller"))
		},
	}
}
