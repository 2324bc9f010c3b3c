package imagestream

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// placeholdersAnnotation holds, by container, the image that a workload's manifest has where a trigger
// supplies the real one. A manifest that comes again with that image does not ask for it to run.
const placeholdersAnnotation = "slipway.io/placeholder-images"

// IsBlank reports whether an image is left for a trigger to fill in.
func IsBlank(image string) bool { return strings.TrimSpace(image) == "" }

// Placeholders returns the placeholder images of a workload, by container. The result is never nil.
func Placeholders(workload metav1.Object) map[string]string {
	var images map[string]string
	if json.Unmarshal([]byte(workload.GetAnnotations()[placeholdersAnnotation]), &images) != nil || images == nil {
		return map[string]string{}
	}
	return images
}

// SetPlaceholders replaces the placeholder images of a workload.
func SetPlaceholders(workload metav1.Object, images map[string]string) {
	annotations := workload.GetAnnotations()
	if len(images) == 0 {
		delete(annotations, placeholdersAnnotation)
		return
	}

	if annotations == nil {
		annotations = map[string]string{}
	}
	encoded, _ := json.Marshal(images) // Strings always encode.
	annotations[placeholdersAnnotation] = string(encoded)
	workload.SetAnnotations(annotations)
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
