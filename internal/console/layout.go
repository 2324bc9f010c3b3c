package console

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

// A placement is what a plan's openshift_form_definition says about one parameter.
type placement struct {
	name, control, group string
	required             bool
	when                 *condition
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

// A condition shows a field only while another parameter has a value.
type condition struct {
	name string
	// Field is the ID of that parameter's field.
	Field string
	// Value is the text that it must have. If Any is set, all but "" and "false" will do.
	Value string
	Any   bool
}

var conditionForm = regexp.MustCompile(`^model(?:\.(\w+)|\[("(?:[^"\\]|\\.)*"|'[^']*')\])\s*(?:===?\s*("(?:[^"\\]|\\.)*"|'[^']*'|[\w.+-]+))?$`)

// parseCondition reads `model["name"]` and `model["name"] == value`. A broker's script is never run:
// any other condition gives nil, so its field is always shown.
func parseCondition(script string) *condition {
	m := conditionForm.FindStringSubmatch(strings.TrimSpace(script))
	if m == nil {
		return nil
	}
	unquote := func(literal string) string {
		if inner, single := strings.CutPrefix(literal, "'"); single {
			return strings.TrimSuffix(inner, "'")
		}
		return textOf(json.RawMessage(literal))
	}
	return &condition{name: cmp.Or(m[1], unquote(m[2])), Value: unquote(m[3]), Any: m[3] == ""}
}

func (c *condition) holdsFor(text string) bool {
	if c.Any {
		return text != "" && text != "false"
	}
	return text == c.Value
}
