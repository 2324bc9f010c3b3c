package records

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// SetGuard takes the guard off a record, or puts it back if its object has
// finalizers, for when no server is running. It reports whether it changed rec.
func SetGuard(rec *unstructured.Unstructured, on bool) bool {
	var obj metav1.PartialObjectMetadata
	data, _, _ := unstructured.NestedString(rec.Object, "object", "data")
	readable := json.Unmarshal([]byte(data), &obj) == nil

	r := record{ObjectMeta: metav1.ObjectMeta{Finalizers: rec.GetFinalizers()}}
	r.setGuard(on && readable && len(obj.Finalizers) > 0 && rec.GetDeletionTimestamp() == nil)
	changed := !slices.Equal(r.Finalizers, rec.GetFinalizers())
	rec.SetFinalizers(r.Finalizers)
	return changed
}
