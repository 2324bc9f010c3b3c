package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

var errChanged = errors.New("a volume changed while it was being copied")

// stamp is the same for as long as a file and its content are.
type stamp struct {
	device, inode     uint64
	size              int64
	modified, changed syscall.Timespec
}

func stampOf(stat *syscall.Stat_t) stamp {
	return stamp{stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim}
}

func statOf(info fs.FileInfo, err error) (*syscall.Stat_t, error) {
	if err != nil {
		return nil, err
	}
	return info.Sys().(*syscall.Stat_t), nil
}

type visitor func(name string, stat *syscall.Stat_t) error

// walk visits all that is in a folder, in order, and passes over what disappears. Unlike
// fs.WalkDir it takes names that are not UTF-8.
func walk(ctx context.Context, root *os.Root, folder string, visit visitor) error {
	dir, err := root.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ignoreChanged(err)
	}
	names, err := dir.Readdirnames(0)
	if err := errors.Join(err, dir.Close()); err != nil {
		return ignoreChanged(err)
	}
	slices.Sort(names)

	for _, name := range names {
		name = path.Join(folder, name)
		stat, err := statOf(root.Lstat(name))
		if err := errors.Join(ignoreChanged(err), ctx.Err()); err != nil {
			return err
		}
		if stat == nil {
			continue
		}

		if err := visit(name, stat); err != nil {
			return err
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			if err := walk(ctx, root, name, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// openUnchanged opens a file only if it is still the one that was listed. A pipe put in its place does not hold it up.
func openUnchanged(root *os.Root, name string, listed *syscall.Stat_t) (*os.File, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, asChanged(err)
	}

	stat, err := statOf(file.Stat())
	if err == nil && stampOf(stat) != stampOf(listed) {
		err = errChanged
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// asChanged recognises the errors that come of a file being removed, replaced or cut short.
func asChanged(err error) error {
	for _, sign := range []error{fs.ErrNotExist, io.EOF, unix.ENOTDIR, unix.ELOOP} {
		if errors.Is(err, sign) {
			return errChanged
		}
	}
	return err
}

func ignoreChanged(err error) error {
	if errors.Is(asChanged(err), errChanged) {
		return nil
	}
	return err
}

// attributeRecord starts the name of an extended attribute in a tar header.
const attributeRecord = "SCHILY.xattr."

// readAttributes returns the extended attributes that a pod can set. Others, such as SELinux's label, belong to the host.
func readAttributes(file *os.File) (map[string]string, error) {
	fd := int(file.Fd())
	size, err := unix.Flistxattr(fd, nil)
	if size == 0 || errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	buffer := make([]byte, 64<<10) // The kernel's limit, on a list and on a value.
	if size, err = unix.Flistxattr(fd, buffer); err != nil {
		return nil, err
	}

	records := map[string]string{}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if !strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "system.posix_acl_") && name != "security.capability" {
			continue
		}
		size, err := unix.Fgetxattr(fd, name, buffer)
		if err != nil {
			return nil, err
		}
		records[attributeRecord+attributeEscapes.Replace(name)] = string(buffer[:size])
	}
	return records, nil
}

// A record's name cannot hold "=". These are GNU tar's escapes.
var (
	attributeEscapes   = strings.NewReplacer("%", "%25", "=", "%3D")
	attributeUnescapes = strings.NewReplacer("%25", "%", "%3D", "=")
)

func writeAttributes(file *os.File, records map[string]string) error {
	for record, value := range records {
		if name, found := strings.CutPrefix(record, attributeRecord); found {
			if err := unix.Fsetxattr(int(file.Fd()), attributeUnescapes.Replace(name), []byte(value), 0); err != nil {
				return err
			}
		}
	}
	return nil
}
