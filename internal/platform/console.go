package platform

import (
	"context"
	"net"

	configv1 "github.com/openshift/api/config/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console"
	"github.com/slipway-project/slipway/internal/feature/auth/login"
	"github.com/slipway-project/slipway/internal/platform/install"
)

func consolePart() Part {
	return Part{
		Name:      "console",
		Manifests: console.Manifests,
		Serve:     serveConsole,
	}
}

func serveConsole(_ context.Context, env *Env) error {
	opts := console.Options{Cluster: env.Config, Scheme: env.Scheme, Mapper: env.mapper, TokenName: login.TokenName}
	// Nothing is published from a pod, which leaves the usual ports.
	_, opts.Router.HTTP, _ = net.SplitHostPort(env.Published(install.RouterPort))
	_, opts.Router.HTTPS, _ = net.SplitHostPort(env.Published(install.RouterTLSPort))
	opts.APIURL = func(ctx context.Context) string {
		var cluster configv1.Infrastructure
		_ = env.Client.Get(ctx, client.ObjectKey{Name: "cluster"}, &cluster) // Without it, the console shows a placeholder.
		return cluster.Status.APIServerURL
	}
	if env.Embedded {
		opts.Login = func(ctx context.Context, user, password string) (string, error) {
			return env.logins.Login(ctx, "console", user, password)
		}
	}
	handler, err := console.New(opts)
	if err == nil {
		env.site.Handle("/", handler)
	}
	return err
}
