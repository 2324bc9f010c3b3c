package builds

import (
	"context"
	"net/url"
	"regexp"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// uriPattern is SCHEME://HOST/PATH. The scheme and the host may be *, the host may start with *., and the path may have * anywhere.
var uriPattern = regexp.MustCompile(`^(\*|git|https?|ssh)://(\*|(?:\*\.)?[^@/*]+)(/.*)$`)

// matchingSecret returns the Secret that has the longest pattern that matches a repository's address, or nil.
func matchingSecret(ctx context.Context, live client.Reader, namespace, uri string) (*corev1.LocalObjectReference, error) {
	secrets := &metav1.PartialObjectMetadataList{}
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := live.List(ctx, secrets, client.InNamespace(namespace)); err != nil {
		return nil, err
	}

	var best *corev1.LocalObjectReference
	longest := 0
	for _, secret := range secrets.Items {
		for key, pattern := range secret.Annotations {
			if strings.HasPrefix(key, buildv1.BuildSourceSecretMatchURIAnnotationPrefix) && len(pattern) > longest && matchesURI(pattern, uri) {
				best, longest = &corev1.LocalObjectReference{Name: secret.Name}, len(pattern)
			}
		}
	}
	return best, nil
}

func matchesURI(pattern, uri string) bool {
	if !strings.Contains(uri, "://") { // The short form, USER@HOST:PATH.
		host, path, _ := strings.Cut(uri, ":")
		uri = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	address, err := url.Parse(uri)
	parts := uriPattern.FindStringSubmatch(strings.TrimSpace(pattern))
	if err != nil || parts == nil {
		return false
	}

	// Each part is matched by itself, so that a host cannot be passed off in a path.
	return glob(parts[1], address.Scheme) && glob(parts[2], address.Host) && glob(parts[3], address.Path)
}

func glob(pattern, text string) bool {
	matches, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", text)
	return matches
}
