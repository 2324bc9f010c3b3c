// Package metadata turns an image's manifest and configuration into an Image object.
package metadata

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	ociv1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/openshift/api/image/docker10"
	imagev1 "github.com/openshift/api/image/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// MaxSize bounds a manifest or a configuration, which are read into memory.
const MaxSize = 4 << 20

// MaxImageSize bounds an image's layers together, as they are stored.
const MaxImageSize int64 = 20 << 30

// maxEntries bounds the manifests in a list, however nested. Each becomes an Image.
const maxEntries = 100

// ErrInvalid is wrapped by the error for content that is not an image.
var ErrInvalid = errors.New("invalid image")

// ErrTooLarge is the error for an image beyond MaxImageSize.
var ErrTooLarge = fmt.Errorf("an image may have at most %d GiB of compressed layers", MaxImageSize>>30)

var errTooMany = fmt.Errorf("%w: it lists more than %d manifests", ErrInvalid, maxEntries)

// Manifest is a manifest or a manifest list, in Docker's second schema or OCI's. A list's entries
// that are not manifests, as in BuildKit's cache, count as its layers.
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
	case m.Config == nil && m.Manifests == nil, m.Config != nil && len(m.Manifests) > 0:
		return nil, fmt.Errorf("%w: its manifest must have either a configuration or a list of manifests", ErrInvalid)
	case m.Config == nil:
		m.MediaType = cmp.Or(m.MediaType, ociv1.MediaTypeImageIndex)
		m.Layers = slices.DeleteFunc(slices.Clone(m.Manifests), isManifest)
		m.Manifests = slices.DeleteFunc(m.Manifests, func(entry ociv1.Descriptor) bool { return !isManifest(entry) })
	default:
		m.MediaType = cmp.Or(m.MediaType, ociv1.MediaTypeImageManifest)
	}

	if len(m.Manifests) > maxEntries {
		return nil, errTooMany
	}
	for _, part := range append(m.Blobs(), m.Manifests...) {
		if err := part.Digest.Validate(); err != nil {
			return nil, fmt.Errorf("%w: digest %q: %w", ErrInvalid, part.Digest, err)
		}
	}
	return m, nil
}

func isManifest(entry ociv1.Descriptor) bool {
	return entry.MediaType == "" || strings.Contains(entry.MediaType, ".manifest.") || strings.Contains(entry.MediaType, ".index.")
}

// CheckSize refuses a manifest whose blobs claim to be larger than an image may be.
func (m *Manifest) CheckSize() error {
	left := MaxImageSize
	for _, blob := range m.Blobs() {
		if blob.Size < 0 {
			return fmt.Errorf("%w: %s has a negative size", ErrInvalid, blob.Digest)
		}
		if blob.Size > left {
			return ErrTooLarge
		}
		left -= blob.Size
	}
	return nil
}

// IsList reports whether m lists other manifests.
func (m *Manifest) IsList() bool { return len(m.Manifests) > 0 }

// Blobs returns the configuration and the layers.
func (m *Manifest) Blobs() []ociv1.Descriptor {
	if m.Config == nil {
		return slices.Clone(m.Layers)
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
	var images []imagev1.Image
	seen := sets.New(m.Digest)
	for queue := []*Manifest{m}; len(queue) > 0; queue = queue[1:] {
		image, err := describeOne(ctx, source, repository, queue[0])
		if err != nil {
			return nil, err
		}
		images = append(images, image)

		for _, entry := range queue[0].Manifests {
			if seen.Has(entry.Digest) {
				continue
			}
			if seen.Len() > maxEntries {
				return nil, errTooMany
			}
			seen.Insert(entry.Digest)

			child, err := source.Manifest(ctx, entry.Digest)
			if err != nil {
				return nil, err
			}
			queue = append(queue, child)
		}
	}
	return images, nil
}

func describeOne(ctx context.Context, source Source, repository string, m *Manifest) (imagev1.Image, error) {
	if err := m.CheckSize(); err != nil {
		return imagev1.Image{}, err
	}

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
	image.DockerImageManifests = m.Entries()

	summary, err := summarize(ctx, source, m)
	if err == nil {
		image.DockerImageMetadata.Raw, err = json.Marshal(summary)
	}
	return image, err
}

func summarize(ctx context.Context, source Source, m *Manifest) (*docker10.DockerImage, error) {
	summary := &docker10.DockerImage{TypeMeta: metav1.TypeMeta{Kind: "DockerImage", APIVersion: "image.openshift.io/1.0"}, ID: m.Digest.String()}
	if m.Config == nil {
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
