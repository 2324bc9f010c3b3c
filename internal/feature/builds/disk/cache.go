package disk

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

// leastSize is what even the smallest file counts as, so the bounds on size also bound the number of files.
const leastSize = 1 << 20

var hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

// A Cache holds the layers of earlier steps. Each project has a folder, named by its UID so that it
// inherits nothing from an earlier project of its name. What was used longest ago goes first.
type Cache struct {
	Dir string
	// MaxProject and MaxTotal are in bytes. MaxIdle is how long an entry lasts without being used.
	MaxProject, MaxTotal int64
	MaxIdle              time.Duration
}

// NewCache returns a cache with the usual bounds.
func NewCache(dir string) Cache {
	return Cache{Dir: dir, MaxProject: 2 << 30, MaxTotal: 5 << 30, MaxIdle: 14 * 24 * time.Hour}
}

func (c Cache) path(project types.UID, kind, name string) (string, error) {
	if !hexDigest.MatchString(name) {
		return "", fmt.Errorf("%w: %.80q is not a digest", fs.ErrInvalid, name)
	}
	return filepath.Join(c.Dir, string(project), kind+"-"+name), nil
}

// Lookup returns the layer that a key stands for, or nil.
func (c Cache) Lookup(project types.UID, key string) *buildjob.Layer {
	entry, err := c.path(project, "key", key)
	if err != nil {
		return nil
	}
	layer := &buildjob.Layer{}
	if text, err := os.ReadFile(entry); err != nil || json.Unmarshal(text, layer) != nil || !touch(entry) {
		return nil
	}

	if layer.Size == 0 {
		return layer
	}
	if content, err := c.path(project, "layer", layer.Digest.Hex); err != nil || !touch(content) {
		return nil
	}
	return layer
}

// touch marks a file as used, and reports whether it exists.
func touch(path string) bool { return os.Chtimes(path, time.Time{}, time.Now()) == nil }

// Open returns the content of a layer.
func (c Cache) Open(project types.UID, hex string) (*os.File, error) {
	path, err := c.path(project, "layer", hex)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Store makes a key stand for a layer, whose content must match its digest.
func (c Cache) Store(project types.UID, key string, layer buildjob.Layer, content io.Reader) error {
	entry, err := c.path(project, "key", key)
	if err != nil {
		return err
	}
	if layer.Size > c.MaxProject/2 {
		// The key must not go on standing for what an earlier run of the step made.
		_ = os.Remove(entry)
		return fmt.Errorf("%w: the cache takes layers of up to %d MiB", ErrTooLarge, c.MaxProject/2>>20)
	}

	if layer.Size > 0 {
		if err := c.storeContent(project, layer, content); err != nil {
			return err
		}
	}
	err = write(entry, func(file *os.File) error { return json.NewEncoder(file).Encode(layer) })
	c.Trim()
	return err
}

func (c Cache) storeContent(project types.UID, layer buildjob.Layer, content io.Reader) error {
	path, err := c.path(project, "layer", layer.Digest.Hex)
	if err != nil {
		return err
	}

	return write(path, func(file *os.File) error {
		digest, size, err := v1.SHA256(io.TeeReader(io.LimitReader(content, layer.Size+1), file))
		if err == nil && (digest != layer.Digest || size != layer.Size) {
			err = fmt.Errorf("%w: the layer does not match its digest", fs.ErrInvalid)
		}
		return errors.Join(err, file.Sync())
	})
}

// Trim brings the cache within its bounds.
func (c Cache) Trim() {
	files := list(c.Dir)
	slices.SortFunc(files, func(a, b storedFile) int { return b.used.Compare(a.used) })

	var total int64
	byProject := map[string]int64{}
	for _, file := range files {
		project, size := filepath.Dir(file.path), max(file.size, leastSize)
		if byProject[project]+size > c.MaxProject || total+size > c.MaxTotal || time.Since(file.used) > c.MaxIdle {
			file.remove()
			continue
		}
		byProject[project] += size
		total += size
	}
}
