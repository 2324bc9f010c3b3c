package platform

import (
	"context"

	"github.com/slipway-project/slipway/internal/apiserver"
	"github.com/slipway-project/slipway/internal/projects"
)

func init() {
	register(Part{
		Name:      "projects",
		Groups:    []*apiserver.Group{projects.Group},
		Manifests: projects.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			return projects.Install(env.API, env.Kube, projectHooks(env))
		},
	})
}

// projectHooks lets any part's Serve add to new projects.
func projectHooks(env *Env) *projects.Hooks { return Shared[projects.Hooks](env, "projects") }
