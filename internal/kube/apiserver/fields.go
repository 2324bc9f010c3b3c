package apiserver

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AllowFields names the fields that selectors may use on a kind. NewStore
// calls it; a virtual resource with fields beyond name and namespace must too.
func AllowFields(scheme *runtime.Scheme, kind schema.GroupVersionKind, names ...string) error {
	return scheme.AddFieldLabelConversionFunc(kind, func(name, value string) (string, string, error) {
		if !slices.Contains(names, name) {
			return "", "", fmt.Errorf("%q is not a selectable field of %s; those are %s", name, kind.Kind, strings.Join(names, ", "))
		}
		return name, value, nil
	})
}
