package engine

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	continuity "github.com/containerd/continuity/fs"
	"github.com/osscontainertools/kaniko/pkg/util"
)

// writeFile replaces a file, or a link in its place, with content.
func writeFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := removeFile(path); err != nil {
		return err
	}

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func copyContent(source, target string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	return errors.Join(writeFile(target, file), file.Close())
}

func copyLink(source, target string) error {
	link, err := os.Readlink(source)
	if err != nil {
		return err
	}
	return errors.Join(removeFile(target), os.Symlink(link, target))
}

// copyPath copies a file to target, or merges a folder into it, with owners, modes and times.
func copyPath(source, target string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}

	if info.IsDir() {
		skipUnsettable := continuity.WithXAttrErrorHandler(func(_, _, _ string, _ error) error { return nil })
		return continuity.CopyDir(target, source, skipUnsettable)
	}
	if err := util.CopyFileInternal(source, target, util.FileContext{}); err != nil {
		return err
	}
	return errors.Join(util.CopyTimestamps(source, target), util.CopyCapabilities(source, target))
}

// chownAll gives a tree to a user and to group 0.
func chownAll(dir string, uid int) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, uid, 0)
	})
}

// mkdirAs makes the folders of a path that are missing, for an owner.
func mkdirAs(dir string, uid, gid int) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := mkdirAs(filepath.Dir(dir), uid, gid); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(dir, 0o755), os.Chown(dir, uid, gid))
}
