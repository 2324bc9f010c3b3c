package form

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A node is one schema within a document. Its keywords have no fixed types, since a broker may send anything.
type node map[string]any

func (n node) text(keyword string) string {
	s, _ := n[keyword].(string)
	return s
}

func (n node) list(keyword string) []any {
	items, _ := n[keyword].([]any)
	return items
}

func (n node) properties() map[string]any {
	properties, _ := n["properties"].(map[string]any)
	return properties
}

func (n node) requires(name string) bool { return slices.Contains(n.list("required"), any(name)) }

// types are those that a value may have, apart from null.
func (n node) types() []string {
	var types []string
	for _, t := range append([]any{n["type"]}, n.list("type")...) {
		if name, isName := t.(string); isName && name != "null" {
			types = append(types, name)
		}
	}
	return types
}

// enum lists the only values that are allowed, if the schema does.
func (n node) enum() []any {
	if only, isConst := n["const"]; isConst {
		return []any{only}
	}
	return n.list("enum")
}

func (n node) without(keywords ...string) node {
	rest := maps.Clone(n)
	for _, keyword := range keywords {
		delete(rest, keyword)
	}
	return rest
}

// and combines two schemas that both apply. Where they differ, n is the one shown; validation heeds both.
func (n node) and(other node) node {
	both := node{}
	maps.Copy(both, other)
	maps.Copy(both, n)
	both["required"] = slices.Concat(other.list("required"), n.list("required"))

	properties := map[string]any{}
	maps.Copy(properties, other.properties())
	for name, own := range n.properties() {
		if also, twice := properties[name]; twice {
			own = map[string]any{"allOf": []any{own, also}}
		}
		properties[name] = own
	}
	if len(properties) > 0 {
		both["properties"] = properties
	}
	return both
}

// maxSteps bounds the work on one schema, whose references could otherwise multiply without end.
const maxSteps = 5000

// A document is a whole schema.
type document struct {
	root  any
	steps int
}

// resolve returns a schema with its $ref and allOf merged in, and the references that it followed.
// It returns nil for a reference that is in seen, leads outside the document, or leads nowhere.
func (d *document) resolve(schema any, seen []string) (node, []string) {
	if d.steps++; d.steps > maxSteps {
		return nil, nil
	}
	var n node
	switch schema := schema.(type) {
	case node:
		n = schema
	case map[string]any:
		n = schema
	case bool:
		return node{}, seen
	default:
		return nil, nil
	}

	parts := n.list("allOf")
	if ref, refers := n["$ref"].(string); refers {
		if slices.Contains(seen, ref) {
			return nil, nil
		}
		seen, parts = append(slices.Clip(seen), ref), append([]any{d.find(ref)}, parts...)
	}

	n, followed := n.without("$ref", "allOf"), seen
	for _, part := range parts {
		resolved, refs := d.resolve(part, seen)
		if resolved == nil {
			return nil, nil
		}
		n, followed = n.and(resolved), slices.Concat(followed, refs[len(seen):])
	}
	return n, followed
}

// find follows a JSON pointer within the document.
func (d *document) find(ref string) any {
	pointer, err := url.PathUnescape(ref)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return nil
	}

	at := d.root
	for _, step := range strings.Split(pointer, "/")[1:] {
		switch container := at.(type) {
		case map[string]any:
			at = container[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(container) {
				return nil
			}
			at = container[i]
		default:
			return nil
		}
	}
	return at
}

// decode reads JSON, and keeps each number as it is written.
func decode(text string) (any, error) { return jsonschema.UnmarshalJSON(strings.NewReader(text)) }
