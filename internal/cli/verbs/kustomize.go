package verbs

import (
	"bytes"
	"path/filepath"
	"slices"

	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

func kustomize(dir string) (*manifest.File, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified // As kubectl has it.
	built, err := krusty.MakeKustomizer(options).Run(decodingDisk{filesys.MakeFsOnDisk()}, dir)
	if err != nil {
		return nil, err
	}
	text, err := built.AsYaml()
	if err != nil {
		return nil, err
	}
	return manifest.Read(dir, bytes.NewReader(text))
}

// decodingDisk turns manifests in UTF-16 into UTF-8. Kustomize would keep only their first document.
type decodingDisk struct{ filesys.FileSystem }

func (d decodingDisk) ReadFile(path string) ([]byte, error) {
	content, err := d.FileSystem.ReadFile(path)
	wide := bytes.IndexByte(content, 0) >= 0
	if err != nil || !wide || !slices.Contains(resource.FileExtensions, filepath.Ext(path)) {
		return content, err
	}
	text, err := manifest.Text(path, content)
	return []byte(text), err
}
