package kinds

import (
	_ "embed"
	"encoding/json"
	"io/fs"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/runtime"
)

//go:embed support.yaml
var support []byte

// Manifests holds the CRDs, their objects, and what the operators need in order to run.
var Manifests fs.FS = manifests{}

// manifests are made when they are read, which most commands never do.
type manifests struct{}

func (manifests) Open(name string) (fs.File, error) {
	const defined = "kinds.yaml"
	files := fstest.MapFS{"support.yaml": {Data: support}, defined: {}}
	if name == defined {
		var err error
		if files[defined].Data, err = definitions(); err != nil {
			return nil, err
		}
	}
	return files.Open(name)
}

// definitions returns a stream of JSON objects.
func definitions() (stream []byte, err error) {
	var objects []map[string]any
	for _, kind := range All() {
		crd, err := runtime.DefaultUnstructuredConverter.ToUnstructured(kind.crd())
		if err != nil {
			return nil, err
		}
		delete(crd, "status")
		objects = append(objects, crd)
		if kind.Key.Name != "" {
			objects = append(objects, kind.Default().Object)
		}
	}
	for _, obj := range objects {
		content, err := json.Marshal(obj)
		if err != nil {
			return nil, err
		}
		stream = append(append(stream, content...), '\n')
	}
	return stream, nil
}
