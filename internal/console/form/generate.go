package form

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/kube/jsonvalue"
)

const (
	maxFields = 500
	// maxDepth is where nested objects and alternatives give way to JSON.
	maxDepth = 8
)

// ForSchema generates a form whose controls are named PREFIX-PARAMETER. The layout, if any, is an
// openshift_form_definition. A schema from which no form can be made gives a raw form with a notice.
func ForSchema(prefix string, schema *runtime.RawExtension, layout []any) *Form {
	if schema == nil || len(schema.Raw) == 0 {
		return &Form{}
	}
	unusable := func(why string) *Form {
		f := RawFor(prefix, schema)
		f.Notice = "No form can be made from this plan's schema, because " + why + ". Enter the parameters as JSON."
		return f
	}

	parsed, err := decode(string(schema.Raw))
	g := &generator{document: document{root: parsed}, form: &Form{schema: schema}, layout: readLayout(layout, placement{})}
	root, seen := g.resolve(parsed, []string{"#"})
	switch _, hasProperties := root["properties"]; {
	case err != nil || root == nil:
		return unusable("its root is not a schema, or refers to one that is not there")
	case root["type"] != nil && !slices.Contains(root.types(), "object"):
		return unusable("its root does not describe an object")
	case hasProperties && root.properties() == nil:
		return unusable("its properties are not a map")
	}

	root["type"] = "object"
	g.add(root, place{id: prefix, title: "Kind of settings", required: true, seen: seen})
	if g.steps > maxSteps || len(g.form.Fields) > maxFields {
		return unusable(fmt.Sprintf("it is too intricate, or has more than %d fields", maxFields))
	}
	if err := planschema.CheckSchema(schema.Raw); err != nil {
		if len(g.form.Fields) == 0 {
			return unusable("it is not valid: " + err.Error())
		}
		g.form.Notice = "This plan's schema is not valid, so the form may be incomplete, and only the broker checks it: " + err.Error()
	}
	g.linkConditions()
	return g.form
}

// RawFor returns a form that takes all the parameters as one JSON object.
func RawFor(prefix string, schema *runtime.RawExtension) *Form {
	return &Form{Raw: true, schema: schema, Fields: []*Field{
		{ID: prefix, Title: "Parameters", Control: JSON, Help: `One JSON object, such as {"size": 3}.`},
	}}
}

type generator struct {
	document
	form   *Form
	layout []placement
}

// A place is where in the form, and in the parameters, a schema applies.
type place struct {
	id, title, group, control string
	path                      []string
	required                  bool
	when                      *Condition
	// preset is what the default of an enclosing object gives.
	preset any
	seen   []string
	depth  int
}

// add makes the fields for a schema.
func (g *generator) add(schema any, at place) {
	n, seen := g.resolve(schema, at.seen)
	if at.depth++; n == nil || at.depth > maxDepth {
		g.field(n, at).Control = JSON
		return
	}
	at.seen, at.title = seen, cmp.Or(n.text("title"), at.title)
	if at.preset == nil {
		at.preset = n["default"]
	}

	switch options := g.alternatives(n, seen); {
	case len(n.enum()) > 0:
		g.addChoices(n, at, n.enum(), nil)
	case len(options) > 0:
		g.addAlternatives(n.without("oneOf", "anyOf"), options, at)
	case len(n.properties()) > 0 || len(at.path) == 0:
		g.addObject(n, at)
	default:
		g.addValue(n, at)
	}
}

var notInIDs = regexp.MustCompile(`[^\w.-]`)

func (g *generator) field(n node, at place) *Field {
	in := &Field{
		ID: notInIDs.ReplaceAllString(at.id, "_"), Title: at.title, Help: n.text("description"), Control: Text,
		Required: at.required, When: at.when, group: at.group, path: at.path,
	}
	for g.form.Field(in.ID) != nil {
		in.ID += "_"
	}
	if len(g.form.Fields) <= maxFields {
		g.form.Fields = append(g.form.Fields, in)
	}
	return in
}

// addValue masks a string only if the schema or the layout asks for that. Masking decides nothing else.
func (g *generator) addValue(n node, at place) {
	if slices.Equal(n.types(), []string{"boolean"}) {
		g.addChoices(n, at, []any{true, false}, nil)
		return
	}

	in := g.field(n, at)
	presetText, presetIsText := at.preset.(string)
	switch t := cmp.Or(n.types()...); {
	case t == "integer" || t == "number":
		in.Control = Number
	case t != "string" && (t != "" || n["items"] != nil || at.preset != nil && !presetIsText):
		in.Control = JSON
	case n["format"] == "password" || n["writeOnly"] == true || at.control == "password":
		in.Control = Password
	case at.control == "textarea" || strings.Contains(presetText, "\n"):
		in.Control = Textarea
	}
	if at.preset != nil {
		in.set(at.preset)
	}
}

// addChoices quotes a string that could be taken for another choice, or for none.
func (g *generator) addChoices(n node, at place, values []any, titles []string) {
	in := g.field(n, at)
	in.Control = Select
	mixed := slices.ContainsFunc(values, func(value any) bool { _, isText := value.(string); return !isText })
	for i, value := range values {
		key := jsonvalue.Text(value)
		if key == "" || mixed && json.Valid([]byte(key)) {
			key = jsonvalue.Encode(value, "")
		}
		in.Choices = append(in.Choices, Choice{Key: key, Label: key, value: value})
		if i < len(titles) && titles[i] != "" {
			in.Choices[i].Label = titles[i]
		}
	}

	switch {
	case at.preset != nil:
		in.set(at.preset)
	case len(values) == 1 && at.required:
		in.set(values[0])
	}
}

func (g *generator) addObject(n node, at place) {
	nested, properties := len(at.path) > 0, n.properties()
	if nested {
		at.group = strings.TrimPrefix(at.group+" / "+at.title, " / ")
		if at.required {
			g.form.objects = append(g.form.objects, &Field{path: at.path, When: at.when})
		}
	}

	var order []placement
	if !nested {
		order = slices.Clone(g.layout)
	}
	for _, name := range n.list("required") {
		order = append(order, placement{name: jsonvalue.Text(name)})
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		order = append(order, placement{name: name})
	}

	presets, _ := at.preset.(map[string]any)
	done := map[string]bool{}
	for _, p := range order {
		if properties[p.name] == nil || properties[p.name] == false || done[p.name] || g.steps > maxSteps {
			continue
		}
		done[p.name] = true
		g.add(properties[p.name], place{
			id: at.id + "-" + p.name, title: p.name, group: cmp.Or(p.group, at.group), control: p.control,
			path: append(slices.Clip(at.path), p.name), required: at.required && (p.required || n.requires(p.name)),
			when: cmp.Or(at.when, p.when), preset: presets[p.name], seen: at.seen, depth: at.depth,
		})
	}
}
