package gate

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"log"
	"net/http"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/feature/builds/builder/unpack"
)

// blob is a layer whose content is in a file, or in the platform's cache.
type blob struct {
	layer buildjob.Layer
	open  func() (io.ReadCloser, error)
}

func (b blob) Digest() (v1.Hash, error)            { return b.layer.Digest, nil }
func (b blob) DiffID() (v1.Hash, error)            { return b.layer.DiffID, nil }
func (b blob) Size() (int64, error)                { return b.layer.Size, nil }
func (b blob) MediaType() (types.MediaType, error) { return b.layer.MediaType, nil }
func (b blob) Compressed() (io.ReadCloser, error)  { return b.open() }

func (g *gate) remember(b blob) error {
	layer, err := partial.CompressedToLayer(b)
	if err == nil {
		g.layers.Store(b.layer.Digest.String(), layer)
	}
	return err
}

func (g *gate) layer(digest string) (v1.Layer, error) {
	found, _ := g.layers.Load(digest)
	layer, known := found.(v1.Layer)
	if !known {
		return nil, fmt.Errorf("layer %s is no part of this build", digest)
	}
	return layer, nil
}

// getLayer sends a layer as a plain tar archive, so that the two containers share the work of unpacking it.
func (g *gate) getLayer(_ context.Context, r *http.Request) (any, error) {
	layer, err := g.layer(r.PathValue("digest"))
	if err != nil {
		return nil, err
	}
	compressed, err := layer.Compressed()
	if err != nil {
		return nil, err
	}

	return stream(func(w io.Writer) error {
		defer func() { _ = compressed.Close() }()
		plain, err := unpack.Decompress(compressed)
		if err != nil {
			return err
		}
		return copyOf(plain)(w)
	}), nil
}

func (g *gate) getCached(ctx context.Context, r *http.Request) (any, error) {
	layer := g.platform.cached(ctx, r.PathValue("key"))
	if layer == nil || layer.Size == 0 {
		return layer, nil
	}

	open := func() (io.ReadCloser, error) { return g.platform.get(ctx, "/layers/"+layer.Digest.Hex) }
	return layer, g.remember(blob{*layer, open})
}

// addLayer keeps the tar archive of a step, and caches it in the background if the request gives a key.
func (g *gate) addLayer(ctx context.Context, r *http.Request) (any, error) {
	layer, file, err := compress(r.Body)
	if err == nil && file != "" {
		err = g.remember(blob{layer, func() (io.ReadCloser, error) { return os.Open(file) }})
	}
	if err != nil {
		return nil, fmt.Errorf("keeping the layer: %w", err)
	}

	if key := r.URL.Query().Get("key"); key != "" {
		g.background.Go(func() {
			if err := g.platform.cache(ctx, key, layer, file); err != nil {
				log.Printf("layer %s is not cached: %v", layer.Digest, err)
			}
		})
	}
	return layer, nil
}

// compress writes a tar archive to a file, in one pass that also gives both of its digests. No bytes at all make an empty layer.
func compress(archive io.Reader) (layer buildjob.Layer, path string, err error) {
	input := bufio.NewReaderSize(archive, 256<<10)
	if _, err := input.Peek(1); errors.Is(err, io.EOF) {
		return layer, "", nil
	}

	file, err := os.CreateTemp("", "layer")
	if err != nil {
		return layer, "", err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	plain, compressed := sha256.New(), sha256.New()
	output := bufio.NewWriterSize(io.MultiWriter(file, compressed), 256<<10)
	zipped := gzip.NewWriter(output)
	_, err = io.Copy(io.MultiWriter(zipped, plain), input)
	if err := errors.Join(err, zipped.Close(), output.Flush()); err != nil {
		return layer, "", err
	}

	size, err := file.Seek(0, io.SeekCurrent)
	return buildjob.Layer{MediaType: types.OCILayer, Size: size, Digest: sum(compressed), DiffID: sum(plain)}, file.Name(), err
}

func sum(h hash.Hash) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(h.Sum(nil))}
}
