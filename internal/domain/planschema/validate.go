package planschema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"k8s.io/apimachinery/pkg/runtime"
)

// maxDescribed is how many violations a message names.
const maxDescribed = 20

// A Violation is one way in which parameters break a schema.
type Violation struct {
	// Path leads to the value, also to one that is missing or unknown. It is empty for the parameters as a whole.
	Path []string
	// Kind is the rule that is broken. It is nil for one of the platform's own limits.
	Kind jsonschema.ErrorKind
	// Message may quote the value.
	Message string
}

// CheckSize fails if encoded parameters are too large.
func CheckSize(data []byte) error {
	if len(data) > MaxParameters {
		return fmt.Errorf("the parameters take %d KiB; the limit is %d KiB", (len(data)+1023)>>10, MaxParameters>>10)
	}
	return nil
}

// Validate returns what a schema refuses, in a stable order. Under a schema that is missing, cannot
// be used or takes too long, the broker is the judge.
func Validate(schema *runtime.RawExtension, values map[string]any) []Violation {
	data, err := json.Marshal(values)
	if err = cmp.Or(err, CheckSize(data)); err != nil {
		return []Violation{{Message: err.Error()}}
	}

	values = Decode(data)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !InRange(values[name]) {
			return []Violation{{Path: []string{name}, Message: "holds a number that is out of range; give it as a string"}}
		}
	}

	if schema == nil {
		return nil
	}
	compiled, err := compile(schema.Raw)
	if err != nil {
		return nil
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](validate(compiled, values)); ok {
		return violationsOf(invalid)
	}
	return nil
}

// ValidateUpdate is Validate for an update. An instance's spec keeps the parameters that can be set
// only at provisioning, and a closed schema has no place for them. Those that are unchanged are left
// out of what is sent, and a change of one is refused.
func ValidateUpdate(schema *runtime.RawExtension, values map[string]any, unchanged func(name string) bool) (toSend map[string]any, _ []Violation) {
	toSend = map[string]any{}
	maps.Copy(toSend, values)
	for _, v := range Validate(schema, values) {
		if v.hasNoPlace() && unchanged(v.Path[0]) {
			delete(toSend, v.Path[0])
		}
	}

	violations := Validate(schema, toSend)
	for i, v := range violations {
		if v.hasNoPlace() {
			violations[i].Message = "is unknown, or cannot be changed after provisioning"
		}
	}
	return toSend, violations
}

// hasNoPlace reports whether the schema takes no parameter of this name at all.
func (v Violation) hasNoPlace() bool {
	switch v.Kind.(type) {
	case *kind.AdditionalProperties, *kind.FalseSchema:
		return len(v.Path) == 1
	}
	return false
}

// Refusal returns an error that names the violations, or nil. It quotes no value of a secret parameter.
func Refusal(violations []Violation, secret func(name string) bool) error {
	if len(violations) == 0 {
		return nil
	}
	return errors.New("the plan does not accept these parameters: " + describe(violations, "parameter", secret))
}

func describe(violations []Violation, noun string, secret func(name string) bool) string {
	var sentences []string
	for _, v := range violations[:min(len(violations), maxDescribed)] {
		sentences = append(sentences, v.sentence(noun, len(v.Path) > 0 && secret != nil && secret(v.Path[0])))
	}

	text := strings.Join(slices.Compact(sentences), ", ")
	if more := len(violations) - maxDescribed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func (v Violation) sentence(noun string, secret bool) string {
	if len(v.Path) == 0 {
		return v.Message
	}

	subject := fmt.Sprintf("%s %q", noun, strings.Join(v.Path, "."))
	switch v.Kind.(type) {
	case nil, *kind.Required, *kind.AdditionalProperties, *kind.FalseSchema:
		return subject + " " + v.Message
	}
	if secret {
		return fmt.Sprintf("%s, from a Secret, breaks the schema's %q rule", subject, strings.Join(v.Kind.KeywordPath(), "."))
	}
	return subject + ": " + v.Message
}

// violationsOf returns the root causes of an error.
func violationsOf(err *jsonschema.ValidationError) []Violation {
	violations := appendCauses(nil, err)

	compare := func(a, b Violation) int {
		return cmp.Or(slices.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	}
	slices.SortFunc(violations, compare)
	return slices.CompactFunc(violations, func(a, b Violation) bool { return compare(a, b) == 0 })
}

func appendCauses(found []Violation, err *jsonschema.ValidationError) []Violation {
	for _, cause := range err.Causes {
		found = appendCauses(found, cause)
	}
	add := func(message string, property ...string) {
		found = append(found, Violation{Path: slices.Concat(err.InstanceLocation, property), Kind: err.ErrorKind, Message: message})
	}

	switch what := err.ErrorKind.(type) {
	case *kind.Required:
		for _, missing := range what.Missing {
			add("is required", missing)
		}
	case *kind.AdditionalProperties:
		for _, extra := range what.Properties {
			add("is unknown", extra)
		}
	case *kind.FalseSchema:
		add("is not allowed")
	default:
		if len(err.Causes) == 0 {
			_, detail, _ := strings.Cut((&jsonschema.ValidationError{ErrorKind: what}).Error(), ": ")
			add(detail)
		}
	}
	return found
}
