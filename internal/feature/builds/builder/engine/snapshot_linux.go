package engine

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/containerd/containerd/v2/pkg/archive"
	continuity "github.com/containerd/continuity/fs"
	"golang.org/x/sys/unix"
)

// A stamp differs whenever a file's content or metadata does. No program can set a change time, as it
// can a modification time, so nothing has to be read in order to know.
type stamp struct {
	changed syscall.Timespec
	// inode tells apart the files of two folders that have changed places. It is zero for a folder.
	inode uint64
}

// A snapshot holds the stamps of a tree, by paths that start with a slash.
type snapshot map[string]stamp

// A change is a path that has been written or deleted.
type change struct {
	path    string
	deleted bool
}

// scan returns the snapshot of root, without the paths in skip. Any change after it returns alters a stamp.
func scan(root string, skip map[string]bool) (snapshot, error) {
	found, prefix := snapshot{}, strings.TrimSuffix(root, "/")
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name := cmp.Or(path[len(prefix):], "/")
		switch {
		case skip[name] && entry != nil && entry.IsDir():
			return fs.SkipDir
		case skip[name]:
			return nil
		case err != nil:
			return err
		}

		var stat syscall.Stat_t
		if err := syscall.Lstat(path, &stat); err != nil {
			return &fs.PathError{Op: "lstat", Path: path, Err: err}
		}
		if entry.IsDir() {
			stat.Ino = 0 // An overlay does not keep these from one look to the next.
		}
		found[name] = stamp{stat.Ctim, stat.Ino}
		return nil
	})
	return found, errors.Join(err, awaitTick())
}

// awaitTick returns once the clock of file times, which moves every few milliseconds, has passed the present.
func awaitTick() error {
	for now := time.Now().UnixNano(); ; time.Sleep(500 * time.Microsecond) {
		var coarse unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &coarse); err != nil || coarse.Nano() > now {
			return err
		}
	}
}

// changesSince lists what differs from an earlier snapshot. A folder that is gone stands for all that was in it.
func (s snapshot) changesSince(before snapshot) []change {
	var changes []change
	for path, now := range s {
		if was, existed := before[path]; path != "/" && (!existed || was != now) {
			changes = append(changes, change{path: path})
		}
	}

	for path := range before {
		_, kept := s[path]
		if parent, exists := s[filepath.Dir(path)]; !kept && exists && parent.inode == 0 {
			changes = append(changes, change{path: path, deleted: true})
		}
	}
	return changes
}

// writeLayer writes changes under root as a layer, with the folders above them. No changes give no bytes.
func writeLayer(w io.Writer, root string, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.path, b.path) })

	buffered := bufio.NewWriterSize(w, 256<<10)
	layer := archive.NewChangeWriter(buffered, root)
	for _, c := range slices.Compact(changes) {
		var err error
		if c.deleted {
			err = layer.HandleChange(continuity.ChangeKindDelete, c.path, nil, nil)
		} else {
			info, statErr := os.Lstat(filepath.Join(root, c.path))
			err = layer.HandleChange(continuity.ChangeKindModify, c.path, info, statErr)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(layer.Close(), buffered.Flush())
}
