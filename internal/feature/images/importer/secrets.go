package importer

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/registrysources"
)

// logins returns the entries of a project's pull Secrets, the most specific first.
func logins(ctx context.Context, live client.Reader, namespace string) ([]registrysources.Login, error) {
	var found []*corev1.Secret
	for _, kind := range []corev1.SecretType{corev1.SecretTypeDockerConfigJson, corev1.SecretTypeDockercfg} {
		var secrets corev1.SecretList
		if err := live.List(ctx, &secrets, client.InNamespace(namespace), client.MatchingFields{"type": string(kind)}); err != nil {
			return nil, fmt.Errorf("reading the project's pull secrets: %w", err)
		}
		for i := range secrets.Items {
			if secret := &secrets.Items[i]; secret.Annotations[imagev1.ExcludeImageSecretAnnotation] != "true" {
				found = append(found, secret)
			}
		}
	}
	return registrysources.Logins(found...), nil
}

// authenticators returns the credentials to try for a repository, in order. The last is to give no credentials.
func authenticators(logins []registrysources.Login, repository string) []authn.Authenticator {
	var auths []authn.Authenticator
	for _, l := range logins {
		if l.Covers(repository) {
			auths = append(auths, authn.FromConfig(l.Auth))
		}
	}
	return append(auths, authn.Anonymous)
}
