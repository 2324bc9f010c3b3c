// Package importer reads images from other registries, on behalf of a project:
// with its pull Secrets, under the administrator's policy, through the guarded dialer.
package importer

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"

	ociv1 "github.com/opencontainers/image-spec/specs-go/v1"
	configv1 "github.com/openshift/api/config/v1"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/metadata"
)

// Importer reaches other registries.
type Importer struct {
	live             client.Reader
	config           func(context.Context) (configv1.ImageSpec, error)
	secure, insecure http.RoundTripper
}

// New returns an Importer that connects through transport, and asks config for the policy of the moment.
func New(live client.Reader, transport *http.Transport, config func(context.Context) (configv1.ImageSpec, error)) *Importer {
	unverified := transport.Clone()
	unverified.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	return &Importer{live: live, config: config, secure: tlsOnly{transport}, insecure: unverified}
}

// Policy returns the policy of the moment.
func (i *Importer) Policy(ctx context.Context) (Policy, error) {
	spec, err := i.config(ctx)
	if err != nil {
		return Policy{}, fmt.Errorf("reading the cluster's image policy: %w", err)
	}
	return Policy(spec), nil
}

// Session reads one project's Secrets and the policy once, for any number of imports.
type Session struct {
	importer *Importer
	policy   func() (Policy, error)
	logins   func() ([]login, error)
}

// For starts a session for a project.
func (i *Importer) For(ctx context.Context, namespace string) *Session {
	return &Session{
		importer: i,
		policy:   sync.OnceValues(func() (Policy, error) { return i.Policy(ctx) }),
		logins:   sync.OnceValues(func() ([]login, error) { return logins(ctx, i.live, namespace) }),
	}
}

// Imported is an image of another registry.
type Imported struct {
	// Images holds the image and then, if it is a manifest list, its entries.
	Images   []imagev1.Image
	Manifest []byte
}

// Event returns what a tag records for the image.
func (i *Imported) Event() imagev1.TagEvent {
	return imagev1.TagEvent{Image: i.Images[0].Name, DockerImageReference: i.Images[0].DockerImageReference}
}

// Import describes an image. Its errors are API statuses that a person can read.
func (s *Session) Import(ctx context.Context, pullSpec string, how imagev1.TagImportPolicy) (*Imported, error) {
	imported, err := s.read(ctx, pullSpec, how)
	return imported, Explain(pullSpec, err)
}

func (s *Session) read(ctx context.Context, pullSpec string, how imagev1.TagImportPolicy) (*Imported, error) {
	ref, err := reference.Parse(pullSpec)
	if err != nil {
		return nil, err
	}
	repository, err := s.Open(pullSpec, how.Insecure)
	if err != nil {
		return nil, err
	}
	manifest, err := repository.manifest(ctx, cmp.Or(ref.ID, ref.Tag, imagev1.DefaultImageTag))
	if err != nil {
		return nil, err
	}
	policy, _ := s.policy() // Open has read it.
	mode := cmp.Or(how.ImportMode, imagev1.ImportModeType(policy.ImageStreamImportMode))
	if manifest.IsList() && mode != imagev1.ImportModePreserveOriginal {
		if manifest, err = repository.Manifest(ctx, preferred(manifest.Manifests).Digest); err != nil {
			return nil, err
		}
	}
	images, err := metadata.Describe(ctx, repository, imagestream.RepositoryOf(pullSpec), manifest)
	return &Imported{Images: images, Manifest: manifest.Raw}, err
}

// preferred picks the entry for the platform's own architecture, or else the first.
func preferred(entries []ociv1.Descriptor) ociv1.Descriptor {
	return entries[max(0, slices.IndexFunc(entries, func(d ociv1.Descriptor) bool {
		return d.Platform != nil && d.Platform.OS == "linux" && d.Platform.Architecture == runtime.GOARCH
	}))]
}
