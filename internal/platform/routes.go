package platform

import (
	"context"
	"errors"
	"fmt"
	"net"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/routes"
	"github.com/slipway-project/slipway/internal/feature/routes/ingress"
	"github.com/slipway-project/slipway/internal/feature/routes/unidle"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/platform/install"
)

// routesPart is the API and its controllers. The router itself is a process of its own.
func routesPart() Part {
	return Part{
		Name:      "routes",
		Groups:    []*apiserver.Group{routes.Group},
		Manifests: routes.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			env.operandHealth["ingress"] = func(ctx context.Context) error { return routerServes(ctx, env) }
			return routes.Install(env.API, env.Client, appsDomain(env))
		},
		Controllers: func(_ context.Context, env *Env, mgr manager.Manager) error {
			recorder := env.Events.For("router")
			return errors.Join(
				routes.AddController(mgr, recorder),
				ingress.AddController(mgr, ingress.Options{Live: env.Client, Events: recorder, Domain: appsDomain(env), ProjectsOnly: env.InPod}),
				unidle.AddController(mgr, env.Client, recorder),
			)
		},
	}
}

// routerServes goes by the router's port, which it opens only once it knows the routes.
func routerServes(ctx context.Context, env *Env) error {
	if env.InPod {
		return install.RouterAvailable(ctx, env.Kube)
	}

	address, known := env.opts.Ports[install.RouterPort]
	if !known {
		return nil // Whoever runs the platform by hand also looks after the router.
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("the router is not serving: %w", err)
	}
	return conn.Close()
}
