package form

import (
	"slices"
	"strings"

	"github.com/slipway-project/slipway/internal/kube/jsonvalue"
)

// textFor returns the text with which a field holds a value, if it can.
func (in *Field) textFor(value any) (string, bool) {
	switch in.Control {
	case JSON:
		return jsonvalue.Encode(value, "  "), true
	case Select:
		i := slices.IndexFunc(in.Choices, func(c Choice) bool { return jsonvalue.Encode(c.value, "") == jsonvalue.Encode(value, "") })
		if i < 0 {
			return "", false
		}
		return in.Choices[i].Key, true
	case Number:
		text := jsonvalue.Encode(value, "")
		return text, decimal.MatchString(text)
	}
	text, isText := value.(string)
	return text, isText
}

func (in *Field) set(value any) {
	if text, holds := in.textFor(value); holds {
		in.Value = text
	}
	if in.Control == Text && strings.Contains(in.Value, "\n") {
		in.Control = Textarea // An input would drop the line ends.
	}
}

func lookUp(value any, path []string) (any, bool) {
	for _, name := range path {
		object, _ := value.(map[string]any)
		var found bool
		if value, found = object[name]; !found {
			return nil, false
		}
	}
	return value, true
}

// choose selects the alternative whose fields hold most of a value.
func (f *Form) choose(chooser *Field, value any) {
	best := 0
	for _, choice := range chooser.Choices {
		score := 0
		for _, in := range f.Fields {
			if in.When == nil || in.When.Field != chooser.ID || in.When.Value != choice.Key {
				continue
			}
			part, given := lookUp(value, in.path[len(chooser.path):])
			switch _, holds := in.textFor(part); {
			case given && (in.switches || in.Control == JSON): // These hold anything, so another that fits is better.
				score++
			case given && holds:
				score += 2
			case given || in.Required:
				score -= 2
			}
		}
		if score > best {
			best, chooser.Value = score, choice.Key
		}
	}
}

// StartFrom shows existing parameters in place of the defaults. A default stays only where a value is required.
func (f *Form) StartFrom(values map[string]any) {
	for _, in := range f.Fields {
		if !in.Required || in.switches {
			in.Value = ""
		}
		switch value, given := lookUp(values, in.path); {
		case !given || len(values) == 0:
		case in.switches:
			f.choose(in, value)
		default:
			in.set(value)
		}
	}

	// A parameter that the form does not offer has settled the conditions on it.
	f.Fields = slices.DeleteFunc(f.Fields, func(in *Field) bool {
		if in.When == nil || in.When.Field != "" {
			return false
		}
		value, known := values[in.When.name]
		return known && !in.When.holdsFor(jsonvalue.Text(value))
	})
}

// Drop removes the fields of a parameter.
func (f *Form) Drop(name string) {
	of := func(in *Field) bool { return len(in.path) > 0 && in.path[0] == name }
	f.Fields, f.objects = slices.DeleteFunc(f.Fields, of), slices.DeleteFunc(f.objects, of)
}
