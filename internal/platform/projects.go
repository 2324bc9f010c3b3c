package platform

import (
	"context"

	"github.com/slipway-project/slipway/internal/feature/projects"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

func projectsPart() Part {
	return Part{
		Name:      "projects",
		Groups:    []*apiserver.Group{projects.Group},
		Manifests: projects.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			return projects.Install(env.API, env.Kube, &env.projectHooks)
		},
	}
}
