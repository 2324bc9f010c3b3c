package form

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// An alternative is one branch of a oneOf, an anyOf or a list of types.
type alternative struct {
	node
	seen []string
}

func (g *generator) alternatives(n node, seen []string) []alternative {
	branches := slices.Concat(n.list("oneOf"), n.list("anyOf"))
	if types := n.types(); len(branches) == 0 && len(types) > 1 {
		for _, t := range types {
			branches = append(branches, node{"type": t})
		}
	}

	var options []alternative
	for _, branch := range branches {
		resolved, followed := g.resolve(branch, seen)
		if resolved == nil {
			resolved, followed = node{"type": "any", "title": "Other"}, seen
		}
		if resolved["type"] != "null" {
			options = append(options, alternative{resolved, followed})
		}
	}
	return options
}

// addAlternatives makes a field that chooses among them, and under it the fields of each.
func (g *generator) addAlternatives(common node, options []alternative, at place) {
	var values []any
	var titles []string
	differ := false
	for _, option := range options {
		if enum := option.enum(); len(enum) == 1 {
			values, titles = append(values, enum[0]), append(titles, option.text("title"))
		}
		differ = differ || option.properties() != nil || option.enum() != nil || option.node["oneOf"] != nil || option.node["anyOf"] != nil ||
			option.types() != nil && !slices.Equal(option.types(), common.types())
	}
	switch {
	case len(values) == len(options):
		g.addChoices(common, at, values, titles)
		return
	case len(options) == 1:
		at.seen = options[0].seen
		g.add(options[0].and(common), at)
		return
	case !differ: // They only constrain the same fields, which is for validation to check.
		g.add(common, at)
		return
	}

	// A property that no alternative mentions is asked for once.
	shared, varying := maps.Clone(common.properties()), map[string]any{}
	for _, option := range options {
		for name := range option.properties() {
			if property, found := shared[name]; found {
				varying[name] = property
				delete(shared, name)
			}
		}
	}
	if len(shared) > 0 {
		g.addObject(node{"properties": shared, "required": common["required"]}, at)
	}
	rest := common.without("properties", "description", "title")
	if len(varying) > 0 {
		rest["properties"] = varying
	}

	chooser := g.field(common, at)
	chooser.Control, chooser.switches = Select, true
	for i, option := range options {
		key := strconv.Itoa(i + 1)
		label := cmp.Or(option.text("title"), strings.Join(slices.Sorted(maps.Keys(option.properties())), ", "), cmp.Or(option.types()...), "Option "+key)
		chooser.Choices = append(chooser.Choices, Choice{Key: key, Label: label})

		under := at
		under.id, under.when, under.required, under.seen = at.id+"."+key, &Condition{Field: chooser.ID, Value: key}, true, option.seen
		g.add(option.and(rest), under)
	}
	if at.preset != nil {
		g.form.choose(chooser, at.preset)
	}
}
