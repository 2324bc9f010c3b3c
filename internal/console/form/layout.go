package form

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-project/slipway/internal/kube/jsonvalue"
)

// A placement is what a plan's openshift_form_definition says about one parameter.
type placement struct {
	name, control, group string
	required             bool
	when                 *Condition
}

// readLayout flattens items, which inherit the group and the condition of within.
func readLayout(items []any, within placement) []placement {
	var places []placement
	for _, item := range items {
		p := placement{group: within.group, when: within.when}
		switch item := item.(type) {
		case string:
			p.name = item
		case map[string]any:
			text := func(key string) string { s, _ := item[key].(string); return s }
			p.name, p.control, p.required = text("key"), text("type"), item["required"] == true
			p.when = cmp.Or(parseCondition(text("condition")), p.when)
			if inner, isGroup := item["items"].([]any); isGroup {
				places = append(places, readLayout(inner, placement{group: cmp.Or(text("title"), p.group), when: p.when})...)
			}
		}
		places = append(places, p)
	}
	return places
}

// A Condition shows a field only while another parameter has a value.
type Condition struct {
	// Field is the ID of that parameter's field.
	Field string
	// Value is the text that it must have. If Any is set, all but "" and "false" will do.
	Value string
	Any   bool

	// name and value are the parameter and what it is compared with, as a layout gives them.
	name  string
	value any
}

var conditionForm = regexp.MustCompile(`^model(?:\.(\w+)|\[("(?:[^"\\]|\\.)*"|'[^']*')\])\s*(?:===?\s*("(?:[^"\\]|\\.)*"|'[^']*'|[\w.+-]+))?$`)

// parseCondition reads `model["name"]` and `model["name"] == value`. A broker's script is never run:
// any other condition gives nil, so its field is always shown.
func parseCondition(script string) *Condition {
	m := conditionForm.FindStringSubmatch(strings.TrimSpace(script))
	if m == nil {
		return nil
	}

	parse := func(literal string) any {
		if value, err := decode(literal); err == nil {
			return value
		}
		return strings.Trim(literal, "'")
	}
	value := parse(m[3])
	return &Condition{name: cmp.Or(m[1], jsonvalue.Text(parse(m[2]))), value: value, Value: jsonvalue.Text(value), Any: m[3] == ""}
}

// linkConditions points the layout's conditions at their fields.
func (g *generator) linkConditions() {
	for _, p := range g.layout {
		if p.when == nil {
			continue
		}
		i := slices.IndexFunc(g.form.Fields, func(in *Field) bool { return !in.switches && slices.Equal(in.path, []string{p.when.name}) })
		if i < 0 {
			continue
		}

		on := g.form.Fields[i]
		p.when.Field = on.ID
		if key, holds := on.textFor(p.when.value); holds {
			p.when.Value = key
		}
	}
}

func (c *Condition) holdsFor(text string) bool {
	if c.Any {
		return text != "" && text != "false"
	}
	return text == c.Value
}
