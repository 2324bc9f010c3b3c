package apiserver

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/authorization/path"
	"k8s.io/apiserver/pkg/authorization/union"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/kubernetes"
)

// A request that comes through kube-apiserver has just been authorized there,
// so remembering a yes lets nothing new in. A no is never remembered.
const rememberAllowed = 10 * time.Second

// applyAuth leaves it to the cluster to say who is asking, and what they may do.
func applyAuth(config *server.Config, kube kubernetes.Interface, kubeconfig string) error {
	authn := options.NewDelegatingAuthenticationOptions()
	authn.RemoteKubeConfigFile = kubeconfig
	if err := authn.ApplyTo(&config.Authentication, config.SecureServing, nil); err != nil {
		return fmt.Errorf("delegating authentication: %w", err)
	}
	probes, err := path.NewAuthorizer([]string{"/healthz", "/livez", "/readyz", "/readyz/*"})
	if err != nil {
		return err
	}
	cluster, err := clusterAuthorizer(kube, rememberAllowed)
	if err != nil {
		return err
	}
	config.Authorization.Authorizer, err = union.New(
		union.NamedAuthorizer{AuthorizerName: "probes", Authorizer: probes},
		union.NamedAuthorizer{AuthorizerName: "cluster", Authorizer: cluster},
	)
	return err
}

func clusterAuthorizer(kube kubernetes.Interface, remember time.Duration) (authorizer.Authorizer, error) {
	return authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: kube.AuthorizationV1(),
		AllowCacheTTL:             remember,
		WebhookRetryBackoff:       options.DefaultAuthWebhookRetryBackoff(),
	}.New()
}

// Caller returns who made a request.
func Caller(ctx context.Context) user.Info {
	if who, found := request.UserFrom(ctx); found {
		return who
	}
	return &user.DefaultInfo{Name: user.Anonymous}
}
