package imagefile

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// AddFolder adds the host's folder source, and all in it, to files at target.
// Owners and times are dropped, and of the special modes only the sticky bit is kept.
func AddFolder(files map[string]File, target, source string) error {
	return filepath.WalkDir(source, func(onHost string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative, err := filepath.Rel(source, onHost)
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		// An image's user is not the files' owner, so it must be able to read whatever the umask was.
		name, file := path.Join("/", target, filepath.ToSlash(relative)), File{Mode: int64(info.Mode().Perm()) | 0o444}
		if file.Mode&0o100 != 0 {
			file.Mode |= 0o111
		}
		if info.Mode()&fs.ModeSticky != 0 {
			file.Mode |= 0o1000
		}
		switch {
		case name == "/":
			return nil
		case entry.IsDir():
			name += "/"
		case entry.Type() == fs.ModeSymlink:
			file.Link, err = os.Readlink(onHost)
		case entry.Type().IsRegular():
			file.Content, err = os.ReadFile(onHost)
		default:
			return nil
		}
		files[name] = file
		return err
	})
}
