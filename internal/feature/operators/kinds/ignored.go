package kinds

import (
	"fmt"
	"maps"
	"slices"
)

// Ignored returns the paths of the fields that are set in spec and that nothing acts on.
func (k *Kind) Ignored(spec map[string]any) []string { return ignoredIn("spec", spec, k.spec) }

func ignoredIn(path string, values map[string]any, known fields) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch schema, found := known[name]; {
		case found:
			paths = append(paths, ignored(path+"."+name, values[name], schema)...)
		case !Unset(values[name]):
			paths = append(paths, path+"."+name)
		}
	}
	return paths
}

func ignored(path string, value any, schema property) (paths []string) {
	switch value := value.(type) {
	case map[string]any:
		if schema.Properties != nil {
			return ignoredIn(path, value, schema.Properties)
		}
	case []any:
		for i := 0; i < len(value) && schema.Items != nil; i++ {
			paths = append(paths, ignored(fmt.Sprintf("%s[%d]", path, i), value[i], *schema.Items.Schema)...)
		}
	}
	return paths
}

// Unset reports whether value says nothing. Clients with Go types send such values for the fields that they leave out.
func Unset(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			if !Unset(inner) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}
