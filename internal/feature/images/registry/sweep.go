package registry

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-project/slipway/internal/feature/images/metadata"
)

const (
	// leaseTime is how long a push may take between a blob and its manifest.
	leaseTime = time.Hour
	// uploadTime is how long an unfinished upload or mirror is left alone.
	uploadTime = 24 * time.Hour
)

func isLease(path string) bool { return strings.Contains(filepath.ToSlash(path), "/"+leases+"/") }

// markParts keeps what is leased, and the parts of every manifest that is kept.
func (p *pruning) markParts(ctx context.Context) error {
	err := p.eachFile("repositories", func(path string, id digest.Digest, info fs.FileInfo) error {
		if isLease(path) && time.Since(info.ModTime()) < leaseTime {
			p.used.Insert(id.String())
		}
		return nil
	})
	if err != nil {
		return err
	}

	mark := func(_ string, part digest.Digest) error {
		p.used.Insert(part.String())
		return nil
	}
	for _, name := range p.used.UnsortedList() {
		id := digest.Digest(name)
		if id.Validate() != nil {
			continue
		}

		// What is no manifest is a layer, which has no parts.
		if err := p.disk.walk(ctx, id, mark); err != nil && !errors.Is(err, metadata.ErrInvalid) {
			return err
		}
	}
	return nil
}

// sweepBlobs removes the links to what is not kept, and then the blobs themselves.
func (p *pruning) sweepBlobs(context.Context) error {
	sweep := func(path string, id digest.Digest, info fs.FileInfo) error {
		if p.used.Has(id.String()) {
			return nil
		}
		if path == p.disk.blob(id) {
			p.report.Bytes += info.Size()
		}

		if p.DryRun {
			return nil
		}
		return os.RemoveAll(filepath.Dir(path))
	}

	if err := p.eachFile("repositories", sweep); err != nil {
		return err
	}
	return p.eachFile("blobs", sweep)
}

// eachFile visits the links or blobs under a folder. Each is in a folder that is named after its digest.
func (p *pruning) eachFile(folder string, visit func(string, digest.Digest, fs.FileInfo) error) error {
	return filepath.Walk(p.disk.path(folder), func(path string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // Uploads come and go.
			return nil
		}

		id := digest.NewDigestFromEncoded(digest.SHA256, filepath.Base(filepath.Dir(path)))
		if err != nil || info.IsDir() || id.Validate() != nil || !slices.Contains([]string{"link", "data"}, info.Name()) {
			return err
		}
		return visit(path, id, info)
	})
}

// sweepLeftovers removes abandoned uploads, leases that have run out, and the repositories of deleted projects.
func (p *pruning) sweepLeftovers(ctx context.Context) error {
	const projects = "docker/registry/v2/repositories/*/*"

	alive := sets.New[string]()
	err := each(ctx, p.Client, &corev1.NamespaceList{}, func(project *corev1.Namespace) error {
		alive.Insert(string(project.UID))
		return nil
	})
	if err != nil {
		return err
	}

	return errors.Join(
		p.removeOlder(leaseTime, projects, func(name string) bool { return !alive.Has(path.Base(name)) }),
		p.removeOlder(leaseTime, projects+"/*/"+leases+"/*/*", nil),
		p.removeOlder(uploadTime, projects+"/*/_uploads/*", nil),
		p.removeOlder(uploadTime, partialPrefix+"*", nil),
	)
}

// removeOlder removes what matches a pattern, and a filter if there is one, unless it has changed within age.
func (p *pruning) removeOlder(age time.Duration, pattern string, filter func(name string) bool) error {
	names, err := fs.Glob(os.DirFS(string(p.disk)), pattern)
	for _, name := range names {
		info, statErr := os.Stat(p.disk.file(name))
		if statErr == nil && time.Since(info.ModTime()) > age && (filter == nil || filter(name)) {
			err = errors.Join(err, os.RemoveAll(p.disk.file(name)))
		}
	}
	return err
}
