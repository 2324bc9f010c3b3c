package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/distribution/distribution/v3"
	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"
	ociv1 "github.com/opencontainers/image-spec/specs-go/v1"
	imagev1 "github.com/openshift/api/image/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/importer"
	"github.com/slipway-project/slipway/internal/feature/images/metadata"
)

type manifests struct {
	distribution.ManifestService

	repo *repo
}

// Get serves what was pushed to the repository, and what its stream has a title to.
// Knowing a digest is never enough.
func (m manifests) Get(ctx context.Context, id digest.Digest, _ ...distribution.ManifestServiceOption) (distribution.Manifest, error) {
	r := m.repo
	if r.disk.has(r.folder, manifestLinks, id) {
		return m.ManifestService.Get(ctx, id)
	}
	stream, err := r.stream(ctx)
	if err != nil {
		return nil, err
	}
	event, source := imagestream.Find(stream, id.String()), r.remoteOf(id)
	switch {
	case event != nil && imagestream.Stored(*event): // It was tagged from another stream.
		link := func(kind string, part digest.Digest) error { return r.disk.link(r.folder, kind, part) }
		if err := r.disk.locked(false, func() error { return r.disk.walk(ctx, id, link) }); err != nil {
			return nil, err
		}
		return m.ManifestService.Get(ctx, id)
	case event != nil:
		source = imagestream.RepositoryOf(event.DockerImageReference)
	case source == "":
		return nil, distribution.ErrManifestUnknownRevision{Name: r.key.String(), Revision: id}
	}
	found, err := r.mirrorManifest(ctx, stream, source, id)
	if err != nil {
		return nil, errcode.ErrorCodeUnavailable.WithMessage(importer.Explain(source, err).Error())
	}
	manifest, _, err := distribution.UnmarshalManifest(found.MediaType, found.Raw)
	return manifest, err
}

// remoteOf returns the repository from which a part of an imported image can be mirrored, or "".
func (r *repo) remoteOf(id digest.Digest) string {
	source, _ := os.ReadFile(r.disk.entry(r.folder, remoteNotes, id))
	return string(source)
}

// mirrorManifest keeps an imported manifest as a plain blob, so that no pushed
// list can vouch for it, and notes where its parts are.
func (r *repo) mirrorManifest(ctx context.Context, stream *imagev1.ImageStream, source string, id digest.Digest) (*metadata.Manifest, error) {
	if !r.disk.has(r.folder, layerLinks, id) {
		remote, err := r.Importer.For(ctx, r.key.Namespace).Open(source, imagestream.Insecure(stream, source))
		if err != nil {
			return nil, err
		}
		m, err := remote.Manifest(ctx, id)
		if err != nil {
			return nil, err
		}
		if err := r.keep(id, content(string(m.Raw))); err != nil {
			return nil, err
		}
	}
	m, err := r.disk.Manifest(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, part := range append(m.Blobs(), m.Manifests...) {
		err = errors.Join(err, r.disk.write(r.disk.entry(r.folder, remoteNotes, part.Digest), content(source)))
	}
	return m, err
}

func content(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

// keep stores a blob whose digest fill verifies.
func (r *repo) keep(id digest.Digest, fill func(io.Writer) error) error {
	if err := r.disk.write(r.disk.blob(id), fill); err != nil {
		return err
	}
	return r.disk.link(r.folder, layerLinks, id)
}

func (r *repo) mirrorBlob(ctx context.Context, source string, id digest.Digest) error {
	stream, err := r.stream(ctx)
	if err != nil {
		return err
	}
	remote, err := r.Importer.For(ctx, r.key.Namespace).Open(source, imagestream.Insecure(stream, source))
	if err != nil {
		return err
	}
	blob, err := remote.Blob(ctx, id)
	if err != nil {
		return err
	}
	defer func() { _ = blob.Close() }()
	return r.keep(id, func(w io.Writer) error {
		verifier := id.Verifier()
		if _, err := io.Copy(io.MultiWriter(w, verifier), blob); err != nil || verifier.Verified() {
			return err
		}
		return distribution.ErrBlobInvalidDigest{Digest: id, Reason: errors.New("the content does not match")}
	})
}

type blobs struct {
	distribution.BlobStore

	repo *repo
}

// Stat mirrors a blob of an imported image when it is first asked for.
func (b blobs) Stat(ctx context.Context, id digest.Digest) (ociv1.Descriptor, error) {
	if source := b.repo.remoteOf(id); source != "" && !b.repo.disk.has(b.repo.folder, layerLinks, id) {
		if err := b.repo.mirrorBlob(ctx, source, id); err != nil {
			// As "unknown", so that a client that is pushing sends the blob itself.
			return ociv1.Descriptor{}, errcode.ErrorCodeBlobUnknown.WithMessage(importer.Explain(source, err).Error())
		}
	}
	return b.BlobStore.Stat(ctx, id)
}

// ServeBlob leases a blob that a client asks after, since it will then leave it out of its push.
func (b blobs) ServeBlob(ctx context.Context, w http.ResponseWriter, req *http.Request, id digest.Digest) error {
	if req.Method == http.MethodHead {
		_ = b.repo.disk.locked(false, func() error { return b.repo.lease(id) }) // A full disk must not stop pulls.
	}
	return b.BlobStore.ServeBlob(ctx, w, req, id)
}
