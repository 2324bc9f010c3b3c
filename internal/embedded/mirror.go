package embedded

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// Mirror is a registry that holds another's images.
type Mirror struct {
	// Registry is the host, with any port, as images name it.
	Registry string
	URL      url.URL
}

var registryHost = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?$`)

// ParseMirror reads REGISTRY=URL.
func ParseMirror(setting string) (Mirror, error) {
	registry, address, _ := strings.Cut(setting, "=")
	if !registryHost.MatchString(registry) {
		return Mirror{}, fmt.Errorf("--registry-mirror takes REGISTRY=URL, such as docker.io=https://mirror.example.com; %q is not a registry's host", registry)
	}
	if imagestream.Integrated(registry + "/") {
		return Mirror{}, fmt.Errorf("--registry-mirror: %s is the cluster's own registry", registry)
	}
	if registry == "index.docker.io" || registry == "registry-1.docker.io" {
		registry = "docker.io"
	}

	mirror, err := url.Parse(address)
	if err != nil || mirror.Scheme != "http" && mirror.Scheme != "https" || !registryHost.MatchString(strings.ToLower(mirror.Host)) {
		return Mirror{}, fmt.Errorf("--registry-mirror: the mirror of %s must be an http or https URL, such as https://mirror.example.com", registry)
	}
	if mirror.User != nil || mirror.RawQuery != "" || mirror.Fragment != "" {
		return Mirror{}, fmt.Errorf("--registry-mirror: the mirror of %s may have a host, a port and a path, and nothing else", registry)
	}
	return Mirror{registry, *mirror}, nil
}
