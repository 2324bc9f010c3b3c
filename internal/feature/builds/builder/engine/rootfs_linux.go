package engine

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/pkg/archive"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/sys/mountinfo"
	"github.com/osscontainertools/kaniko/pkg/util"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
	xattrPrefix    = "SCHILY.xattr."
)

// rootfs is the container's root. It is brought to an image's state only when a step must run in it,
// so a build whose steps are all cached unpacks nothing.
type rootfs struct {
	gate *gateClient
	// foreign are the builder's folder and the mounts, which belong to no image.
	foreign map[string]bool

	// layers are those whose files the root holds, unless it is dirty.
	layers []v1.Hash
	dirty  bool
	// before is the snapshot of the root as it holds those layers, if one has been taken.
	before snapshot
}

func openRoot(ctx context.Context, gate *gateClient, startsAs string) (*rootfs, error) {
	image, err := gate.image(ctx, startsAs)
	if err != nil {
		return nil, err
	}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, err
	}

	r := &rootfs{gate: gate, foreign: map[string]bool{buildjob.Dir: true}, layers: image.DiffIDs()}
	for _, mount := range mounts {
		if mount.Mountpoint != "/" {
			r.foreign[mount.Mountpoint] = true
		}
	}
	return r, util.InitIgnoreList()
}

// isForeign reports whether a path is a foreign one, or beneath one.
func (r *rootfs) isForeign(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if r.foreign[path] {
			return true
		}
	}
	return false
}

// holdsForeign reports whether there is a foreign path beneath a folder.
func (r *rootfs) holdsForeign(dir string) bool {
	prefix := strings.TrimSuffix(dir, "/") + "/"
	for path := range r.foreign {
		if strings.HasPrefix(path, prefix) {
			return true
		}
	}
	return false
}

// holds reports whether the root has exactly an image's files.
func (r *rootfs) holds(image *buildjob.Image) bool {
	return !r.dirty && slices.Equal(r.layers, image.DiffIDs())
}

// show gives the root exactly an image's files.
func (r *rootfs) show(ctx context.Context, image *buildjob.Image) error {
	wanted := image.DiffIDs()
	if r.dirty || len(r.layers) > len(wanted) || !slices.Equal(r.layers, wanted[:len(r.layers)]) {
		if err := util.DeleteFilesystem(); err != nil {
			return fmt.Errorf("emptying the root: %w", err)
		}
		r.layers, r.dirty, r.before = nil, false, nil
	}

	for _, layer := range image.Layers[len(r.layers):] {
		if err := r.gate.unpackLayer(ctx, layer, "/", r.accepts); err != nil {
			return err
		}
		r.layers, r.before = append(r.layers, layer.DiffID), nil
	}
	return nil
}

// accepts keeps a layer from writing to a foreign path, and from removing a folder that holds one.
func (r *rootfs) accepts(header *tar.Header) bool {
	path := filepath.Join("/", header.Name)
	dir, name := filepath.Dir(path), filepath.Base(path)
	if name == opaqueWhiteout {
		return !r.isForeign(dir) && !r.holdsForeign(dir)
	}

	path = filepath.Join(dir, strings.TrimPrefix(name, whiteoutPrefix))
	return !r.isForeign(path) && (header.Typeflag == tar.TypeDir || !r.holdsForeign(path))
}

// edit lets a step change the root, which must hold an image. With watch, commit can then find the changes by itself.
func (r *rootfs) edit(watch bool) (err error) {
	if watch && r.before == nil {
		r.before, err = scan("/", r.foreign)
	}
	r.dirty = true
	return err
}

// commit makes a layer of all that has changed since a watched edit, and caches it under key unless that is empty.
func (r *rootfs) commit(ctx context.Context, key string) (buildjob.Layer, error) {
	after, err := scan("/", r.foreign)
	if err != nil {
		return buildjob.Layer{}, err
	}

	changes := after.changesSince(r.before)
	r.before = after
	return r.addLayer(ctx, key, changes)
}

// commitFiles is commit for a step that knows which files it wrote.
func (r *rootfs) commitFiles(ctx context.Context, key string, files []string) (buildjob.Layer, error) {
	var changes []change
	for _, file := range files {
		file = filepath.Clean(file)
		dir, err := filepath.EvalSymlinks(filepath.Dir(file))
		if err != nil {
			return buildjob.Layer{}, err
		}
		if path := filepath.Join(dir, filepath.Base(file)); path != "/" && !r.isForeign(path) {
			changes = append(changes, change{path: path})
		}
	}

	if len(changes) > 0 {
		r.before = nil
	}
	return r.addLayer(ctx, key, changes)
}

func (r *rootfs) addLayer(ctx context.Context, key string, changes []change) (buildjob.Layer, error) {
	layer, err := r.gate.addLayer(ctx, key, changes)
	if err != nil {
		return layer, fmt.Errorf("saving the layer: %w", err)
	}

	r.dirty = false
	if layer.Size > 0 {
		r.layers = append(r.layers, layer.DiffID)
	}
	return layer, nil
}

// unpackLayer applies a layer to a folder. It leaves out what a container without privileges cannot make.
func (g *gateClient) unpackLayer(ctx context.Context, layer buildjob.Layer, dir string, accepts func(*tar.Header) bool) error {
	filter := archive.WithFilter(func(header *tar.Header) (bool, error) {
		maps.DeleteFunc(header.PAXRecords, func(key, _ string) bool {
			name, isXattr := strings.CutPrefix(key, xattrPrefix)
			return isXattr && name != "security.capability"
		})
		return header.Typeflag != tar.TypeChar && header.Typeflag != tar.TypeBlock && accepts(header), nil
	})

	err := g.read(ctx, "/layers/"+layer.Digest.String(), func(r io.Reader) error {
		_, err := archive.Apply(ctx, dir, r, filter)
		return err
	})
	if err != nil {
		return fmt.Errorf("unpacking layer %s: %w", layer.Digest, err)
	}
	return nil
}

// unpackImage returns a folder outside the root that holds an image's files.
func (b *build) unpackImage(ctx context.Context, image *buildjob.Image) (string, error) {
	key := fmt.Sprint(image.DiffIDs())
	if dir, done := b.unpacked[key]; done {
		return dir, nil
	}

	dir, err := os.MkdirTemp(workDir, "image")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		return "", err
	}
	for _, layer := range image.Layers {
		if err := b.gate.unpackLayer(ctx, layer, dir, func(*tar.Header) bool { return true }); err != nil {
			return "", err
		}
	}

	b.unpacked[key] = dir
	return dir, nil
}
