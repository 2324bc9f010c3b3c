package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/importer"
	"github.com/slipway-project/slipway/internal/feature/images/metadata"
)

// partialPrefix starts the name of a blob that is still being mirrored.
const partialPrefix = "partial-"

var errMismatch = errors.New("the content does not match its digest")

// A remoteNote says from which repository a part of an imported image can be mirrored.
type remoteNote struct {
	source string
	size   int64
}

// noteOf returns the note on a part, if the repository has served a manifest that names it.
func (r *repo) noteOf(id digest.Digest) (note remoteNote, found bool) {
	content, _ := os.ReadFile(r.disk.entry(r.folder, remoteNotes, id))
	source, size, _ := strings.Cut(string(content), " ")
	n, err := strconv.ParseInt(size, 10, 64)
	return remoteNote{source, n}, err == nil
}

// unmirrored returns the note on a blob that the repository may serve and does not hold yet.
func (r *repo) unmirrored(id digest.Digest) (remoteNote, bool) {
	note, found := r.noteOf(id)
	return note, found && !r.disk.has(r.folder, layerLinks, id)
}

// remote opens another registry's repository with the project's rights.
func (r *repo) remote(ctx context.Context, source string) (*importer.Repository, error) {
	stream, err := r.stream(ctx)
	if err != nil {
		return nil, err
	}
	return r.Importer.For(ctx, r.key.Namespace).Open(source, imagestream.Insecure(stream, source))
}

func (r *repo) openRemote(ctx context.Context, note remoteNote, id digest.Digest) (io.ReadCloser, error) {
	remote, err := r.remote(ctx, note.source)
	if err != nil {
		return nil, err
	}
	return remote.Blob(ctx, id)
}

// mirrorManifest keeps an imported manifest as a plain blob, so that no pushed
// list can vouch for it, and notes where its parts are.
func (r *repo) mirrorManifest(ctx context.Context, source string, id digest.Digest) (*metadata.Manifest, error) {
	m, err := r.readOrFetch(ctx, source, id)
	if err != nil {
		return nil, err
	}

	// A prune that ran meanwhile would not know the manifest, and would sweep its notes.
	return m, r.disk.shared(func() error {
		if !r.disk.has(r.folder, layerLinks, id) {
			if err := r.disk.write(r.disk.blob(id), m.Raw); err != nil {
				return err
			}
			if err := r.disk.link(r.folder, layerLinks, id); err != nil {
				return err
			}
		}
		return r.noteParts(m, source)
	})
}

func (r *repo) readOrFetch(ctx context.Context, source string, id digest.Digest) (*metadata.Manifest, error) {
	if r.disk.has(r.folder, layerLinks, id) {
		return r.disk.Manifest(ctx, id)
	}

	remote, err := r.remote(ctx, source)
	if err != nil {
		return nil, err
	}
	return remote.Manifest(ctx, id)
}

func (r *repo) noteParts(m *metadata.Manifest, source string) (err error) {
	for _, part := range append(m.Blobs(), m.Manifests...) {
		if note, _ := r.noteOf(part.Digest); note != (remoteNote{source, part.Size}) {
			err = errors.Join(err, r.disk.write(r.disk.entry(r.folder, remoteNotes, part.Digest), fmt.Appendf(nil, "%s %d", source, part.Size)))
		}
	}
	return err
}

// serveRemote answers for a blob that is not mirrored yet. A GET is answered as the blob arrives, since
// a node gives up on a registry that is silent for half a minute.
func (r *repo) serveRemote(ctx context.Context, w http.ResponseWriter, req *http.Request, note remoteNote, id digest.Digest) error {
	var content io.ReadCloser
	remote, err := r.remote(ctx, note.source)
	switch {
	case err != nil:
	case req.Method == http.MethodHead:
		err = remote.HasBlob(ctx, id)
	default:
		content, err = remote.Blob(ctx, id)
	}
	if err != nil { // As "unknown", so that a client that is pushing sends the blob itself.
		return errcode.ErrorCodeBlobUnknown.WithMessage(importer.Explain(note.source, err).Error())
	}

	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(note.size, 10))
	w.Header().Set("Docker-Content-Digest", id.String())
	w.WriteHeader(http.StatusOK)
	if content == nil {
		return nil
	}
	defer func() { _ = content.Close() }()

	// The answer has begun, so a failure can show only as a body that is too short.
	out := &relay{to: w, left: note.size}
	out.flush()
	verifier := id.Verifier()
	passing := io.TeeReader(io.LimitReader(content, note.size), io.MultiWriter(verifier, out))
	if r.keep(id, note.size, passing) != nil {
		_, _ = io.Copy(io.Discard, passing) // A full disk must not stop the pull.
	}
	if verifier.Verified() {
		_, _ = w.Write(out.last)
	}
	return nil
}

// relay passes a blob on at once, but for its last byte, which waits until the whole is known to be right.
type relay struct {
	to   http.ResponseWriter
	left int64
	last []byte
}

func (r *relay) Write(p []byte) (int, error) {
	now := p
	r.left -= int64(len(p))
	if r.left == 0 && len(p) > 0 {
		now, r.last = p[:len(p)-1], []byte{p[len(p)-1]}
	}

	_, err := r.to.Write(now)
	r.flush()
	return len(p), err
}

func (r *relay) flush() {
	_ = http.NewResponseController(r.to).Flush() // The next write fails too.
}

// keep stores a blob of a known size in the repository, if it matches its digest.
func (r *repo) keep(id digest.Digest, size int64, content io.Reader) error {
	temp, err := os.CreateTemp(string(r.disk), partialPrefix)
	if err != nil {
		return err
	}
	defer func() { _, _ = temp.Close(), os.Remove(temp.Name()) }()

	verifier := id.Verifier()
	for left := size; left > 0; left -= roomCheck {
		if err := r.disk.needRoom(); err != nil {
			return err
		}
		if _, err := io.CopyN(io.MultiWriter(temp, verifier), content, min(left, roomCheck)); err != nil {
			return err
		}
	}
	if !verifier.Verified() {
		return errMismatch
	}

	path := r.disk.blob(id)
	if err := errors.Join(temp.Sync(), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return err
	}
	if err := r.disk.syncFolders(path); err != nil {
		return err
	}
	return r.disk.link(r.folder, layerLinks, id)
}
