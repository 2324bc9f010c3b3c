// Package backup is the format of an embedded cluster's backup: a gzipped tar of a snapshot of
// etcd and the data folder's lasting files, under their paths in the folder. The folder's marker
// comes first, and so versions the archive.
//
// What belongs to the node is under Pending. A restore leaves it there for the next start, since only
// the supervisor may give files to the pods' users, and only containerd can take images.
package backup

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// The entries that are not files of a running cluster's folder.
const (
	// Snapshot is etcd's snapshot.
	Snapshot = "etcd.snapshot"
	// Pending is the folder of the entries below.
	Pending = "restored"
	// Images is an OCI image layout of the loaded images.
	Images = Pending + "/images"

	contentsFile = Pending + "/contents.json"
	// volumesFile is a tar of the volumes. Its hard links may lead into largeFiles.
	volumesFile = Pending + "/volumes.tar"
	largeFiles  = Pending + "/files"
)

// ErrDamaged says that a file is not a whole backup.
var ErrDamaged = errors.New("is not a whole Slipway backup")

// Contents says what a backup holds beside the objects, the keys and the registry.
type Contents struct {
	Volumes int      `json:"volumes"`
	Images  []string `json:"images,omitempty"`
	// Lacks tells the user, in sentences, what the cluster had and the backup has not.
	Lacks []string `json:"lacks,omitempty"`
}

// Verify reads a backup to its end, and fails unless it is whole and this build can open it.
func Verify(path string) (Contents, error) {
	var marker []byte
	var snapshot bool
	contents := Contents{Lacks: []string{
		"It was made before backups held the contents of volumes, so every volume comes back empty.",
		"It has none of the images from `slipway image load`, so load them again.",
	}}
	err := read(path, func(header *tar.Header, content io.Reader) (err error) {
		switch header.Name {
		case Snapshot:
			snapshot = true
		case datadir.MarkerFile:
			marker, err = io.ReadAll(io.LimitReader(content, 1<<16))
		case contentsFile:
			contents = Contents{}
			err = json.NewDecoder(io.LimitReader(content, 1<<24)).Decode(&contents)
		}
		return err
	})

	if _, opening := errors.AsType[*fs.PathError](err); opening {
		return contents, err
	}
	if err != nil {
		return contents, fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
	}
	if _, err = datadir.ParseMarker(path, marker); errors.Is(err, datadir.ErrForeign) || !snapshot {
		return contents, fmt.Errorf("%s %w", path, ErrDamaged)
	}
	return contents, err
}

// Extract unpacks a verified backup into dir.
func Extract(path string, dir datadir.Dir) error {
	return read(path, func(header *tar.Header, content io.Reader) error {
		target := dir.Path(header.Name)
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		if header.Typeflag == tar.TypeDir { // An empty volume of an older backup.
			return errors.Join(os.MkdirAll(target, 0o700), os.Chmod(target, header.FileInfo().Mode().Perm()))
		}

		file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(fill(file, content), file.Close(), os.Chtimes(target, header.ModTime, header.ModTime))
	})
}

// fill writes content to a new file, with holes for its runs of zeros: a sparse file must not grow to its full size.
func fill(file *os.File, content io.Reader) error {
	holes := &holeWriter{file: file}
	if _, err := io.Copy(holes, content); err != nil {
		return err
	}
	return file.Truncate(holes.size)
}

type holeWriter struct {
	file *os.File
	size int64
}

func (w *holeWriter) Write(block []byte) (int, error) {
	at := w.size
	w.size += int64(len(block))
	for _, b := range block {
		if b != 0 {
			return w.file.WriteAt(block, at)
		}
	}
	return len(block), nil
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

	err = eachEntry(unzipped, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeDir {
			return fmt.Errorf("it holds %q, which no backup does", header.Name)
		}
		return visit(header, content)
	})
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, unzipped) // The checksum is at the very end.
	return err
}

func eachEntry(r io.Reader, visit func(*tar.Header, io.Reader) error) error {
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !filepath.IsLocal(header.Name):
			return fmt.Errorf("it holds %q, which no backup does", header.Name)
		}
		if err := visit(header, archive); err != nil {
			return err
		}
	}
}
