package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/distribution/distribution/v3/registry/storage/driver"
	"github.com/distribution/distribution/v3/registry/storage/driver/filesystem"

	"github.com/slipway-project/slipway/internal/feature/images/metadata"
)

// roomCheck is how many bytes are written between two looks at the disk's free space.
const roomCheck = 4 << 20

// guardedDriver adds to distribution's driver: it syncs the folders of what it stores, bounds
// uploads, and tells the request why a write failed, where distribution would answer a bare 500.
type guardedDriver struct {
	*filesystem.Driver

	disk disk
}

func newGuardedDriver(_ context.Context, inner driver.StorageDriver, options map[string]any) (driver.StorageDriver, error) {
	files, isFiles := inner.(*filesystem.Driver)
	folder, isFolder := options["disk"].(disk)
	if !isFiles || !isFolder {
		return nil, fmt.Errorf("cannot guard a %T", inner)
	}
	return guardedDriver{files, folder}, nil
}

func isUpload(path string) bool { return strings.Contains(path, "/_uploads/") }

func (d guardedDriver) PutContent(ctx context.Context, path string, content []byte) error {
	err := d.Driver.PutContent(ctx, path, content)
	if err == nil && !isUpload(path) {
		err = d.disk.syncFolders(d.disk.file(path))
	}
	return noted(ctx, err)
}

func (d guardedDriver) Move(ctx context.Context, from, to string) error {
	err := d.Driver.Move(ctx, from, to)
	if err == nil {
		err = d.disk.syncFolders(d.disk.file(to))
	}
	return noted(ctx, err)
}

func (d guardedDriver) Writer(ctx context.Context, path string, appending bool) (driver.FileWriter, error) {
	var writer driver.FileWriter
	err := d.disk.needRoom()
	if err == nil {
		writer, err = d.Driver.Writer(ctx, path, appending)
	}

	if r, inRequest := ctx.Value(repoKey{}).(*repo); inRequest && isUpload(path) {
		r.dropUpload = func() {
			if writer != nil {
				_ = writer.Close() // On a full disk distribution leaves it open, which would keep its room.
			}
			_ = os.RemoveAll(filepath.Dir(d.disk.file(path))) // Or else pruning will.
		}
	}

	if err != nil {
		return nil, noted(ctx, err)
	}
	return &guardedWriter{FileWriter: writer, ctx: ctx, disk: d.disk}, nil
}

type guardedWriter struct {
	driver.FileWriter

	ctx  context.Context
	disk disk
}

func (w *guardedWriter) Write(p []byte) (int, error) {
	before := w.Size()
	after := before + int64(len(p))
	if after > metadata.MaxImageSize {
		return 0, noted(w.ctx, metadata.ErrTooLarge)
	}
	if after/roomCheck > before/roomCheck {
		if err := w.disk.needRoom(); err != nil {
			return 0, noted(w.ctx, err)
		}
	}

	n, err := w.FileWriter.Write(p)
	return n, noted(w.ctx, err)
}

func (w *guardedWriter) Commit(ctx context.Context) error {
	return noted(w.ctx, w.FileWriter.Commit(ctx))
}

func (w *guardedWriter) Close() error { return noted(w.ctx, w.FileWriter.Close()) }

// A refusal is an answer whose status distribution has no error code for.
type refusal struct {
	status int
	errcode.Error
}

var (
	diskFull = &refusal{http.StatusInsufficientStorage, errcode.ErrorCodeDenied.WithMessage(
		"the registry's disk is full; an administrator can free space, for example with `slipway image prune`")}
	tooLarge = &refusal{http.StatusRequestEntityTooLarge, errcode.ErrorCodeSizeInvalid.WithMessage(metadata.ErrTooLarge.Error())}
)

func (r *refusal) send(w http.ResponseWriter) {
	w.Header().Del("Content-Length")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(errcode.Errors{r.Error}) // Only a client that has left makes this fail.
}

// noted returns err. If the client should hear its cause, it leaves a refusal on the request's repository.
func noted(ctx context.Context, err error) error {
	r, inRequest := ctx.Value(repoKey{}).(*repo)
	cause := err
	if wrapped, ok := errors.AsType[driver.Error](err); ok {
		cause = wrapped.Detail
	}

	switch {
	case !inRequest:
	case errors.Is(cause, syscall.ENOSPC), errors.Is(cause, syscall.EDQUOT):
		r.refusal = diskFull
	case errors.Is(cause, metadata.ErrTooLarge):
		r.refusal = tooLarge
	}
	return err
}

// servePush lets distribution handle part of a push, and answers with the request's refusal if it gets one.
func (r *repo) servePush(w http.ResponseWriter, req *http.Request) {
	if req.ContentLength > metadata.MaxImageSize {
		tooLarge.send(w)
		return
	}

	response := &pushResponse{ResponseWriter: w, repo: r}
	r.app.ServeHTTP(response, req)
	if r.refusal != nil && r.dropUpload != nil {
		r.dropUpload()
	}
	if !response.withheld {
		return
	}

	// A client that is cut off while it sends would report only that.
	if r.refusal == diskFull {
		_, _ = io.CopyN(io.Discard, req.Body, metadata.MaxImageSize)
	}
	r.refusal.send(w)
}

// pushResponse withholds distribution's answer once there is a refusal to send instead.
type pushResponse struct {
	http.ResponseWriter

	repo     *repo
	withheld bool
}

func (p *pushResponse) WriteHeader(status int) {
	p.withheld = p.repo.refusal != nil
	if !p.withheld {
		p.ResponseWriter.WriteHeader(status)
	}
}

func (p *pushResponse) Write(content []byte) (int, error) {
	if p.withheld {
		return len(content), nil
	}
	return p.ResponseWriter.Write(content)
}
