// Package imagefile assembles container images from files, with no container
// engine. The same files always give the same digest.
package imagefile

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// File is an entry of an image: a link if Link is set, a folder if its path
// ends in a slash, and otherwise a regular file.
type File struct {
	Mode    int64
	Content []byte
	Link    string
}

// Build returns a Linux image of one layer, which holds files by their paths.
func Build(arch string, config v1.Config, files map[string]File) (v1.Image, error) {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{Architecture: arch, OS: "linux", RootFS: v1.RootFS{Type: "layers"}, Config: config})
	if err != nil {
		return nil, err
	}
	return Extend(base, files)
}

// Extend returns base with one more layer, which holds files by their paths.
func Extend(base v1.Image, files map[string]File) (v1.Image, error) {
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		file := files[path]
		header := &tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: file.Mode, Size: int64(len(file.Content))}
		if file.Link != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, file.Link
		}
		headerErr := archive.WriteHeader(header)
		if _, err := archive.Write(file.Content); errors.Join(headerErr, err) != nil {
			return nil, errors.Join(headerErr, err)
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// Write writes image as a docker archive, under a name such as localhost/app:1.
func Write(w io.Writer, reference string, image v1.Image) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	return tarball.Write(tag, image, w)
}

// WriteFile writes such an archive to a file.
func WriteFile(path, reference string, image v1.Image) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := errors.Join(Write(file, reference, image), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
