package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/alexflint/go-filemutex"
	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-project/slipway/internal/feature/images/metadata"
	"github.com/slipway-project/slipway/internal/kube/atomicfile"
)

// disk is the registry's folder, in distribution's layout: one store of blobs,
// and for each repository links to those that it may serve.
type disk string

// What a repository can hold for a digest.
const (
	layerLinks    = "_layers"
	manifestLinks = "_manifests/revisions"
	// remoteNotes name the repository from which a blob of an imported image can be mirrored.
	remoteNotes = "_remote"
	// leases keep the blobs of a push that is under way from being pruned.
	leases = "_leases"
)

// lockTimeout is how long pruning waits for pushes and backups to let go of the lock.
const lockTimeout = 20 * time.Second

// file returns the path of a file at the top of the folder.
func (d disk) file(name string) string { return filepath.Join(string(d), name) }

func (d disk) path(parts ...string) string {
	return filepath.Join(string(d), "docker", "registry", "v2", filepath.Join(parts...))
}

func (d disk) blob(id digest.Digest) string {
	return d.path("blobs", id.Algorithm().String(), id.Encoded()[:2], id.Encoded(), "data")
}

func (d disk) entry(repository, kind string, id digest.Digest) string {
	return d.path("repositories", repository, kind, id.Algorithm().String(), id.Encoded(), "link")
}

// has reports whether a repository links to a blob that exists.
func (d disk) has(repository, kind string, id digest.Digest) bool {
	_, linkErr := os.Stat(d.entry(repository, kind, id))
	_, blobErr := os.Stat(d.blob(id))
	return linkErr == nil && blobErr == nil
}

func (d disk) link(repository, kind string, id digest.Digest) error {
	return d.write(d.entry(repository, kind, id), []byte(id))
}

// write makes a file appear whole or not at all, and returns once it would survive a power cut.
func (d disk) write(path string, content []byte) error {
	if err := atomicfile.Write(path, content); err != nil {
		return err
	}
	return d.syncFolders(path)
}

// syncFolders makes a file's name durable, and the names of the folders above it, any of which may be new.
func (d disk) syncFolders(file string) error {
	for dir := filepath.Dir(file); len(dir) >= len(d); dir = filepath.Dir(dir) {
		folder, err := os.Open(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
			return err
		}
	}
	return nil
}

// shared runs do while nothing is pruned. All replicas use the same lock, and so do backups.
func (d disk) shared(do func() error) error {
	return d.locked((*filemutex.FileMutex).RLock, do)
}

// exclusive runs do while nothing is pushed or backed up.
func (d disk) exclusive(ctx context.Context, do func() error) error {
	return d.locked(func(lock *filemutex.FileMutex) error {
		err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, lockTimeout, true, func(context.Context) (bool, error) {
			err := lock.TryLock()
			if errors.Is(err, filemutex.AlreadyLocked) {
				return false, nil
			}
			return true, err
		})
		if wait.Interrupted(err) {
			return apierrors.NewServiceUnavailable("a backup or a push is using the registry; try again when it has ended")
		}
		return err
	}, do)
}

func (d disk) locked(take func(*filemutex.FileMutex) error, do func() error) error {
	lock, err := filemutex.New(d.file("lock"))
	if err != nil {
		return fmt.Errorf("opening the registry's lock: %w", err)
	}
	defer func() { _ = lock.Close() }()

	if err := take(lock); err != nil {
		return err
	}
	return do()
}

// Config implements metadata.Source.
func (d disk) Config(_ context.Context, id digest.Digest) ([]byte, error) {
	info, err := os.Stat(d.blob(id))
	if err != nil {
		return nil, err
	}
	if info.Size() > metadata.MaxSize {
		return nil, fmt.Errorf("%w: %s is too large", metadata.ErrInvalid, id)
	}
	return os.ReadFile(d.blob(id))
}

// Manifest implements metadata.Source.
func (d disk) Manifest(ctx context.Context, id digest.Digest) (*metadata.Manifest, error) {
	raw, err := d.Config(ctx, id)
	if err != nil {
		return nil, err
	}
	return metadata.Parse(raw)
}

// walk visits a manifest and all that it refers to, each part before what holds it.
func (d disk) walk(ctx context.Context, top digest.Digest, visit func(kind string, id digest.Digest) error) error {
	seen := sets.New[digest.Digest]()

	var descend func(digest.Digest) error
	descend = func(id digest.Digest) error {
		if seen.Has(id) {
			return nil
		}
		seen.Insert(id)

		m, err := d.Manifest(ctx, id)
		if errors.Is(err, fs.ErrNotExist) {
			return visit(manifestLinks, id)
		} else if err != nil {
			return err
		}

		for _, blob := range m.Blobs() {
			err = errors.Join(err, visit(layerLinks, blob.Digest))
		}
		for _, entry := range m.Manifests {
			err = errors.Join(err, descend(entry.Digest))
		}
		if err != nil {
			return err
		}
		return visit(manifestLinks, id)
	}
	return descend(top)
}
