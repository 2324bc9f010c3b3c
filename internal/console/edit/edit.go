// Package edit turns an object into YAML for a person to change, and their change into a patch that overwrites
// nobody else's.
package edit

import (
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/planschema"
)

// Editable returns a copy of an object without what the cluster writes. It keeps the UID.
func Editable(obj *unstructured.Unstructured) *unstructured.Unstructured {
	editable := obj.DeepCopy()
	delete(editable.Object, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(editable.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(editable.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if len(editable.GetAnnotations()) == 0 {
		editable.SetAnnotations(nil)
	}
	return editable
}

// A ConflictError names the fields that two people have changed in different ways.
type ConflictError struct{ Fields []string }

func (e *ConflictError) Error() string {
	return "since you opened it, someone else has changed " + strings.Join(e.Fields, ", ")
}

// Patch returns a merge patch that does to current what the visitor did to opened, an Editable copy of an earlier
// version. It applies only to that version of current. A list counts as one field.
func Patch(opened, edited, current *unstructured.Unstructured) ([]byte, error) {
	switch {
	case opened.GetUID() != current.GetUID():
		return nil, errors.New("since you opened it, the object was deleted and made again")
	case edited.GroupVersionKind() != opened.GroupVersionKind() || edited.GetName() != opened.GetName() || edited.GetNamespace() != opened.GetNamespace():
		return nil, errors.New("an object's apiVersion, kind, name and namespace cannot be changed")
	case edited.Object["status"] != nil:
		return nil, errors.New("the status is the cluster's to write; leave it out")
	}

	was, mine, theirs := withMaps(opened), withMaps(edited), withMaps(Editable(current))
	if fields := conflicts("", was.Object, mine.Object, theirs.Object); len(fields) > 0 {
		return nil, &ConflictError{fields}
	}

	mine.SetResourceVersion(current.GetResourceVersion())
	return client.MergeFrom(was).Data(mine)
}

// withMaps returns a copy whose annotations are there even if empty, so that removing those that are shown
// leaves the one that is not.
func withMaps(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	if value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "annotations"); value == nil {
		obj.SetAnnotations(map[string]string{})
	}
	return obj
}

func conflicts(path string, was, mine, theirs any) []string {
	if planschema.Same(was, mine) || planschema.Same(was, theirs) || planschema.Same(mine, theirs) {
		return nil
	}
	wasMap, _ := was.(map[string]any)
	myMap, mineIsMap := mine.(map[string]any)
	theirMap, theirsIsMap := theirs.(map[string]any)
	if !mineIsMap || !theirsIsMap {
		return []string{strings.TrimPrefix(path, ".")}
	}

	var fields []string
	keys := slices.Concat(slices.Collect(maps.Keys(wasMap)), slices.Collect(maps.Keys(myMap)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		fields = append(fields, conflicts(path+"."+key, wasMap[key], myMap[key], theirMap[key])...)
	}
	return fields
}
