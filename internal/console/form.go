package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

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
	// Control is text, textarea, password, number, select, or json for arrays and objects.
	Control  string
	Choices  []string
	Required bool
	// When, if it is set, hides the field unless it holds. A hidden field is neither checked nor sent.
	When *condition

	name, group string
	// literal means that the text is JSON, not a string.
	literal bool
}

// A property is the schema of one parameter.
type property struct {
	Title, Description, Format string
	Type                       any
	WriteOnly                  bool
	Default                    json.RawMessage
	Enum                       []json.RawMessage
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
		Properties map[string]property
	}
	_ = json.Unmarshal(schema.Raw, &parsed) // Whatever can be read of an odd schema is still of use.
	places := readLayout(layout, placement{})
	for _, name := range slices.Concat(parsed.Required, slices.Sorted(maps.Keys(parsed.Properties))) {
		places = append(places, placement{name: name})
	}
	for _, place := range places {
		p, known := parsed.Properties[place.name]
		if !known || f.field(place.name) != nil {
			continue
		}
		in := newField(p, place)
		in.ID, in.Required = prefix+"-"+in.name, place.required || slices.Contains(parsed.Required, in.name)
		if in.When != nil {
			in.When.Field = prefix + "-" + in.When.name
		}
		f.Fields = append(f.Fields, in)
	}
	return f
}

func newField(p property, place placement) *field {
	types := fmt.Sprint(p.Type) // It may be a list.
	in := &field{
		name: place.name, group: place.group, When: place.when, Title: cmp.Or(p.Title, place.name), Help: p.Description,
		Control: "text", Value: textOf(p.Default), literal: p.Type != nil && !strings.Contains(types, "string"),
	}
	switch {
	case len(p.Enum) > 0:
		in.Control = "select"
		for _, choice := range p.Enum {
			in.Choices = append(in.Choices, textOf(choice))
			in.literal = in.literal || p.Type == nil && !bytes.HasPrefix(choice, []byte(`"`))
		}
	case !in.literal && (p.Format == "password" || p.WriteOnly || place.control == "password" || secretName.MatchString(in.name)):
		in.Control = "password"
	case !in.literal && place.control == "textarea":
		in.Control = "textarea"
	case !in.literal:
	case strings.Contains(types, "boolean"):
		in.Control, in.Choices = "select", []string{"true", "false"}
	case strings.Contains(types, "integer"), strings.Contains(types, "number"):
		in.Control = "number"
	default:
		in.Control = "json"
	}
	return in
}

// textOf returns a JSON value as a control holds it.
func textOf(value json.RawMessage) string {
	var s string
	if json.Unmarshal(value, &s) == nil {
		return s
	}
	return string(value)
}

func rawValues(parameters *runtime.RawExtension) (values map[string]json.RawMessage) {
	if parameters != nil {
		_ = json.Unmarshal(parameters.Raw, &values) // The API takes only objects.
	}
	return values
}

func settingsOf(parameters *runtime.RawExtension) map[string]string {
	settings := map[string]string{}
	for name, value := range rawValues(parameters) {
		settings[name] = textOf(value)
	}
	return settings
}

func (f *form) field(name string) *field {
	if i := slices.IndexFunc(f.Fields, func(in *field) bool { return in.name == name }); i >= 0 {
		return f.Fields[i]
	}
	return nil
}

// A group is a run of fields under one title, or under none.
type group struct {
	Title  string
	Fields []*field
}

// Groups returns the fields as the layout arranges them.
func (f form) Groups() []*group {
	var groups []*group
	for i, in := range f.Fields {
		if i == 0 || in.group != f.Fields[i-1].group {
			groups = append(groups, &group{Title: in.group})
		}
		last := groups[len(groups)-1]
		last.Fields = append(last.Fields, in)
	}
	return groups
}

// startFrom makes it a form for changing settings, in which nothing is required and no default applies.
func (f *form) startFrom(settings map[string]string) {
	for _, in := range f.Fields {
		in.Required, in.Value = false, settings[in.name]
	}
	// A parameter that cannot be changed has settled the conditions on it.
	f.Fields = slices.DeleteFunc(slices.Clone(f.Fields), func(in *field) bool {
		if in.When == nil || f.field(in.When.name) != nil {
			return false
		}
		value, known := settings[in.When.name]
		return known && !in.When.holdsFor(value)
	})
}

// shows follows a field's chain of conditions, but not round a circle. forms.js does the same.
func (f *form) shows(in *field) bool {
	for range f.Fields {
		if in.When == nil {
			break
		}
		on := f.field(in.When.name)
		if on == nil {
			break
		}
		if !in.When.holdsFor(on.Value) {
			return false
		}
		in = on
	}
	return true
}
