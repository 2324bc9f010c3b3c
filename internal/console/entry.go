package console

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// parameters are a form's values, with the passwords apart, as those are kept in a Secret.
type parameters struct{ plain, secret map[string]any }

// read takes in what was entered. If ok is false, the problems are on the form.
func (f *form) read(entered url.Values) (p parameters, ok bool) {
	p = parameters{map[string]any{}, map[string]any{}}
	all := map[string]any{}
	for _, in := range f.Fields {
		in.Value = strings.ReplaceAll(entered.Get(in.ID), "\r\n", "\n") // Browsers send line ends so.
	}
	for _, in := range f.Fields {
		var value any
		var err error
		if value = in.Value; in.literal {
			value, err = jsonschema.UnmarshalJSON(strings.NewReader(in.Value))
		}
		switch {
		case !f.shows(in):
		case in.Value == "" && in.Required:
			in.Problem = "This is required."
		case in.Value == "":
		case err != nil && in.Control == "json":
			in.Problem = "This must be JSON."
		case err != nil:
			in.Problem = "This is not a valid value."
		case in.Control == "password":
			all[in.name], p.secret[in.name] = value, value
		default:
			all[in.name], p.plain[in.name] = value, value
		}
	}
	f.check(all)
	return p, f.Problem == "" && !slices.ContainsFunc(f.Fields, func(in *field) bool { return in.Problem != "" })
}

// check leaves a schema that cannot be compiled to the catalog and the broker.
func (f *form) check(values map[string]any) {
	const address = "plan:parameters"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // A broker's schema must not read files or fetch anything.
	compiler.DefaultDraft(jsonschema.Draft4)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(f.schema))
	if err != nil || compiler.AddResource(address, document) != nil {
		return
	}
	var invalid *jsonschema.ValidationError
	if schema, err := compiler.Compile(address); err != nil || !errors.As(schema.Validate(values), &invalid) {
		return
	}
	for _, unit := range invalid.BasicOutput().Errors {
		name, _, _ := strings.Cut(strings.TrimPrefix(unit.InstanceLocation, "/"), "/")
		switch in := f.field(name); {
		case unit.Error == nil, unit.KeywordLocation == "/required": // Each missing field says so itself.
		case in != nil:
			in.Problem = cmp.Or(in.Problem, advice(unit.Error))
		default:
			f.Problem = unit.Error.String()
		}
	}
}

// advice words the commonest failures as what to do.
func advice(failure *jsonschema.OutputError) string {
	number := func(r *big.Rat) float64 { f, _ := r.Float64(); return f }
	switch k := failure.Kind.(type) {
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
	return failure.String()
}
