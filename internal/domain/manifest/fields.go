package manifest

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// A template may hold a parameter where a number or a list belongs, so its objects cannot be decoded into
// their types. These functions reach into them as they are.

// Field returns the value at a path, or nil.
func Field(fields map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	return value
}

// Map returns the map at a path, itself and not a copy, or nil.
func Map(fields map[string]any, path ...string) map[string]any {
	found, _ := Field(fields, path...).(map[string]any)
	return found
}

// Maps returns the maps in the list at a path, themselves and not copies.
func Maps(fields map[string]any, path ...string) (found []map[string]any) {
	items, _ := Field(fields, path...).([]any)
	for _, item := range items {
		if inner, ok := item.(map[string]any); ok {
			found = append(found, inner)
		}
	}
	return found
}

// setDefault sets a field that has no value, if there is a map to set it in.
func setDefault(fields map[string]any, name string, value any) {
	if fields != nil && fields[name] == nil {
		fields[name] = value
	}
}

// move gives a field, if it is set, another path within its map.
func move(fields map[string]any, from string, to ...string) {
	if value, found := fields[from]; found {
		delete(fields, from)
		_ = unstructured.SetNestedField(fields, value, to...)
	}
}
