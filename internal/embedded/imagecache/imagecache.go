//go:build linux

// Package imagecache keeps the blobs that a node pulls in a plain folder, and takes them from there at later pulls.
//
// The registry is still asked what a name stands for, with the pod's credentials. So tags stay
// current, and the cache gives no one an image that the registry would not.
package imagecache

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/errdefs"
	"github.com/containerd/log"
	"github.com/google/renameio/v2"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

type cachedKey struct{}

// Use marks the context of a pull that goes through the cache.
func Use(ctx context.Context) context.Context { return context.WithValue(ctx, cachedKey{}, true) }

// Store is containerd's store of blobs, with a cache behind it. A cache that fails only costs a download.
type Store struct {
	content.Store
	Dir string
}

// Info is how containerd asks whether it must download a blob.
func (s Store) Info(ctx context.Context, blob digest.Digest) (content.Info, error) {
	info, err := s.Store.Info(ctx, blob)
	if !errdefs.IsNotFound(err) || ctx.Value(cachedKey{}) == nil || blob.Validate() != nil {
		return info, err
	}

	if err := s.restore(ctx, blob); err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.G(ctx).WithError(err).Warn("the image cache's copy of a blob is not used")
	}
	return s.Store.Info(ctx, blob)
}

func (s Store) path(blob digest.Digest) string {
	return filepath.Join(s.Dir, blob.Algorithm().String()+"-"+blob.Encoded())
}

// restore copies a blob from the cache, if its content has that digest.
func (s Store) restore(ctx context.Context, blob digest.Digest) error {
	file, err := os.Open(s.path(blob))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	ref := "image-cache-" + blob.String()
	_ = s.Abort(ctx, ref) // An earlier copy may have been cut short.
	if err := content.WriteBlob(ctx, s.Store, ref, file, oci.Descriptor{Digest: blob}); err != nil {
		return errors.Join(err, s.Abort(ctx, ref))
	}

	// The time of the last use lets the folder's owner remove what is stale.
	_ = os.Chtimes(file.Name(), time.Time{}, time.Now())
	return nil
}

// save copies a blob to the cache, as a file of the folder's owner.
func (s Store) save(ctx context.Context, blob digest.Digest) error {
	folder, err := os.Stat(s.Dir)
	if err != nil {
		return err
	}
	source, err := s.ReaderAt(ctx, oci.Descriptor{Digest: blob})
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()

	file, err := renameio.NewPendingFile(s.path(blob), renameio.WithTempDir(s.Dir))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()

	owner := folder.Sys().(*syscall.Stat_t)
	_ = file.Chown(int(owner.Uid), int(owner.Gid)) // Without root, the file is already the user's.
	if _, err := io.Copy(file, content.NewReader(source)); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// Writer takes a download, and saves it in the cache too.
func (s Store) Writer(ctx context.Context, opts ...content.WriterOpt) (content.Writer, error) {
	w, err := s.Store.Writer(ctx, opts...)
	if err != nil || ctx.Value(cachedKey{}) == nil {
		return w, err
	}

	return &writer{Writer: w, save: func(blob digest.Digest) {
		if err := s.save(ctx, blob); err != nil {
			log.G(ctx).WithError(err).Warn("a blob is not saved in the image cache")
		}
	}}, nil
}

// writer saves when it is closed, since containerd holds its database's lock while it commits.
type writer struct {
	content.Writer
	save      func(digest.Digest)
	committed digest.Digest
}

func (w *writer) Sync() error { return w.Writer.(content.Syncer).Sync() }

func (w *writer) Commit(ctx context.Context, size int64, expected digest.Digest, opts ...content.Opt) error {
	err := w.Writer.Commit(ctx, size, expected, opts...)
	if err == nil {
		w.committed = expected
	}
	return err
}

func (w *writer) Close() error {
	if w.committed != "" {
		w.save(w.committed)
		w.committed = ""
	}
	return w.Writer.Close()
}
