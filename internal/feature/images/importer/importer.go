// Package importer reads images from other registries, on behalf of a project:
// with its pull Secrets, under the administrator's policy, through the guarded dialer.
package importer

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/opencontainers/go-digest"
	configv1 "github.com/openshift/api/config/v1"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/domain/registrysources"
	"github.com/slipway-project/slipway/internal/feature/images/metadata"
)

// Importer reaches other registries.
type Importer struct {
	live      client.Reader
	config    func(context.Context) (configv1.ImageSpec, error)
	transport func(project string) *http.Transport
}

// New returns an Importer that asks config for the policy of the moment. Transport returns
// a new one for a project: a pooled connection would skip the check of another's addresses.
func New(live client.Reader, transport func(project string) *http.Transport, config func(context.Context) (configv1.ImageSpec, error)) *Importer {
	return &Importer{live: live, config: config, transport: transport}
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
	policy           func() (Policy, error)
	logins           func() ([]registrysources.Login, error)
	secure, insecure http.RoundTripper
}

// For starts a session for a project.
func (i *Importer) For(ctx context.Context, namespace string) *Session {
	verified, unverified := i.transport(namespace), i.transport(namespace)
	unverified.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	verified.MaxIdleConnsPerHost, unverified.MaxIdleConnsPerHost = Parallel, Parallel

	return &Session{
		policy: sync.OnceValues(func() (Policy, error) { return i.Policy(ctx) }),
		logins: sync.OnceValues(func() ([]registrysources.Login, error) { return logins(ctx, i.live, namespace) }),
		secure: registrysources.TLSOnly{Next: verified, Refusal: errPlainHTTP}, insecure: unverified,
	}
}

// Parallel is how many imports of one session should run at once.
const Parallel = 8

// A Request names an image of another registry, and says how to read it.
type Request struct {
	PullSpec string
	Policy   imagev1.TagImportPolicy
	Platform metadata.Platform
}

// Imported is an image of another registry.
type Imported struct {
	// Images holds the image and then, if it is a manifest list, its entries.
	Images   []imagev1.Image
	Manifest []byte
	// Named is the digest that the registry has under the name: the image's, or that of the list that it was chosen from.
	Named string
}

// Event returns what a tag records for the image.
func (i *Imported) Event() imagev1.TagEvent {
	return imagev1.TagEvent{Image: i.Images[0].Name, DockerImageReference: i.Images[0].DockerImageReference}
}

// Find returns one of the Images by its name, or an empty one.
func (i *Imported) Find(name string) (*imagev1.Image, error) {
	for n := range i.Images {
		if i.Images[n].Name == name {
			return &i.Images[n], nil
		}
	}
	return &imagev1.Image{}, nil
}

// Import describes an image. Its errors are API statuses that a person can read.
func (s *Session) Import(ctx context.Context, request Request) (*Imported, error) {
	imported, err := s.read(ctx, request)
	return imported, Explain(request.PullSpec, err)
}

// Head returns the digest that a registry has under a name. Registries do not count this against their limits.
func (s *Session) Head(ctx context.Context, request Request) (string, error) {
	repository, tagOrDigest, err := s.locate(request)
	if err != nil {
		return "", err
	}

	found, err := try(repository, func(p *remote.Puller) (*v1.Descriptor, error) { return p.Head(ctx, repository.reference(tagOrDigest)) })
	if err != nil {
		return "", err
	}
	return found.Digest.String(), nil
}

func (s *Session) locate(request Request) (repository *Repository, tagOrDigest string, err error) {
	ref, err := reference.Parse(request.PullSpec)
	if err != nil {
		return nil, "", err
	}
	repository, err = s.Open(request.PullSpec, request.Policy.Insecure)
	return repository, cmp.Or(ref.ID, ref.Tag, imagev1.DefaultImageTag), err
}

func (s *Session) read(ctx context.Context, request Request) (*Imported, error) {
	repository, tagOrDigest, err := s.locate(request)
	if err != nil {
		return nil, err
	}
	manifest, err := repository.manifest(ctx, tagOrDigest)
	if err != nil {
		return nil, err
	}
	named := manifest.Digest.String()

	policy, _ := s.policy() // Open has read it.
	whole := cmp.Or(request.Policy.ImportMode, imagev1.ImportModeType(policy.ImageStreamImportMode)) == imagev1.ImportModePreserveOriginal
	for depth := 0; manifest.IsList() && !whole && depth < metadata.MaxNesting; depth++ {
		if manifest, err = repository.Manifest(ctx, digest.Digest(request.Platform.Choose(manifest.Entries()))); err != nil {
			return nil, err
		}
	}

	images, err := metadata.Describe(ctx, repository, imagestream.RepositoryOf(request.PullSpec), manifest)
	return &Imported{Images: images, Manifest: manifest.Raw, Named: named}, err
}
