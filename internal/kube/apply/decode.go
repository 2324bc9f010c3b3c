// Package apply reads Slipway's own manifests, and writes them to a cluster that may still be starting.
package apply

import (
	"errors"
	"fmt"
	"io"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Object is one manifest.
type Object = *unstructured.Unstructured

// Decode returns the objects of a stream of YAML or JSON.
func Decode(r io.Reader) ([]Object, error) {
	var objects []Object
	for documents := yaml.NewYAMLOrJSONDecoder(r, 4096); ; {
		var document runtime.RawExtension
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case len(document.Raw) == 0:
			continue
		}

		obj := &unstructured.Unstructured{}
		if err := utiljson.Unmarshal(document.Raw, &obj.Object); err != nil {
			return nil, err
		}
		if obj.GetAPIVersion() == "" || obj.GetKind() == "" || obj.GetName() == "" {
			return nil, fmt.Errorf("object %d lacks apiVersion, kind or metadata.name", len(objects)+1)
		}
		objects = append(objects, obj)
	}
}

// Describe names an object in a message.
func Describe(obj Object) string {
	return obj.GetKind() + " " + path.Join(obj.GetNamespace(), obj.GetName())
}
