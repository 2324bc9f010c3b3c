package platform

import (
	"context"
	"fmt"
	"net"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/routes"
	"github.com/slipway-project/slipway/internal/feature/routes/router"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/platform/install"
)

func routesPart() Part {
	return Part{
		Name:      "routes",
		Groups:    []*apiserver.Group{routes.Group},
		Manifests: routes.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			certificate, err := routerCertificate(env)
			if err != nil {
				return err
			}

			r := &router.Router{Certificate: certificate}
			_, r.TLSPort, _ = net.SplitHostPort(env.Published(install.RouterTLSPort))
			reportHealth(env, "ingress", r.Health)
			env.Go("router", func(ctx context.Context) error { return runRouter(ctx, env, r) })
			return routes.Install(env.API, appsDomain(env))
		},
		Controllers: func(_ context.Context, env *Env, mgr manager.Manager) error {
			return routes.AddController(mgr, env.Events.For("router"))
		},
	}
}

func runRouter(ctx context.Context, env *Env, r *router.Router) error {
	var listeners []net.Listener
	for _, name := range []string{install.RouterPort, install.RouterTLSPort} {
		listener, err := net.Listen("tcp", env.ListenAddress(name))
		if err != nil {
			return fmt.Errorf("opening the %s port: %w", name, err)
		}
		defer func() { _ = listener.Close() }()
		listeners = append(listeners, listener)
	}
	return r.Run(ctx, env.Cache, listeners[0], listeners[1])
}
