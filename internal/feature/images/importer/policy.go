package importer

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/library-go/pkg/image/reference"

	"github.com/slipway-project/slipway/internal/domain/registrysources"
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

func (p Policy) sources() registrysources.Sources {
	lists := p.RegistrySources
	return registrysources.Sources{Allowed: lists.AllowedRegistries, Blocked: lists.BlockedRegistries, Insecure: lists.InsecureRegistries}
}

// fullName returns the repository of a valid pull spec, with all that may be left out of it.
func fullName(pullSpec string) string {
	ref, _ := reference.Parse(pullSpec)
	registry := registrysources.Canonical(cmp.Or(ref.Registry, "docker.io"))
	if registry == "docker.io" {
		ref.Namespace = cmp.Or(ref.Namespace, "library")
	}
	return path.Join(registry, ref.Namespace, ref.Name)
}
