package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/alexflint/go-filemutex"
	"github.com/opencontainers/go-digest"

	"github.com/slipway-project/slipway/internal/feature/images/metadata"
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
	return d.write(d.entry(repository, kind, id), content(id.String()))
}

// write makes a file appear whole or not at all.
func (d disk) write(path string, fill func(io.Writer) error) error {
	temp, err := os.CreateTemp(string(d), "partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	if err := errors.Join(fill(temp), temp.Close(), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// locked runs do under a lock that all replicas share. Pruning takes it exclusively.
func (d disk) locked(exclusive bool, do func() error) error {
	lock, err := filemutex.New(filepath.Join(string(d), "lock"))
	if err != nil {
		return fmt.Errorf("opening the registry's lock: %w", err)
	}
	defer func() { _ = lock.Close() }()
	take := lock.RLock
	if exclusive {
		take = lock.Lock
	}
	if err := take(); err != nil {
		return fmt.Errorf("locking the registry: %w", err)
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
func (d disk) walk(ctx context.Context, id digest.Digest, visit func(kind string, id digest.Digest) error) error {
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
		err = errors.Join(err, d.walk(ctx, entry.Digest, visit))
	}
	if err != nil {
		return err
	}
	return visit(manifestLinks, id)
}
