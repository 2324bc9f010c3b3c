package engine

import (
	"archive/tar"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

var errNoUndo = errors.New("the base's files have changed")

// visit gives the root another image's files for as long as use runs. If that image only adds layers
// to base, they are taken off again afterwards, which spares unpacking all of base for the next step.
func (r *rootfs) visit(ctx context.Context, base, other *buildjob.Image, use func() error) error {
	shared := len(base.Layers)
	if !r.holds(base) || len(other.Layers) < shared || !slices.Equal(other.DiffIDs()[:shared], r.layers) {
		if err := errors.Join(r.show(ctx, other), r.edit(false)); err != nil {
			return err
		}
		return use()
	}

	dir, err := os.MkdirTemp(workDir, "replaced")
	if err := errors.Join(err, r.edit(true)); err != nil {
		return err
	}
	u := &undo{dir: dir, before: r.before, files: map[string]string{}, folders: map[string]*tar.Header{}}
	for _, layer := range other.Layers[shared:] {
		if err := r.gate.unpackLayer(ctx, layer, "/", func(h *tar.Header) bool { return r.accepts(h) && u.setAside(h) }); err != nil {
			return err
		}
	}

	err = use()
	r.before = nil
	r.dirty = u.apply(r.foreign) != nil // The next show then starts from nothing.
	return err
}

// An undo remembers what layers replace in the root.
type undo struct {
	dir    string
	before snapshot
	// files says where each replaced file has been moved, and folders what owner and mode each folder had.
	files   map[string]string
	folders map[string]*tar.Header
}

// setAside saves what an entry of a layer is about to replace. What it cannot save, apply finds changed.
func (u *undo) setAside(header *tar.Header) bool {
	path := filepath.Join("/", header.Name)
	path = filepath.Join(filepath.Dir(path), strings.TrimPrefix(filepath.Base(path), whiteoutPrefix))
	_, inBase := u.before[path]
	info, err := os.Lstat(path)
	if !inBase || err != nil || u.files[path] != "" || u.folders[path] != nil {
		return true
	}

	if info.IsDir() {
		u.folders[path], _ = tar.FileInfoHeader(info, "") // It fails only for other kinds of file.
	} else if aside := filepath.Join(u.dir, strconv.Itoa(len(u.files))); os.Rename(path, aside) == nil {
		u.files[path] = aside
	}
	return true
}

func (u *undo) apply(skip map[string]bool) error {
	now, err := scan("/", skip)
	if err != nil {
		return err
	}

	for _, c := range now.changesSince(u.before) {
		was, inBase := u.before[c.path]
		switch stillFolder := was.inode == 0 && !c.deleted && now[c.path].inode == 0; {
		case !inBase || u.files[c.path] != "":
			err = os.RemoveAll(c.path)
		case !stillFolder:
			err = errNoUndo
		}
		if err != nil {
			return err
		}
	}

	for path, aside := range u.files {
		err = errors.Join(err, os.Rename(aside, path))
	}
	for path, was := range u.folders {
		err = errors.Join(err, os.Chown(path, was.Uid, was.Gid), os.Chmod(path, was.FileInfo().Mode()))
	}
	return err
}
