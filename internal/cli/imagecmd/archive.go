package imagecmd

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// openArchive returns the one image, or manifest list, of a docker or OCI archive, which may be gzipped.
func openArchive(path string) (image remote.Taggable, cleanUp func(), err error) {
	open := func() (io.ReadCloser, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		if unzipped, err := gzip.NewReader(file); err == nil {
			return struct {
				io.Reader
				io.Closer
			}{unzipped, file}, nil
		}
		_, err = file.Seek(0, io.SeekStart)
		return file, err
	}
	if _, err := tarball.LoadManifest(open); err == nil {
		image, err := tarball.Image(open, nil)
		return image, func() {}, err
	}
	dir, err := os.MkdirTemp("", "slipway-push-")
	if err != nil {
		return nil, nil, err
	}
	cleanUp = func() { _ = os.RemoveAll(dir) }
	if err = unpack(open, dir); err == nil {
		image, err = readLayout(dir)
	}
	if err != nil {
		cleanUp()
	}
	return image, cleanUp, err
}

var errNoArchive = errors.New("it is not a docker or OCI archive")

func unpack(open tarball.Opener, dir string) error {
	content, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%w: %w", errNoArchive, err)
		}
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			continue
		}
		path := filepath.Join(dir, header.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive)
		if err := errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("unpacking %s: %w", header.Name, err)
		}
	}
}

func readLayout(dir string) (remote.Taggable, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, errNoArchive
	}
	listed, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	if len(listed.Manifests) != 1 {
		return nil, fmt.Errorf("it holds %d images, and a push takes one", len(listed.Manifests))
	}
	only := listed.Manifests[0]
	if only.MediaType.IsIndex() {
		return index.ImageIndex(only.Digest)
	}
	return index.Image(only.Digest)
}
