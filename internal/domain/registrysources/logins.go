package registrysources

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"
)

// A Login is one entry of a pull Secret.
type Login struct {
	// Scope is a registry, or a path within one, in the form that InScope takes.
	Scope string
	Auth  authn.AuthConfig
}

// Covers reports whether the login is for a repository, whose name must be canonical.
func (l Login) Covers(repository string) bool { return InScope([]string{l.Scope}, repository) }

// Logins returns the entries of pull Secrets, the most specific first.
func Logins(secrets ...*corev1.Secret) []Login {
	var found []Login
	for _, secret := range secrets {
		found = append(found, loginsOf(secret)...)
	}

	slices.SortStableFunc(found, func(a, b Login) int { return cmp.Compare(len(b.Scope), len(a.Scope)) })
	return found
}

// loginsOf reads a pull Secret of either type. It skips what it cannot
// read, since one bad Secret must not stop everything in its project.
func loginsOf(secret *corev1.Secret) []Login {
	var config struct{ Auths map[string]json.RawMessage }
	if secret.Type == corev1.SecretTypeDockercfg {
		_ = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)
	} else {
		_ = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config)
	}

	var found []Login
	for key, raw := range config.Auths {
		entry := Login{Scope: strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://")}
		entry.Scope = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(entry.Scope, "/"), "/v1"), "/v2")
		if json.Unmarshal(raw, &entry.Auth) == nil {
			found = append(found, entry)
		}
	}
	return found
}
