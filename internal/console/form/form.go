// Package form describes the console's forms, and generates one from the JSON schema of a plan's parameters.
package form

import (
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// A Control is the way in which a field is entered.
type Control string

// The controls. A Number is typed as text, so that the browser changes nothing of it.
const (
	Text     Control = "text"
	Password Control = "password"
	Textarea Control = "textarea"
	Number   Control = "number"
	Select   Control = "select"
	Checkbox Control = "checkbox"
	JSON     Control = "json"
	Code     Control = "code"
	File     Control = "file"
)

// A Form is a list of fields.
type Form struct {
	Fields []*Field
	// Problem is what is wrong with the entries as a whole.
	Problem string
	// Notice says what is wrong with the schema.
	Notice string
	// Raw is true if the only field takes all the parameters as JSON.
	Raw bool

	schema *runtime.RawExtension
	// objects are the nested objects that are sent even if none of their fields is filled.
	objects []*Field
}

// A Field is one control, with its label.
type Field struct {
	ID, Title, Help, Value, Problem string
	Control                         Control
	Choices                         []Choice
	Required                        bool
	// When, if it is set, hides the field unless it holds. A hidden field is neither checked nor sent.
	When *Condition

	group string
	// path leads to the field's value among the parameters.
	path []string
	// switches is true for a field that chooses among a schema's alternatives, and has no value of its own.
	switches bool
}

// A Choice is one option of a Select.
type Choice struct {
	Key, Label string
	value      any
}

// Of returns a form with the given fields.
func Of(fields ...*Field) *Form { return &Form{Fields: fields} }

// Choices returns options that show their keys.
func Choices(keys ...string) []Choice {
	var choices []Choice
	for _, key := range keys {
		choices = append(choices, Choice{Key: key, Label: key})
	}
	return choices
}

// Field returns the field with an ID, or nil.
func (f *Form) Field(id string) *Field {
	if i := slices.IndexFunc(f.Fields, func(in *Field) bool { return in.ID == id }); i >= 0 {
		return f.Fields[i]
	}
	return nil
}

// Get returns what a field holds, without the spaces around it.
func (f *Form) Get(id string) string { return strings.TrimSpace(f.Field(id).Value) }

// Fill takes in what was entered, and marks what is missing or is not among the choices.
func (f *Form) Fill(entered url.Values) {
	for _, in := range f.Fields {
		in.Value = strings.ReplaceAll(entered.Get(in.ID), "\r\n", "\n") // Browsers send line ends so.
	}

	for _, in := range f.Fields {
		switch {
		case !f.shows(in):
		case in.Value == "" && in.Required:
			in.Problem = "This is required."
		case in.Value != "" && in.Control == Select && in.choice() == nil:
			in.Problem = "This is no longer among the choices."
		}
	}
}

// Check marks a field with an error, unless that is nil or the field is marked already.
func (f *Form) Check(id string, err error) {
	if in := f.Field(id); err != nil && in.Problem == "" && f.shows(in) {
		in.Problem = err.Error()
	}
}

// OK reports whether nothing is marked.
func (f *Form) OK() bool {
	return f.Problem == "" && !slices.ContainsFunc(f.Fields, func(in *Field) bool { return in.Problem != "" })
}

func (in *Field) choice() *Choice {
	if i := slices.IndexFunc(in.Choices, func(c Choice) bool { return c.Key == in.Value }); i >= 0 {
		return &in.Choices[i]
	}
	return nil
}

// A Group is a run of fields under one title, or under none.
type Group struct {
	Title  string
	Fields []*Field
}

// Groups returns the fields as they are laid out.
func (f *Form) Groups() []*Group {
	var groups []*Group
	for i, in := range f.Fields {
		if i == 0 || in.group != f.Fields[i-1].group {
			groups = append(groups, &Group{Title: in.group})
		}
		last := groups[len(groups)-1]
		last.Fields = append(last.Fields, in)
	}
	return groups
}

// shows follows a field's chain of conditions, but not round a circle. forms.js does the same.
func (f *Form) shows(in *Field) bool {
	for range f.Fields {
		if in.When == nil {
			break
		}
		on := f.Field(in.When.Field)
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
