package form

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/slipway-project/slipway/internal/domain/planschema"
)

// Read takes in what was entered in a generated form, and returns it as parameters. Any problems are on the form.
func (f *Form) Read(entered url.Values) map[string]any {
	f.Fill(entered)

	values := map[string]any{}
	for _, object := range f.objects {
		if f.shows(object) {
			objectAt(values, object.path)
		}
	}
	for _, in := range f.Fields {
		if in.Value == "" || in.Problem != "" || in.switches || !f.shows(in) {
			continue
		}

		value, err := in.value()
		whole, isObject := value.(map[string]any)
		switch last := len(in.path) - 1; {
		case err != nil:
			in.Problem = err.Error()
		case last >= 0:
			objectAt(values, in.path[:last])[in.path[last]] = value
		case isObject:
			values = whole
		default:
			in.Problem = "This must be a JSON object, in braces."
		}
	}

	f.report(planschema.Validate(f.schema, values))
	return values
}

func objectAt(values map[string]any, path []string) map[string]any {
	for _, name := range path {
		inner, exists := values[name].(map[string]any)
		if !exists {
			inner = map[string]any{}
			values[name] = inner
		}
		values = inner
	}
	return values
}

// decimal takes numbers as people write them. An exponent of more digits would be costly to validate.
var decimal = regexp.MustCompile(`^(?:\+|(-))?(\d*)(?:\.(\d*))?([eE][+-]?\d{1,3})?$`)

func (in *Field) value() (any, error) {
	switch in.Control {
	case Select:
		return in.choice().value, nil
	case JSON:
		value, err := decode(in.Value)
		if err != nil {
			return nil, fmt.Errorf("this is not JSON: %w", err)
		}
		return value, nil
	case Number:
		return number(strings.TrimSpace(in.Value))
	}
	return in.Value, nil
}

// number spells a number as JSON does, and keeps every digit that counts.
func number(text string) (json.Number, error) {
	m := decimal.FindStringSubmatch(text)
	if m == nil || m[2]+m[3] == "" {
		return "", errors.New("this must be a number, such as 3 or 0.5")
	}
	digits := strings.TrimSuffix(cmp.Or(strings.TrimLeft(m[2], "0"), "0")+"."+m[3], ".")
	return json.Number(m[1] + digits + m[4]), nil
}

// report marks the fields that violations are about. When a oneOf fails, each of its alternatives objects. What the
// others say of the chosen one is not worth showing, unless there is nothing else.
func (f *Form) report(violations []planschema.Violation) {
	var doubtful []planschema.Violation
	for _, violation := range violations {
		if in := f.nearest(violation.Path); in != nil && in.Control == Select && in.Value != "" {
			doubtful = append(doubtful, violation)
		} else {
			f.mark(violation)
		}
	}
	if f.OK() && len(doubtful) > 0 {
		f.mark(doubtful[0])
	}
}

// nearest returns the shown field that holds the value at a path, or nil.
func (f *Form) nearest(path []string) (found *Field) {
	for _, in := range f.Fields {
		within := len(in.path) <= len(path) && slices.Equal(in.path, path[:len(in.path)])
		if within && f.shows(in) && (found == nil || len(in.path) >= len(found.path)) {
			found = in
		}
	}
	return found
}

func (f *Form) mark(violation planschema.Violation) {
	located := strings.TrimPrefix(strings.Join(violation.Path, ".")+": "+violation.Message, ": ")
	switch in := f.nearest(violation.Path); {
	case in == nil:
		f.Problem = cmp.Or(f.Problem, located)
	case len(in.path) == len(violation.Path):
		in.Problem = cmp.Or(in.Problem, advice(violation))
	default:
		in.Problem = cmp.Or(in.Problem, located)
	}
}

// advice words the commonest violations as what to do.
func advice(violation planschema.Violation) string {
	number := func(r *big.Rat) float64 { f, _ := r.Float64(); return f }
	switch k := violation.Kind.(type) {
	case *kind.Required:
		return "This is required."
	case *kind.Pattern:
		return "This must match " + k.Want
	case *kind.MinLength:
		return fmt.Sprintf("Use at least %d characters.", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("Use at most %d characters.", k.Want)
	case *kind.Minimum:
		return fmt.Sprintf("This must be at least %.15g.", number(k.Want))
	case *kind.Maximum:
		return fmt.Sprintf("This must be at most %.15g.", number(k.Want))
	case *kind.Type:
		return "This must be of the type " + strings.Join(k.Want, " or ") + "."
	}
	return violation.Message
}
