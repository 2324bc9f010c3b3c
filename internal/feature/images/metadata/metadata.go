// Package metadata turns an image's manifest and configuration into an Image object.
package metadata

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/opencontainers/go-digest"
	ociv1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/openshift/api/image/docker10"
	imagev1 "github.com/openshift/api/image/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxSize bounds a manifest or a configuration, which are read into memory.
const MaxSize = 4 << 20

// maxEntries bounds a manifest list, each of whose entries becomes an Image.
const maxEntries = 100

// ErrInvalid is wrapped by the error for content that is not an image.
var ErrInvalid = errors.New("invalid image")

// Manifest is a manifest or a manifest list, in Docker's second schema or OCI's.
type Manifest struct {
	SchemaVersion int                `json:"schemaVersion"`
	MediaType     string             `json:"mediaType"`
	Config        *ociv1.Descriptor  `json:"config"`
	Layers        []ociv1.Descriptor `json:"layers"`
	Manifests     []ociv1.Descriptor `json:"manifests"`

	Digest digest.Digest `json:"-"`
	Raw    []byte        `json:"-"`
}

// Parse reads a manifest. All of the digests in the result are well formed.
func Parse(raw []byte) (*Manifest, error) {
	m := &Manifest{Raw: raw, Digest: digest.FromBytes(raw)}
	if err := json.Unmarshal(raw, m); err != nil {
		return nil, fmt.Errorf("%w: reading its manifest: %w", ErrInvalid, err)
	}
	switch {
	case m.SchemaVersion != 2:
		return nil, fmt.Errorf("%w: its manifest has schema version %d, and only 2 is supported", ErrInvalid, m.SchemaVersion)
	case m.IsList() == (m.Config != nil):
		return nil, fmt.Errorf("%w: its manifest must have either a configuration or a list of manifests", ErrInvalid)
	case len(m.Manifests) > maxEntries:
		return nil, fmt.Errorf("%w: it lists more than %d manifests", ErrInvalid, maxEntries)
	case m.IsList():
		m.MediaType = cmp.Or(m.MediaType, ociv1.MediaTypeImageIndex)
	default:
		m.MediaType = cmp.Or(m.MediaType, ociv1.MediaTypeImageManifest)
	}
	for _, part := range append(m.Blobs(), m.Manifests...) {
		if err := part.Digest.Validate(); err != nil {
			return nil, fmt.Errorf("%w: digest %q: %w", ErrInvalid, part.Digest, err)
		}
	}
	return m, nil
}

// IsList reports whether m lists other manifests.
func (m *Manifest) IsList() bool { return len(m.Manifests) > 0 }

// Blobs returns the configuration and the layers.
func (m *Manifest) Blobs() []ociv1.Descriptor {
	if m.Config == nil {
		return nil
	}
	return append([]ociv1.Descriptor{*m.Config}, m.Layers...)
}

// Source gives the content that a manifest refers to, verified against its digest.
type Source interface {
	Manifest(ctx context.Context, id digest.Digest) (*Manifest, error)
	Config(ctx context.Context, id digest.Digest) ([]byte, error)
}

// Describe returns the Image for m, followed, if it is a list, by those of its entries.
func Describe(ctx context.Context, source Source, repository string, m *Manifest) ([]imagev1.Image, error) {
	image, err := describeOne(ctx, source, repository, m)
	if err != nil {
		return nil, err
	}
	images := []imagev1.Image{image}
	for _, entry := range m.Manifests {
		child, err := source.Manifest(ctx, entry.Digest)
		if err != nil {
			return nil, err
		}
		if child.IsList() {
			return nil, fmt.Errorf("%w: its manifest list holds another list", ErrInvalid)
		}
		if image, err = describeOne(ctx, source, repository, child); err != nil {
			return nil, err
		}
		images = append(images, image)
	}
	return images, nil
}

func describeOne(ctx context.Context, source Source, repository string, m *Manifest) (imagev1.Image, error) {
	image := imagev1.Image{
		ObjectMeta: metav1.ObjectMeta{Name: m.Digest.String(), Annotations: map[string]string{
			imagev1.DockerImageLayersOrderAnnotation: imagev1.DockerImageLayersOrderAscending,
		}},
		DockerImageReference:         repository + "@" + m.Digest.String(),
		DockerImageManifestMediaType: m.MediaType,
		DockerImageMetadataVersion:   "1.0",
	}
	for _, layer := range m.Layers {
		image.DockerImageLayers = append(image.DockerImageLayers, imagev1.ImageLayer{Name: layer.Digest.String(), LayerSize: layer.Size, MediaType: layer.MediaType})
	}
	for _, entry := range m.Manifests {
		platform := cmp.Or(entry.Platform, &ociv1.Platform{})
		image.DockerImageManifests = append(image.DockerImageManifests, imagev1.ImageManifest{
			Digest: entry.Digest.String(), MediaType: entry.MediaType, ManifestSize: entry.Size,
			Architecture: platform.Architecture, OS: platform.OS, Variant: platform.Variant,
		})
	}
	summary, err := summarize(ctx, source, m)
	if err == nil {
		image.DockerImageMetadata.Raw, err = json.Marshal(summary)
	}
	return image, err
}

func summarize(ctx context.Context, source Source, m *Manifest) (*docker10.DockerImage, error) {
	summary := &docker10.DockerImage{TypeMeta: metav1.TypeMeta{Kind: "DockerImage", APIVersion: "image.openshift.io/1.0"}, ID: m.Digest.String()}
	if m.IsList() {
		return summary, nil
	}
	summary.ID = m.Config.Digest.String()
	for _, blob := range m.Blobs() {
		summary.Size += blob.Size
	}
	if t := m.Config.MediaType; t != ociv1.MediaTypeImageConfig && t != "application/vnd.docker.container.image.v1+json" {
		return summary, nil // An artifact, such as a chart or a signature.
	}
	raw, err := source.Config(ctx, m.Config.Digest)
	if err != nil {
		return nil, err
	}
	var config struct {
		Created      time.Time
		Author       string
		Architecture string
		Config       docker10.DockerConfig
	}
	if err := json.Unmarshal(raw, &config); err != nil {
		return nil, fmt.Errorf("%w: reading its configuration: %w", ErrInvalid, err)
	}
	summary.Created, summary.Author = metav1.NewTime(config.Created), config.Author
	summary.Architecture, summary.Config = config.Architecture, &config.Config
	return summary, nil
}
