// Package backup is the format of an embedded cluster's backup: a gzipped tar
// of a snapshot of etcd and the data folder's lasting files, under their paths
// in the folder. The folder's marker comes first, and so versions the archive.
package backup

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// Snapshot is the entry that holds etcd's snapshot.
const Snapshot = "etcd.snapshot"

// ErrDamaged says that a file is not a whole backup.
var ErrDamaged = errors.New("is not a whole Slipway backup")

// Write archives dir, with the snapshot in the given file. Taking the snapshot
// first means that every image that it names is among the files.
func Write(w io.Writer, dir datadir.Dir, snapshot string) error {
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	archive := tar.NewWriter(zipped)
	if err := errors.Join(addFile(archive, datadir.MarkerFile, dir.Path(datadir.MarkerFile)), addFile(archive, Snapshot, snapshot)); err != nil {
		return err
	}
	for _, top := range []string{"pki", "platform", "volumes"} {
		err := fs.WalkDir(os.DirFS(string(dir)), top, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case top == "pki" && entry.Name() == "kubeconfig": // It names this folder's paths, and is written at each start.
			case entry.Type().IsRegular():
				err = addFile(archive, name, dir.Path(name))
			case entry.IsDir() && filepath.Dir(name) == "volumes":
				// A copy of files that are being written would not be one that a database
				// can open, so a volume comes back empty.
				if err = archive.WriteHeader(&tar.Header{Name: name + "/", Mode: 0o777}); err == nil {
					return fs.SkipDir
				}
			}
			if errors.Is(err, fs.ErrNotExist) { // The cluster runs, and deletes files.
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func addFile(archive *tar.Writer, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: info.Size(), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, info.Size())
	return err
}

// Verify reads a backup to its end, and fails unless it is whole and this build can open it.
func Verify(path string) error {
	var marker []byte
	var snapshot bool
	err := read(path, func(header *tar.Header, content io.Reader) (err error) {
		snapshot = snapshot || header.Name == Snapshot
		if header.Name == datadir.MarkerFile {
			marker, err = io.ReadAll(io.LimitReader(content, 1<<16))
		}
		return err
	})
	if _, opening := errors.AsType[*fs.PathError](err); opening {
		return err
	}
	if err != nil {
		return fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
	}
	if _, err = datadir.ParseMarker(path, marker); errors.Is(err, datadir.ErrForeign) || !snapshot {
		return fmt.Errorf("%s %w", path, ErrDamaged)
	}
	return err
}

// Extract unpacks a verified backup into dir.
func Extract(path string, dir datadir.Dir) error {
	return read(path, func(header *tar.Header, content io.Reader) error {
		target := dir.Path(header.Name)
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		if header.Typeflag == tar.TypeDir {
			return errors.Join(os.MkdirAll(target, 0o700), os.Chmod(target, header.FileInfo().Mode().Perm()))
		}
		file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close(), os.Chtimes(target, header.ModTime, header.ModTime))
	})
}

func read(path string, visit func(*tar.Header, io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, unzipped) // The checksum is at the very end.
			return err
		case err != nil:
			return err
		case !filepath.IsLocal(header.Name) || header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeDir:
			return fmt.Errorf("it holds %q, which no backup does", header.Name)
		}
		if err := visit(header, archive); err != nil {
			return err
		}
	}
}
