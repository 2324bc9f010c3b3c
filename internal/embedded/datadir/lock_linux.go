package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// minFree is room for etcd's preallocated logs, with some to spare.
const minFree = 512 << 20

// Lock makes the folder if need be, and holds it for this process until the
// result is closed or the process ends.
func (d Dir) Lock() (io.Closer, error) {
	if err := os.MkdirAll(string(d), 0o711); err != nil {
		return nil, err
	}
	folder, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = folder.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("%s is in use by a running cluster; see it with `slipway status`, stop it with `slipway down`, or start another with --data-dir and --free-ports", d)
		}
		return nil, fmt.Errorf("locking %s: %w", d, err)
	}
	return folder, nil
}

// CheckSpace fails if the disk that holds, or would hold, the folder is too
// full for a cluster to start.
func (d Dir) CheckSpace() error {
	var disk unix.Statfs_t
	path := string(d)
	err := unix.Statfs(path, &disk)
	for errors.Is(err, fs.ErrNotExist) {
		path = filepath.Dir(path)
		err = unix.Statfs(path, &disk)
	}
	if err != nil {
		return fmt.Errorf("measuring the disk of %s: %w", d, err)
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < minFree {
		return fmt.Errorf("%s is on a full disk (%d MiB free, %d needed); free some space, or name a folder on another disk with --data-dir",
			d, free>>20, minFree>>20)
	}
	return nil
}
