package platform

import (
	"context"

	"github.com/slipway-project/slipway/internal/apiserver"
	"github.com/slipway-project/slipway/internal/auth/authorization"
)

func init() {
	register(Part{
		Name:      "authorization",
		Groups:    []*apiserver.Group{authorization.Group},
		Manifests: authorization.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			return authorization.Install(env.API, env.Config, env.Client)
		},
	})
}
