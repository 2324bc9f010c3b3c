package login

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	oauthv1 "github.com/openshift/api/oauth/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

const (
	// ReviewPath is where the platform serves ServeReview.
	ReviewPath = "/webhooks/tokens"
	fullScope  = "user:full"
	// oauthGroup holds everyone who logged in with a password.
	oauthGroup = "system:authenticated:oauth"
)

type accessToken = *oauthv1.OAuthAccessToken

var tokenResource = apiserver.Resource[accessToken]{
	Name:     "oauthaccesstokens",
	Strategy: tokenStrategy{},
	Fields:   func(t accessToken) fields.Set { return fields.Set{"userName": t.UserName, "clientName": t.ClientName} },
	Columns: []apiserver.Column[accessToken]{
		{Name: "User Name", Value: func(t accessToken) any { return t.UserName }},
		{Name: "Client Name", Value: func(t accessToken) any { return t.ClientName }},
		{Name: "Expires", Value: func(t accessToken) any { return expiry(t).UTC().Format(time.RFC3339) }},
	},
}

type tokenStrategy struct {
	apiserver.DefaultStrategy[accessToken]
}

func (tokenStrategy) Validate(_ context.Context, t accessToken) field.ErrorList {
	switch {
	case t.Annotations[passwordAnnotation] == "":
		return field.ErrorList{field.Forbidden(field.NewPath("metadata"), "tokens are made by logging in")}
	case !slices.Equal(t.Scopes, []string{fullScope}):
		return field.ErrorList{field.NotSupported(field.NewPath("scopes"), t.Scopes, []string{fullScope})}
	case t.InactivityTimeoutSeconds != 0:
		return field.ErrorList{field.Forbidden(field.NewPath("inactivityTimeoutSeconds"), "tokens end by expiresIn alone")}
	}
	return nil
}

func (s tokenStrategy) ValidateUpdate(ctx context.Context, t, _ accessToken) field.ErrorList {
	return s.Validate(ctx, t)
}

// ServeReview is kube-apiserver's token webhook. It reads the platform's own
// storage, and never asks kube-apiserver about a token in turn.
func (s *Service) ServeReview(w http.ResponseWriter, r *http.Request) {
	var review authenticationv1.TokenReview
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&review); err != nil {
		http.Error(w, "this takes a TokenReview", http.StatusBadRequest)
		return
	}

	status, err := s.review(r.Context(), review.Spec.Token)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	writeJSON(w, http.StatusOK, authenticationv1.TokenReview{TypeMeta: review.TypeMeta, Status: status})
}

func (s *Service) review(ctx context.Context, token string) (status authenticationv1.TokenReviewStatus, _ error) {
	name, err := s.userOf(ctx, token)
	if err != nil || name == "" {
		return status, err
	}

	groupsOf, err := s.membership(ctx)
	if err != nil {
		return status, err
	}
	return authenticationv1.TokenReviewStatus{Authenticated: true, User: authenticationv1.UserInfo{Username: name, Groups: groupsOf(name)}}, nil
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// Sweep deletes the tokens that no longer work, now and every hour, until ctx ends.
func (s *Service) Sweep(ctx context.Context) error {
	wait.UntilWithContext(clusterWide(ctx), func(ctx context.Context) {
		if err := s.sweep(ctx); err != nil {
			klog.ErrorS(err, "Deleting dead tokens")
		}
	}, time.Hour)
	return nil
}

func (s *Service) sweep(ctx context.Context) error {
	// Accounts are read second, so none is older than a token that is judged by it.
	list, err := s.tokens.List(ctx, &internalversion.ListOptions{})
	if err != nil {
		return err
	}
	accounts, err := s.accounts.Read(ctx)
	if err != nil {
		return err
	}
	for _, token := range list.(*oauthv1.OAuthAccessTokenList).Items {
		if !live(&token, accounts, time.Now()) {
			if _, _, err := s.tokens.Delete(ctx, token.Name, rest.ValidateAllObjectFunc, &metav1.DeleteOptions{}); err != nil {
				return err
			}
		}
	}
	return nil
}
