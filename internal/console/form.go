package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"k8s.io/apimachinery/pkg/runtime"
)

// A form is generated from the JSON schema of a plan's parameters.
type form struct {
	Fields []*field
	// Problem is what is wrong with the parameters as a whole.
	Problem string
	schema  []byte
}

type field struct {
	ID, Title, Help, Value, Problem string
	// Control is text, password, number, select, or json for arrays and objects.
	Control  string
	Choices  []string
	Required bool
	name     string
	// literal means that the text is JSON, not a string.
	literal bool
}

var secretName = regexp.MustCompile(`(?i)passw(or)?d|passphrase|secret$|token$|api_?key`)

// newForm names its controls PREFIX-PARAMETER. The layout, if any, is an openshift_form_definition.
func newForm(prefix string, schema *runtime.RawExtension, layout []any) *form {
	f := &form{}
	if schema == nil {
		return f
	}
	f.schema = schema.Raw
	var parsed struct {
		Required   []string
		Properties map[string]struct {
			Title, Description, Format string
			Type                       any
			WriteOnly                  bool
			Default                    json.RawMessage
			Enum                       []json.RawMessage
		}
	}
	_ = json.Unmarshal(schema.Raw, &parsed) // Whatever can be read of an odd schema is still of use.
	order, passwords := readLayout(layout)
	for _, name := range slices.Concat(order, parsed.Required, slices.Sorted(maps.Keys(parsed.Properties))) {
		p, known := parsed.Properties[name]
		if !known || slices.ContainsFunc(f.Fields, func(f *field) bool { return f.name == name }) {
			continue
		}
		kind := fmt.Sprint(p.Type) // It may be a list of types.
		in := &field{
			ID: prefix + "-" + name, name: name, Title: cmp.Or(p.Title, name), Help: p.Description, Control: "text",
			Required: slices.Contains(parsed.Required, name), literal: p.Type != nil && !strings.Contains(kind, "string"),
		}
		text := func(value json.RawMessage) string {
			var s string
			if json.Unmarshal(value, &s) == nil && !in.literal {
				return s
			}
			return strings.TrimPrefix(string(value), "null")
		}
		in.Value = text(p.Default)
		switch {
		case len(p.Enum) > 0:
			in.Control = "select"
			for _, choice := range p.Enum {
				in.Choices = append(in.Choices, text(choice))
			}
		case !in.literal && (p.Format == "password" || p.WriteOnly || passwords[name] || secretName.MatchString(name)):
			in.Control = "password"
		case !in.literal:
		case strings.Contains(kind, "boolean"):
			in.Control, in.Choices = "select", []string{"true", "false"}
		case strings.Contains(kind, "integer"), strings.Contains(kind, "number"):
			in.Control = "number"
		default:
			in.Control = "json"
		}
		f.Fields = append(f.Fields, in)
	}
	return f
}

func readLayout(items []any) (order []string, passwords map[string]bool) {
	passwords = map[string]bool{}
	for _, item := range items {
		switch item := item.(type) {
		case string:
			order = append(order, item)
		case map[string]any:
			key, _ := item["key"].(string)
			inner, _ := item["items"].([]any)
			innerOrder, innerPasswords := readLayout(inner)
			order, passwords[key] = append(append(order, key), innerOrder...), item["type"] == "password"
			maps.Copy(passwords, innerPasswords)
		}
	}
	return order, passwords
}

// parameters are a form's values, with the passwords apart, as those are kept in a Secret.
type parameters struct{ plain, secret map[string]any }

// read takes in what was entered. If ok is false, the problems are on the form.
func (f *form) read(entered url.Values) (p parameters, ok bool) {
	p = parameters{map[string]any{}, map[string]any{}}
	all := map[string]any{}
	for _, in := range f.Fields {
		var value any
		var err error
		in.Value = entered.Get(in.ID)
		if value = in.Value; in.literal {
			value, err = jsonschema.UnmarshalJSON(strings.NewReader(in.Value))
		}
		switch {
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
		i := slices.IndexFunc(f.Fields, func(in *field) bool { return in.name == name })
		switch {
		case unit.Error == nil, unit.KeywordLocation == "/required": // Each missing field says so itself.
		case i >= 0:
			f.Fields[i].Problem = cmp.Or(f.Fields[i].Problem, unit.Error.String())
		default:
			f.Problem = unit.Error.String()
		}
	}
}
