package platform

import (
	"context"
	"errors"
	"net"

	configv1 "github.com/openshift/api/config/v1"
	routev1 "github.com/openshift/api/route/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-project/slipway/internal/console"
	"github.com/slipway-project/slipway/internal/feature/auth/login"
	"github.com/slipway-project/slipway/internal/platform/install"
)

func consolePart() Part {
	return Part{
		Name:        "console",
		AddToScheme: func(s *runtime.Scheme) error { return errors.Join(configv1.Install(s), routev1.Install(s)) },
		Manifests:   console.Manifests,
		Serve:       serveConsole,
	}
}

func serveConsole(_ context.Context, env *Env) error {
	s := &env.site
	opts := console.Options{Cluster: env.Config, Scheme: env.Scheme, Mapper: env.mapper, TokenName: login.TokenName}
	// Nothing is published from a pod, which leaves the usual ports.
	_, opts.RouterPort, _ = net.SplitHostPort(env.Published(install.RouterPort))
	_, opts.RouterTLSPort, _ = net.SplitHostPort(env.Published(install.RouterTLSPort))
	if env.Embedded {
		opts.Login = func(ctx context.Context, user, password string) (string, error) {
			return s.logins.Login(ctx, "console", user, password)
		}
	}
	handler, err := console.New(opts)
	if err == nil {
		s.Handle("/", handler)
	}
	return err
}
