package importer

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/library-go/pkg/image/reference"
)

// Policy is what the administrator has said about registries.
type Policy configv1.ImageSpec

// AllowsImport checks the name of an external image against allowedRegistriesForImport.
func (p Policy) AllowsImport(pullSpec string, insecure bool) error {
	if len(p.AllowedRegistriesForImport) == 0 {
		return nil
	}
	registry, _, _ := strings.Cut(fullName(pullSpec), "/")
	host, port := hostAndPort(registry, insecure)
	var names []string
	for _, allowed := range p.AllowedRegistriesForImport {
		allowedHost, allowedPort := hostAndPort(allowed.DomainName, allowed.Insecure)
		if matches(allowedHost, host) && matches(allowedPort, port) {
			return nil
		}
		names = append(names, net.JoinHostPort(allowedHost, allowedPort))
	}
	return fmt.Errorf("registry %q is not allowed for import; this cluster allows %s", net.JoinHostPort(host, port), strings.Join(names, ", "))
}

func hostAndPort(registry string, insecure bool) (host, port string) {
	if host, port, err := net.SplitHostPort(registry); err == nil {
		return host, port
	}
	if insecure {
		return registry, "80"
	}
	return registry, "443"
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(strings.ToLower(pattern), name) // A malformed pattern matches nothing.
	return matched
}

// allowsSource checks a repository against registrySources.
func (p Policy) allowsSource(repository string) error {
	sources := p.RegistrySources
	if inScope(sources.BlockedRegistries, repository) {
		return fmt.Errorf("%s is among this cluster's blocked registries", repository)
	}
	if len(sources.AllowedRegistries) > 0 && !inScope(sources.AllowedRegistries, repository) {
		return fmt.Errorf("%s is not among this cluster's allowed registries (%s)", repository, strings.Join(sources.AllowedRegistries, ", "))
	}
	return nil
}

// inScope reports whether a repository's full name is within any of scopes,
// each a registry, a path in one, or *.DOMAIN.
func inScope(scopes []string, repository string) bool {
	registry, _, _ := strings.Cut(repository, "/")
	host, _ := hostAndPort(registry, false)
	return slices.ContainsFunc(scopes, func(scope string) bool {
		if domain, wild := strings.CutPrefix(scope, "*"); wild && !strings.Contains(domain, "/") {
			return strings.HasSuffix(host, domain) || strings.HasSuffix(registry, domain)
		}
		return strings.HasPrefix(repository+"/", canonicalScope(scope)+"/")
	})
}

// canonicalScope gives one spelling to REGISTRY[/PATH].
func canonicalScope(scope string) string {
	registry, rest, _ := strings.Cut(scope, "/")
	registry = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(registry), ":443"), ".")
	if reference.IsRegistryDockerHub(registry) || registry == "registry-1.docker.io" {
		registry = "docker.io"
	}
	return path.Join(registry, rest)
}

// fullName returns the repository of a valid pull spec, with all that may be left out of it.
func fullName(pullSpec string) string {
	ref, _ := reference.Parse(pullSpec)
	registry := canonicalScope(cmp.Or(ref.Registry, "docker.io"))
	if registry == "docker.io" {
		ref.Namespace = cmp.Or(ref.Namespace, "library")
	}
	return path.Join(registry, ref.Namespace, ref.Name)
}
