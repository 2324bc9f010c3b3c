package platform

import (
	"context"

	"github.com/slipway-project/slipway/internal/feature/auth/authorization"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

func authorizationPart() Part {
	return Part{
		Name:      "authorization",
		Groups:    []*apiserver.Group{authorization.Group},
		Manifests: authorization.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			return authorization.Install(env.API, env.Config, env.Client)
		},
	}
}
