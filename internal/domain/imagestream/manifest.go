package imagestream

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// placeholdersAnnotation holds, by container, the image that a workload's manifest has where a trigger
// supplies the real one. A manifest that comes again with that image does not ask for it to run.
const placeholdersAnnotation = "slipway.io/placeholder-images"

// IsBlank reports whether an image is left for a trigger to fill in.
func IsBlank(image string) bool { return strings.TrimSpace(image) == "" }

// Placeholders returns the placeholder images of a workload, by container. The result is never nil.
func Placeholders(workload metav1.Object) map[string]string {
	return MapAnnotation(workload, placeholdersAnnotation)
}

// SetPlaceholders replaces the placeholder images of a workload.
func SetPlaceholders(workload metav1.Object, images map[string]string) {
	SetMapAnnotation(workload, placeholdersAnnotation, images)
}

// MapAnnotation returns the map that an annotation holds as JSON, or an empty one.
func MapAnnotation(obj metav1.Object, key string) map[string]string {
	var values map[string]string
	if json.Unmarshal([]byte(obj.GetAnnotations()[key]), &values) != nil || values == nil {
		return map[string]string{}
	}
	return values
}

// SetMapAnnotation stores a map in an annotation, or removes the annotation if the map is empty.
func SetMapAnnotation(obj metav1.Object, key string, values map[string]string) {
	if len(values) == 0 {
		delete(obj.GetAnnotations(), key)
		return
	}

	encoded, _ := json.Marshal(values) // Strings always encode.
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: string(encoded)}))
}

// ReleaseImages takes the platform off the field managers of an applied workload whose images it owns, and
// reports whether it was one. Stored workloads can have such an owner, and every apply would conflict with it.
func ReleaseImages(workload metav1.Object) bool {
	applies := func(e metav1.ManagedFieldsEntry) bool { return e.Operation == metav1.ManagedFieldsOperationApply }
	ownsImages := func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == "slipway" && !applies(e) && e.FieldsV1 != nil && bytes.Contains(e.FieldsV1.GetRawBytes(), []byte(`"f:image"`))
	}

	entries := workload.GetManagedFields()
	if !slices.ContainsFunc(entries, applies) || !slices.ContainsFunc(entries, ownsImages) {
		return false
	}
	workload.SetManagedFields(slices.DeleteFunc(slices.Clone(entries), ownsImages))
	return true
}
