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

func serveLogin(_ context.Context, env *Env) error {
	logins, err := login.Install(env.API, env.Kube, env.Embedded)
	if err != nil {
		return err
	}
	if env.Embedded {
		env.logins = logins
		env.site.Handle("/oauth/", logins.OAuthHandler("https://"+env.Published(install.ConsolePort)))
		env.Handle("POST "+login.ReviewPath, http.HandlerFunc(logins.ServeReview))
		env.Go("token sweeper", logins.Sweep)
	}
	env.Go("site", env.serveSite)
	return nil
}

func (e *Env) serveSite(ctx context.Context) error {
	server := &http.Server{
		Addr: e.ListenAddress(install.ConsolePort), Handler: &e.site, ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{GetCertificate: e.GetCertificate},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServeTLS("", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
