package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/registrysources"
)

// login is one entry of a pull Secret.
type login struct {
	scope string
	auth  authn.AuthConfig
}

// logins returns the entries of a project's pull Secrets, the most specific first.
func logins(ctx context.Context, live client.Reader, namespace string) ([]login, error) {
	var found []login
	for _, kind := range []corev1.SecretType{corev1.SecretTypeDockerConfigJson, corev1.SecretTypeDockercfg} {
		var secrets corev1.SecretList
		if err := live.List(ctx, &secrets, client.InNamespace(namespace), client.MatchingFields{"type": string(kind)}); err != nil {
			return nil, fmt.Errorf("reading the project's pull secrets: %w", err)
		}
		for i := range secrets.Items {
			found = append(found, loginsOf(&secrets.Items[i])...)
		}
	}
	slices.SortStableFunc(found, func(a, b login) int { return cmp.Compare(len(b.scope), len(a.scope)) })
	return found, nil
}

// loginsOf skips what it cannot read: one bad Secret must not stop every import of its project.
func loginsOf(secret *corev1.Secret) []login {
	if secret.Annotations[imagev1.ExcludeImageSecretAnnotation] == "true" {
		return nil
	}
	var config struct{ Auths map[string]json.RawMessage }
	if secret.Type == corev1.SecretTypeDockercfg {
		_ = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)
	} else {
		_ = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config)
	}
	var found []login
	for key, raw := range config.Auths {
		entry := login{scope: strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://")}
		entry.scope = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(entry.scope, "/"), "/v1"), "/v2")
		if json.Unmarshal(raw, &entry.auth) == nil {
			found = append(found, entry)
		}
	}
	return found
}

// authenticators returns the ways to try for a repository, in order. The last is to give no credentials.
func authenticators(logins []login, repository string) []authn.Authenticator {
	var ways []authn.Authenticator
	for _, l := range logins {
		if registrysources.InScope([]string{l.scope}, repository) {
			ways = append(ways, authn.FromConfig(l.auth))
		}
	}
	return append(ways, authn.Anonymous)
}
