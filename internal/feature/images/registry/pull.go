package registry

import (
	"context"
	"net/http"

	"github.com/distribution/distribution/v3"
	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"
	ociv1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/importer"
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
	event := imagestream.Find(stream, id.String())
	note, _ := r.noteOf(id)
	switch {
	case event != nil && imagestream.Stored(*event): // It was tagged from another stream.
		link := func(kind string, part digest.Digest) error { return r.disk.link(r.folder, kind, part) }
		if err := r.disk.shared(func() error { return r.disk.walk(ctx, id, link) }); err != nil {
			return nil, err
		}
		return m.ManifestService.Get(ctx, id)
	case event != nil:
		note.source = imagestream.RepositoryOf(event.DockerImageReference)
	case note.source == "":
		return nil, distribution.ErrManifestUnknownRevision{Name: r.key.String(), Revision: id}
	}

	found, err := r.mirrorManifest(ctx, note.source, id)
	if err != nil {
		return nil, errcode.ErrorCodeUnavailable.WithMessage(importer.Explain(note.source, err).Error())
	}
	manifest, _, err := distribution.UnmarshalManifest(found.MediaType, found.Raw)
	return manifest, err
}

type blobs struct {
	distribution.BlobStore

	repo *repo
}

// Stat also knows the blobs of imported images that have yet to be mirrored.
func (b blobs) Stat(ctx context.Context, id digest.Digest) (ociv1.Descriptor, error) {
	if note, remote := b.repo.unmirrored(id); remote {
		return ociv1.Descriptor{Digest: id, Size: note.size}, nil
	}
	return b.BlobStore.Stat(ctx, id)
}

// ServeBlob leases a blob that a client asks after, since it will then leave it out of its push.
func (b blobs) ServeBlob(ctx context.Context, w http.ResponseWriter, req *http.Request, id digest.Digest) error {
	if req.Method == http.MethodHead {
		_ = b.repo.disk.shared(func() error { return b.repo.lease(id) }) // A full disk must not stop pulls.
	}

	if note, remote := b.repo.unmirrored(id); remote {
		return b.repo.serveRemote(ctx, w, req, note, id)
	}
	return b.BlobStore.ServeBlob(ctx, w, req, id)
}
