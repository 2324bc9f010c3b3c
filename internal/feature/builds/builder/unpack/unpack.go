// Package unpack writes an archive that nobody vouches for into a folder, within limits, and nowhere else.
package unpack

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Limits bound what an archive may unpack to.
type Limits struct{ Bytes, Files int64 }

// ErrTooLarge is wrapped by the error for an archive that passes a limit.
var ErrTooLarge = errors.New("the archive is too large")

var errXZ = errors.New("xz is not supported; compress the archive with gzip, bzip2 or zstd")

func startsWith(r *bufio.Reader, magic string) bool {
	start, _ := r.Peek(len(magic)) // A reader that is too short or fails does not start with it.
	return string(start) == magic
}

// Decompress undoes gzip, bzip2 or zstd, and passes anything else on as it is.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	switch {
	case startsWith(buffered, "\x1f\x8b\x08"):
		return gzip.NewReader(buffered)
	case startsWith(buffered, "BZh"):
		return io.NopCloser(bzip2.NewReader(buffered)), nil
	case startsWith(buffered, "\x28\xb5\x2f\xfd"):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case startsWith(buffered, "\xfd7zXZ\x00"):
		return nil, errXZ
	}
	return io.NopCloser(buffered), nil
}

// Archive unpacks a zip archive, or a tar archive that may be compressed, into an existing folder.
func Archive(r io.Reader, dir string, limits Limits) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	into, buffered := &folder{root: root, limits: limits}, bufio.NewReader(r)
	if startsWith(buffered, "PK\x03\x04") {
		return into.unzip(buffered)
	}
	return into.untar(buffered)
}

// An entry is a member of either kind of archive.
type entry struct {
	name     string
	mode     fs.FileMode
	modified time.Time
	// link is the target of a symbolic link or, for a regular file, of a hard link.
	link    string
	content io.Reader
}

type folder struct {
	// root refuses every path that leads outside, through links too.
	root         *os.Root
	limits, used Limits
}

func (f *folder) untar(r io.Reader) error {
	plain, err := Decompress(r)
	if err != nil {
		return err
	}
	defer func() { _ = plain.Close() }()

	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			// Only at its very end does a stream say that it was damaged or cut short.
			_, err = io.Copy(io.Discard, io.LimitReader(plain, 1<<20))
			return err
		case err != nil:
			return fmt.Errorf("this is not a whole tar or zip archive: %w", err)
		case header.Typeflag == tar.TypeXGlobalHeader:
			continue
		}

		member := entry{name: header.Name, mode: header.FileInfo().Mode(), modified: header.ModTime, link: header.Linkname, content: archive}
		if err := f.add(member); err != nil {
			return fmt.Errorf("%q in the archive: %w", header.Name, err)
		}
	}
}

func (f *folder) unzip(r io.Reader) error {
	spool, err := os.CreateTemp("", "zip")
	if err != nil {
		return err
	}
	defer func() { _, _ = spool.Close(), os.Remove(spool.Name()) }()

	size, err := io.Copy(spool, r)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(spool, size)
	if err != nil {
		return fmt.Errorf("this is not a whole zip archive: %w", err)
	}

	for _, file := range archive.File {
		if err := f.addZipped(file); err != nil {
			return fmt.Errorf("%q in the archive: %w", file.Name, err)
		}
	}
	return nil
}

func (f *folder) addZipped(file *zip.File) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()

	member := entry{name: file.Name, mode: file.Mode(), modified: file.Modified, content: content}
	if member.mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, 4096))
		if err != nil {
			return err
		}
		member.link = string(target)
	}
	return f.add(member)
}

func (f *folder) add(e entry) error {
	name := path.Clean(e.name)
	if !filepath.IsLocal(name) {
		return errors.New("its name leads outside the archive's folder")
	}
	if f.used.Files++; f.used.Files > f.limits.Files {
		return fmt.Errorf("%w: it holds more than %d files", ErrTooLarge, f.limits.Files)
	}
	if name == "." {
		return nil
	}

	if err := f.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if e.mode.IsDir() {
		return errors.Join(f.root.MkdirAll(name, 0o755), f.root.Chmod(name, e.mode.Perm()|0o700))
	}

	// A later member replaces an earlier one, and never writes through it.
	if err := f.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch {
	case e.mode&fs.ModeSymlink != 0:
		return f.root.Symlink(e.link, name)
	case !e.mode.IsRegular():
		return errors.New("it is not a file, a folder or a link")
	case e.link != "":
		return f.root.Link(e.link, name)
	}
	return f.write(name, e)
}

func (f *folder) write(name string, e entry) error {
	file, err := f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}

	written, err := io.Copy(file, io.LimitReader(e.content, f.limits.Bytes-f.used.Bytes+1))
	if err := errors.Join(err, file.Chmod(e.mode.Perm()), file.Close()); err != nil {
		return err
	}
	if f.used.Bytes += written; f.used.Bytes > f.limits.Bytes {
		return fmt.Errorf("%w: it unpacks to more than %d MiB", ErrTooLarge, f.limits.Bytes>>20)
	}
	return f.root.Chtimes(name, e.modified, e.modified)
}
