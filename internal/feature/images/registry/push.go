package registry

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/distribution/distribution/v3"
	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"
	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/metadata"
)

// Put stores a manifest and, if it is pushed to a tag, records it in the stream before the client hears of success.
func (m manifests) Put(ctx context.Context, manifest distribution.Manifest, options ...distribution.ManifestServiceOption) (digest.Digest, error) {
	_, raw, err := manifest.Payload()
	if err != nil {
		return "", err
	}
	parsed, err := metadata.Parse(raw)
	if err == nil {
		err = m.repo.gather(ctx, parsed)
	}
	if err != nil {
		return "", explainPut(ctx, err)
	}

	err = m.repo.disk.shared(func() error {
		if err := m.repo.verify(parsed); err != nil {
			return err
		}
		if _, err := m.ManifestService.Put(ctx, manifest); err != nil {
			return err
		}

		m.repo.countPush()
		for _, option := range options {
			if tagged, ok := option.(distribution.WithTagOption); ok {
				return m.repo.publish(ctx, parsed, tagged.Tag)
			}
		}
		return m.repo.lease(parsed.Digest)
	})
	return parsed.Digest, explainPut(ctx, err)
}

func explainPut(ctx context.Context, err error) error {
	_, fromAPI := errors.AsType[*apierrors.StatusError](err)
	switch {
	case errors.Is(err, metadata.ErrInvalid), errors.Is(err, metadata.ErrTooLarge):
		return errcode.ErrorCodeManifestInvalid.WithMessage(noted(ctx, err).Error())
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		return errcode.ErrorCodeDenied.WithMessage(err.Error())
	case fromAPI || errors.Is(err, context.DeadlineExceeded):
		return errcode.ErrorCodeUnavailable.WithMessage("recording the image: " + err.Error())
	}
	return noted(ctx, err)
}

// gather mirrors the layers of imported images that a manifest builds on. The client was told that they exist.
func (r *repo) gather(ctx context.Context, m *metadata.Manifest) error {
	if err := m.CheckSize(); err != nil {
		return err
	}

	for _, blob := range m.Blobs() {
		if note, wanted := r.unmirrored(blob.Digest); wanted {
			content, err := r.openRemote(ctx, note, blob.Digest)
			if err != nil {
				continue // It is reported as missing.
			}
			if err := errors.Join(r.keep(blob.Digest, note.size, content), content.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}

// verify checks that the repository holds every part of a manifest, and their real size. A stream's
// entry is a title to all of an image's parts, so a manifest must not name what its author does not have.
func (r *repo) verify(m *metadata.Manifest) error {
	var missing distribution.ErrManifestVerification
	for _, entry := range m.Manifests {
		if !r.disk.has(r.folder, manifestLinks, entry.Digest) {
			missing = append(missing, distribution.ErrManifestBlobUnknown{Digest: entry.Digest})
		}
	}

	var size int64
	for _, blob := range m.Blobs() {
		info, err := os.Stat(r.disk.blob(blob.Digest))
		if err != nil || !r.disk.has(r.folder, layerLinks, blob.Digest) {
			missing = append(missing, distribution.ErrManifestBlobUnknown{Digest: blob.Digest})
			continue
		}
		size += info.Size()
	}

	switch {
	case len(missing) > 0:
		return missing
	case size > metadata.MaxImageSize:
		return metadata.ErrTooLarge
	}
	return nil
}

// publish makes the Images of a manifest, and points a tag at it.
func (r *repo) publish(ctx context.Context, m *metadata.Manifest, tag string) error {
	images, err := metadata.Describe(ctx, r.disk, imagestream.Registry+"/"+r.key.String(), m)
	if err != nil {
		return err
	}
	for _, image := range images {
		metav1.SetMetaDataAnnotation(&image.ObjectMeta, imagev1.ManagedByOpenShiftAnnotation, "true")
		if err := r.Client.Create(ctx, &image); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}

	if err := r.tagger.record(r.key, tag, imagev1.TagEvent{Image: m.Digest.String(), DockerImageReference: images[0].DockerImageReference}); err != nil {
		return err
	}

	return r.disk.walk(ctx, m.Digest, func(_ string, part digest.Digest) error {
		_ = os.RemoveAll(filepath.Dir(r.disk.entry(r.folder, leases, part))) // One that stays runs out.
		return nil
	})
}
