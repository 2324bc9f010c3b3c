package buildjob

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A Layer describes a layer without holding it. The zero Layer stands for a step that changed no file.
type Layer struct {
	MediaType types.MediaType `json:",omitempty"`
	Size      int64           `json:",omitempty"`
	Digest    v1.Hash         `json:",omitzero"`
	DiffID    v1.Hash         `json:",omitzero"`
}

// An Image is a configuration and its layers, from the bottom up.
type Image struct {
	Config v1.ConfigFile
	Layers []Layer
}

// ociTypes give the names that Docker's kinds of layer have in an OCI manifest.
var ociTypes = map[types.MediaType]types.MediaType{
	types.DockerLayer:             types.OCILayer,
	types.DockerUncompressedLayer: types.OCIUncompressedLayer,
}

// ImageOf describes an image of a registry.
func ImageOf(manifest *v1.Manifest, config *v1.ConfigFile) (*Image, error) {
	if len(manifest.Layers) != len(config.RootFS.DiffIDs) {
		return nil, fmt.Errorf("the image has %d layers, but its configuration lists %d", len(manifest.Layers), len(config.RootFS.DiffIDs))
	}

	image := &Image{Config: *config}
	for i, layer := range manifest.Layers {
		if oci, renamed := ociTypes[layer.MediaType]; renamed {
			layer.MediaType = oci
		}
		image.Layers = append(image.Layers, Layer{MediaType: layer.MediaType, Size: layer.Size, Digest: layer.Digest, DiffID: config.RootFS.DiffIDs[i]})
	}
	return image, nil
}

// Clone returns a copy that shares nothing with the image.
func (i *Image) Clone() *Image {
	return &Image{Config: *i.Config.DeepCopy(), Layers: slices.Clone(i.Layers)}
}

// DiffIDs identify the image's files.
func (i *Image) DiffIDs() []v1.Hash {
	ids := make([]v1.Hash, len(i.Layers))
	for n, layer := range i.Layers {
		ids[n] = layer.DiffID
	}
	return ids
}

// Encode returns the image's OCI manifest and configuration. The same image always gives the same bytes.
func (i *Image) Encode() (manifest, config []byte, err error) {
	file := i.Config
	file.RootFS = v1.RootFS{Type: "layers", DiffIDs: i.DiffIDs()}
	if config, err = json.Marshal(file); err != nil {
		return nil, nil, err
	}

	described := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Layers: []v1.Descriptor{}}
	described.Config = v1.Descriptor{MediaType: types.OCIConfigJSON, Size: int64(len(config)), Digest: Digest(config)}
	for _, layer := range i.Layers {
		described.Layers = append(described.Layers, v1.Descriptor{MediaType: layer.MediaType, Size: layer.Size, Digest: layer.Digest})
	}
	manifest, err = json.Marshal(described)
	return manifest, config, err
}

// Digest returns the digest of a manifest or a configuration.
func Digest(content []byte) v1.Hash {
	digest, _, _ := v1.SHA256(bytes.NewReader(content)) // Reading from memory cannot fail.
	return digest
}

// LayerHeader carries the Layer, as JSON, of a request that stores one in the cache.
const LayerHeader = "Slipway-Layer"
