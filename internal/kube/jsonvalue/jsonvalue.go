// Package jsonvalue works on values that were decoded from JSON.
package jsonvalue

import (
	"encoding/json"
	"maps"
	"strings"
)

// Merge returns over laid on base, and changes neither. Objects merge; lists and scalars replace.
func Merge(base, over map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, base)
	for key, value := range over {
		under, both := merged[key].(map[string]any)
		if inner, isObject := value.(map[string]any); isObject && both {
			value = Merge(under, inner)
		}
		merged[key] = value
	}
	return merged
}

// Encode returns a value as JSON, with <, > and & as they are. With no indent it is one line.
func Encode(value any, indent string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // It came from JSON.
	return strings.TrimSpace(out.String())
}

// Text returns a JSON value for people: a string as it is, and anything else as JSON.
func Text(value any) string {
	if s, isString := value.(string); isString {
		return s
	}
	return Encode(value, "")
}
