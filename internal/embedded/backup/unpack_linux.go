package backup

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// UnpackVolumes puts in place the volumes that a restore has left pending, if any, with their
// owners and modes. It can be run again until Finish, which must come before the first pod.
func UnpackVolumes(dir datadir.Dir) error {
	file, err := os.Open(dir.Path(volumesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := errors.Join(root.RemoveAll(volumesDir), root.Mkdir(volumesDir, 0o700)); err != nil {
		return err
	}

	return unpack(root, bufio.NewReader(file))
}

// Finish discards what was pending, all at once and only when all that was made of it is on disk.
func Finish(dir datadir.Dir) error {
	folder, err := os.Open(string(dir))
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()

	if err := errors.Join(unix.Syncfs(int(folder.Fd())), os.RemoveAll(dir.Path(scratch))); err != nil {
		return err
	}
	if err := os.Rename(dir.Path(Pending), dir.Path(scratch)); err != nil {
		return err
	}
	return errors.Join(folder.Sync(), os.RemoveAll(dir.Path(scratch)))
}

func unpack(root *os.Root, tree io.Reader) error {
	var folders []*tar.Header
	err := eachEntry(tree, func(header *tar.Header, content io.Reader) error {
		if !strings.HasPrefix(path.Clean(header.Name), volumesDir+"/") {
			return fmt.Errorf("%s is in no volume", header.Name)
		}
		if err := create(root, header, content); err != nil {
			return err
		}
		if header.Typeflag == tar.TypeDir {
			folders = append(folders, header)
			return nil
		}
		return setMetadata(root, header)
	})
	if err != nil {
		return err
	}

	// Last, since what is made in a folder changes its time and inherits its access lists.
	for _, header := range slices.Backward(folders) {
		if err := setMetadata(root, header); err != nil {
			return err
		}
	}
	return nil
}

func create(root *os.Root, header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(header.Name, 0o700)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, header.Name)
	case tar.TypeLink:
		return root.Link(header.Linkname, header.Name)
	case tar.TypeReg:
		file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(fill(file, content), file.Close())
	}

	for kind, flag := range specialTypes {
		if flag != header.Typeflag {
			continue
		}
		parent, err := root.Open(path.Dir(header.Name))
		if err != nil {
			return err
		}
		device := unix.Mkdev(uint32(header.Devmajor), uint32(header.Devminor))
		return errors.Join(unix.Mknodat(int(parent.Fd()), path.Base(header.Name), kind, int(device)), parent.Close())
	}
	return fmt.Errorf("%s is of no known type", header.Name)
}

// setMetadata gives a file its owner, mode, time and attributes.
func setMetadata(root *os.Root, header *tar.Header) error {
	err := root.Lchown(header.Name, header.Uid, header.Gid)
	if errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("%s belongs to %d:%d, which a cluster without root does not have; purge this folder, restore the backup again, and start it through sudo", header.Name, header.Uid, header.Gid)
	}
	if err != nil || header.Typeflag == tar.TypeSymlink {
		return err
	}

	if err := errors.Join(root.Chmod(header.Name, header.FileInfo().Mode()), root.Chtimes(header.Name, header.ModTime, header.ModTime)); err != nil {
		return err
	}
	if !slices.Contains([]byte{tar.TypeReg, tar.TypeLink, tar.TypeDir}, header.Typeflag) {
		return nil
	}

	file, err := root.Open(header.Name)
	if err != nil {
		return err
	}
	if err := errors.Join(writeAttributes(file, header.PAXRecords), file.Close()); err != nil {
		return fmt.Errorf("setting the attributes of %s: %w", header.Name, err)
	}
	return nil
}
