package platform

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"github.com/slipway-project/slipway/internal/feature/auth/login"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/platform/install"
)

func loginPart() Part {
	return Part{
		Name:      "login",
		Groups:    []*apiserver.Group{login.UserGroup, login.OAuthGroup},
		Manifests: login.Manifests,
		Serve:     serveLogin,
	}
}

// site is what people reach on the console's port.
type site struct {
	http.ServeMux
	// logins is nil where the cluster has its own authentication. It is set
	// before the port opens.
	logins *login.Service
}

func serveLogin(_ context.Context, env *Env) error {
	logins, err := login.Install(env.API, env.Kube, env.Embedded)
	if err != nil {
		return err
	}
	s := &env.site
	if env.Embedded {
		s.logins = logins
		s.Handle("/oauth/", logins.OAuthHandler("https://"+env.Published(install.ConsolePort)))
		env.Handle("POST "+login.ReviewPath, http.HandlerFunc(logins.ServeReview))
		env.Go("token sweeper", logins.Sweep)
	}
	env.Go("site", func(ctx context.Context) error { return s.serve(ctx, env) })
	return nil
}

func (s *site) serve(ctx context.Context, env *Env) error {
	server := &http.Server{
		Addr: env.ListenAddress(install.ConsolePort), Handler: s, ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{GetCertificate: env.GetCertificate},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServeTLS("", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
