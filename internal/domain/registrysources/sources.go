// Package registrysources judges repositories by the administrator's lists of registries, for
// imports and for the embedded node's pulls alike.
package registrysources

import (
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
)

// Sources are lists of scopes, each a registry, a path in one, or *.DOMAIN.
type Sources struct {
	Allowed  []string `json:"allowed,omitempty"`
	Blocked  []string `json:"blocked,omitempty"`
	Insecure []string `json:"insecure,omitempty"`
	// BuiltIn are allowed whatever the other lists say.
	BuiltIn []string `json:"builtIn,omitempty"`
}

// Check says why a repository may not be used, if so. Its name must be canonical.
func (s Sources) Check(repository string) error {
	switch {
	case InScope(s.BuiltIn, repository):
	case InScope(s.Blocked, repository):
		return fmt.Errorf("%s is among this cluster's blocked registries", repository)
	case len(s.Allowed) > 0 && !InScope(s.Allowed, repository):
		return fmt.Errorf("%s is not among this cluster's allowed registries (%s)", repository, strings.Join(s.Allowed, ", "))
	}
	return nil
}

// InScope reports whether a repository's canonical name is within any of scopes.
func InScope(scopes []string, repository string) bool {
	registry, _, _ := strings.Cut(repository, "/")
	host, _, _ := net.SplitHostPort(registry)
	return slices.ContainsFunc(scopes, func(scope string) bool {
		scope = Canonical(scope) + "/"
		domain, wild := strings.CutPrefix(scope, "*")
		if !wild {
			return strings.HasPrefix(repository+"/", scope)
		}
		domain, folder, _ := strings.Cut(domain, "/")
		return (strings.HasSuffix(host, domain) || strings.HasSuffix(registry, domain)) && strings.HasPrefix(repository+"/", registry+"/"+folder)
	})
}

// Canonical gives one spelling to REGISTRY[/PATH].
func Canonical(name string) string {
	registry, rest, _ := strings.Cut(name, "/")
	registry = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(registry), ":443"), ".")
	if registry == "index.docker.io" || registry == "registry-1.docker.io" {
		registry = "docker.io"
	}
	return path.Join(registry, rest)
}
