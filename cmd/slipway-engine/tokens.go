//go:build linux

package main

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/server"

	"github.com/slipway-project/slipway/internal/domain/accesstoken"
)

// verdict is an authenticator's answer about one request.
type verdict struct {
	response *authenticator.Response
	known    bool
	err      error
}

type verdictKey struct{}

// retryUncheckedTokens answers 503 where the platform could not be asked about a login's token.
// Kubernetes answers 401, which clients take for the end of their login.
func retryUncheckedTokens(config *server.Config) {
	check, buildChain := config.Authentication.Authenticator, config.BuildHandlerChainFunc

	// The chain's own authentication takes the verdict that was reached in front of it.
	config.Authentication.Authenticator = authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		if v, reached := r.Context().Value(verdictKey{}).(verdict); reached {
			return v.response, v.known, v.err
		}
		return check.AuthenticateRequest(r)
	})

	config.BuildHandlerChainFunc = func(apis http.Handler, c *server.Config) http.Handler {
		chain := buildChain(apis, c)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "+accesstoken.Prefix) {
				chain.ServeHTTP(w, r)
				return
			}

			var v verdict
			v.response, v.known, v.err = check.AuthenticateRequest(r.WithContext(authenticator.WithAudiences(r.Context(), c.Authentication.APIAudiences)))

			if v.err != nil && v.err.Error() != accesstoken.Unknown {
				writeUnavailable(w)
				return
			}
			chain.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), verdictKey{}, v)))
		})
	}
}

func writeUnavailable(w http.ResponseWriter) {
	status := apierrors.NewServiceUnavailable("the token could not be checked, because the platform is busy or starting; try again").ErrStatus
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}

	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(http.StatusServiceUnavailable)
	_ = json.NewEncoder(w).Encode(status)
}
