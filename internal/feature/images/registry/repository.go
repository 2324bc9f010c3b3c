package registry

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/distribution/distribution/v3"
	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ociv1 "github.com/opencontainers/image-spec/specs-go/v1"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type repoKey struct{}

// repo is the repository that a request has been allowed to use.
type repo struct {
	*Registry

	key types.NamespacedName
	// folder is its name on disk.
	folder string

	// refusal is the answer to a push that hit a limit, and dropUpload frees what it has written.
	refusal    *refusal
	dropUpload func()
}

// stream returns the repository's stream, which is empty if there is none.
func (r *repo) stream(ctx context.Context) (*imagev1.ImageStream, error) {
	stream := &imagev1.ImageStream{}
	if err := r.Client.Get(ctx, r.key, stream); client.IgnoreNotFound(err) != nil {
		return nil, errcode.ErrorCodeUnavailable.WithMessage("reading the image stream: " + err.Error())
	}
	return stream, nil
}

// lease keeps a blob from being pruned for a while. A crash ends the push anyway, so nothing is synced.
func (r *repo) lease(id digest.Digest) error {
	path := r.disk.entry(r.folder, leases, id)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}

	now := time.Now()
	return errors.Join(os.WriteFile(path, []byte(id), 0o600), os.Chtimes(filepath.Dir(path), now, now))
}

// namespace gives distribution's handlers the request's repository.
type namespace struct{ distribution.Namespace }

func (n namespace) Repository(ctx context.Context, name reference.Named) (distribution.Repository, error) {
	allowed, ok := ctx.Value(repoKey{}).(*repo)
	if !ok || allowed.key.String() != name.Name() {
		return nil, errcode.ErrorCodeDenied.WithMessage("this request names no repository that it may use")
	}
	folder, err := reference.WithName(allowed.folder)
	if err != nil {
		return nil, err
	}
	inner, err := n.Namespace.Repository(ctx, folder)
	return repository{inner: inner, name: name, repo: allowed}, err
}

type repository struct {
	inner distribution.Repository
	name  reference.Named
	repo  *repo
}

func (r repository) Named() reference.Named { return r.name }

func (r repository) Tags(ctx context.Context) distribution.TagService {
	return tags{r.inner.Tags(ctx), r.repo}
}

func (r repository) Blobs(ctx context.Context) distribution.BlobStore {
	return blobs{r.inner.Blobs(ctx), r.repo}
}

func (r repository) Manifests(ctx context.Context, options ...distribution.ManifestServiceOption) (distribution.ManifestService, error) {
	inner, err := r.inner.Manifests(ctx, options...)
	return manifests{inner, r.repo}, err
}

// tags are those of the stream. None are kept on disk.
type tags struct {
	distribution.TagService

	repo *repo
}

// Get reads the tag and not its whole stream, since clients ask for a tag before each push to it.
func (t tags) Get(ctx context.Context, name string) (ociv1.Descriptor, error) {
	var tag imagev1.ImageStreamTag
	key := types.NamespacedName{Namespace: t.repo.key.Namespace, Name: imageutil.JoinImageStreamTag(t.repo.key.Name, name)}
	if err := t.repo.Client.Get(ctx, key, &tag); client.IgnoreNotFound(err) != nil {
		return ociv1.Descriptor{}, errcode.ErrorCodeUnavailable.WithMessage("reading the image stream: " + err.Error())
	}
	if tag.Image.Name == "" {
		return ociv1.Descriptor{}, distribution.ErrTagUnknown{Tag: name}
	}

	id, err := digest.Parse(tag.Image.Name)
	return ociv1.Descriptor{Digest: id}, err
}

// Tag has nothing left to do after manifests.Put, whose errors reach the client intact.
func (tags) Tag(context.Context, string, ociv1.Descriptor) error { return nil }

func (t tags) List(ctx context.Context, limit int, last string) ([]string, error) {
	stream, err := t.repo.stream(ctx)
	if err != nil {
		return nil, err
	}
	if stream.UID == "" {
		return nil, distribution.ErrRepositoryUnknown{Name: t.repo.key.String()}
	}
	var names []string
	for _, history := range stream.Status.Tags {
		if history.Tag > last && len(history.Items) > 0 && history.Items[0].Image != "" {
			names = append(names, history.Tag)
		}
	}
	if slices.Sort(names); limit > 0 && len(names) > limit {
		return names[:limit], nil
	}
	return names, io.EOF
}
