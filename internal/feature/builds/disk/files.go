package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-project/slipway/internal/kube/atomicfile"
)

type storedFile struct {
	path string
	size int64
	used time.Time
}

// list returns the files under dir. It passes over what another replica removes meanwhile.
func list(dir string) []storedFile {
	var files []storedFile
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, storedFile{path, info.Size(), info.ModTime()})
		}
		return nil
	})
	return files
}

func (f storedFile) remove() { _ = os.Remove(f.path) }

// write makes a file appear whole, or not at all.
func write(path string, fill func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Fill(path, fill)
}
