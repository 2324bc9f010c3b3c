// Package builderimage serves the images of build pods, which are assembled as they are asked for.
//
// One holds only the builder's program. Any image of the integrated registry can also be had with that
// program as one more layer. A build container runs on such an image, so the node keeps the base from
// build to build, and the pod needs no volume for the program: any volume delays its start by 0.3 s or more.
package builderimage

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

const (
	// repository has an underscore, so that it is no project's.
	repository = "slipway_builder"
	// maxName is the longest name of a repository, with its registry.
	maxName = 255
)

var (
	pinned = regexp.MustCompile(`^[^/]+/([^/]+/[^/:@]+)(?::[^@]+)?@sha256:([0-9a-f]{64})$`)
	// trustStores are where Linux distributions keep their certificate authorities.
	trustStores = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}
)

// Names are the images of a build pod's containers.
type Names struct {
	Gate, Build string
	// Root is the image whose files Build has beside the builder's, or buildjob.NoRoot.
	Root string
}

// A Builder is the builder's program. It is first read when a build needs it.
type Builder struct {
	Program string

	mu    sync.Mutex
	layer *buildjob.Layer
}

// Names returns the images for a build whose strategy is from base, which may be empty.
func (b *Builder) Names(base string) (Names, error) {
	layer, err := b.describe()
	if err != nil {
		return Names{}, err
	}

	name, tag := imagestream.Registry+"/"+repository, ":"+layer.Digest.Hex[:16]
	names := Names{Gate: name + tag, Build: name + tag, Root: buildjob.NoRoot}
	if parts := pinned.FindStringSubmatch(base); parts != nil && imagestream.Integrated(base) {
		if name += "/" + parts[1] + "/" + parts[2]; len(name) <= maxName {
			names.Build, names.Root = name+tag, base
		}
	}
	return names, nil
}

// describe returns the layer that holds the program. It is not compressed, and so is quick to make and to unpack.
func (b *Builder) describe() (buildjob.Layer, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.layer != nil {
		return *b.layer, nil
	}

	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(b.writeLayer(writer)) }()
	digest, size, err := v1.SHA256(reader)
	if err != nil {
		return buildjob.Layer{}, fmt.Errorf("builds need the program slipway-builder beside slipway: %w", err)
	}

	b.layer = &buildjob.Layer{MediaType: types.OCIUncompressedLayer, Size: size, Digest: digest, DiffID: digest}
	return *b.layer, nil
}

// authorities are read once, since the layer must be the same each time that it is written.
var authorities = sync.OnceValue(func() []byte {
	for _, store := range append([]string{os.Getenv("SSL_CERT_FILE")}, trustStores...) {
		if content, err := os.ReadFile(store); err == nil {
			return content
		}
	}
	return nil
})

func (b *Builder) writeLayer(w io.Writer) error {
	program, err := os.Open(b.Program)
	if err != nil {
		return err
	}
	defer func() { _ = program.Close() }()
	info, err := program.Stat()
	if err != nil {
		return err
	}

	archive := tar.NewWriter(w)
	for _, file := range []struct {
		name       string
		mode, size int64
		content    io.Reader
	}{
		{buildjob.Dir + "/", 0o755, 0, strings.NewReader("")},
		{buildjob.TempDir + "/", 0o1777, 0, strings.NewReader("")},
		{buildjob.Authorities, 0o644, int64(len(authorities())), bytes.NewReader(authorities())},
		{buildjob.Program, 0o755, info.Size(), program},
	} {
		if err := archive.WriteHeader(&tar.Header{Name: file.name[1:], Mode: file.mode, Size: file.size}); err != nil {
			return err
		}
		if _, err := io.Copy(archive, file.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// compose returns an image of the base's files and the builder's. It has none of the base's settings,
// which are for the steps: its variables would reach the builder, and its volumes would hide what the steps write.
func compose(base []buildjob.Layer, builder buildjob.Layer) *buildjob.Image {
	return &buildjob.Image{Config: v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH}, Layers: append(base, builder)}
}
