package registry

import (
	"context"
	"errors"
	"os"

	"github.com/distribution/distribution/v3"
	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"
	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/metadata"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// Put stores a manifest and, if it is pushed to a tag, records it in the stream before the client hears of success.
func (m manifests) Put(ctx context.Context, manifest distribution.Manifest, options ...distribution.ManifestServiceOption) (id digest.Digest, err error) {
	err = m.repo.disk.locked(false, func() error {
		if id, err = m.ManifestService.Put(ctx, manifest); err != nil {
			return err
		}
		for _, option := range options {
			if tagged, ok := option.(distribution.WithTagOption); ok {
				return m.repo.publish(ctx, id, tagged.Tag)
			}
		}
		return m.repo.lease(id)
	})
	switch {
	case errors.Is(err, metadata.ErrInvalid):
		err = errcode.ErrorCodeManifestInvalid.WithMessage(err.Error())
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		err = errcode.ErrorCodeDenied.WithMessage(err.Error())
	}
	return id, err
}

func (r *repo) publish(ctx context.Context, id digest.Digest, tag string) error {
	// The stream's entry will be a title to every part, so the repository must already hold them all.
	var missing distribution.ErrManifestVerification
	if err := r.disk.walk(ctx, id, func(kind string, part digest.Digest) error {
		if !r.disk.has(r.folder, kind, part) {
			missing = append(missing, distribution.ErrManifestBlobUnknown{Digest: part})
		}
		return nil
	}); err != nil {
		return err
	}
	if len(missing) > 0 {
		return missing
	}
	manifest, err := r.disk.Manifest(ctx, id)
	if err != nil {
		return err
	}
	images, err := metadata.Describe(ctx, r.disk, imagestream.Registry+"/"+r.key.String(), manifest)
	if err != nil {
		return err
	}
	for _, image := range images {
		metav1.SetMetaDataAnnotation(&image.ObjectMeta, imagev1.ManagedByOpenShiftAnnotation, "true")
		if err := r.Client.Create(ctx, &image); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if err := r.record(ctx, tag, imagev1.TagEvent{Image: id.String(), DockerImageReference: images[0].DockerImageReference}); err != nil {
		return err
	}
	return r.disk.walk(ctx, id, func(_ string, part digest.Digest) error {
		_ = os.Remove(r.disk.entry(r.folder, leases, part)) // One that stays runs out.
		return nil
	})
}

func (r *repo) record(ctx context.Context, tag string, event imagev1.TagEvent) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(backoff.Contended, raced, func() error {
		stream, err := r.stream(ctx)
		if err == nil && stream.UID == "" {
			stream.Namespace, stream.Name = r.key.Namespace, r.key.Name
			err = r.Client.Create(ctx, stream)
		}
		if err != nil {
			return err
		}
		imagestream.Record(stream, tag, event)
		return r.Client.Status().Update(ctx, stream)
	})
}
