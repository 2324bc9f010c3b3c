package apb

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxValues and maxText bound what aliases can expand to.
	maxValues = 100_000
	maxText   = 4 * MaxSize
	maxDepth  = 50
	// maxProblems keeps the error readable.
	maxProblems = 20
)

// A reader takes values from YAML nodes as leniently as published bundles need, and notes what it cannot take.
type reader struct {
	problems, warnings []Problem
}

func note(list *[]Problem, line int, format string, args ...any) {
	p := Problem{max(line, 1), fmt.Sprintf(format, args...)}
	if len(*list) < maxProblems && !slices.Contains(*list, p) {
		*list = append(*list, p)
	}
}

func (r *reader) fail(at *yaml.Node, format string, args ...any) {
	note(&r.problems, at.Line, format, args...)
}

func (r *reader) warn(at *yaml.Node, format string, args ...any) {
	note(&r.warnings, at.Line, format, args...)
}

// A budget is what is left of the limits on a document.
type budget struct{ values, text int }

// expand replaces aliases by what they name. It reports false if the document is too large or contains itself.
func (b *budget) expand(n *yaml.Node, depth int) bool {
	b.values, b.text = b.values-1, b.text-len(n.Value)
	if b.values < 0 || b.text < 0 || depth > maxDepth {
		return false
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if !b.expand(n.Content[i], depth+1) {
			return false
		}
	}
	return true
}

func absent(n *yaml.Node) bool { return n == nil || n.ShortTag() == "!!null" }

// A mapping gives out its values by key, and remembers which were not asked for.
type mapping struct {
	*reader
	node   *yaml.Node
	values map[string]*yaml.Node
	unread []*yaml.Node
}

func (r *reader) mapping(n *yaml.Node, what string) *mapping {
	m := &mapping{reader: r, node: n, values: map[string]*yaml.Node{}}
	m.add(n, what, false)
	return m
}

func (m *mapping) add(n *yaml.Node, what string, merged bool) {
	if n.Kind != yaml.MappingNode {
		m.fail(n, "%s must be a mapping of keys to values", what)
		return
	}
	var merges []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		switch {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merges = append(merges, value.Content...)
		case key.ShortTag() == "!!merge":
			merges = append(merges, value)
		case m.values[key.Value] == nil:
			m.values[key.Value], m.unread = value, append(m.unread, key)
		case !merged:
			m.warn(key, "%q is given twice; the last one counts", key.Value)
			m.values[key.Value] = value
		}
	}
	for _, other := range merges {
		m.add(other, "what << merges", true)
	}
}

// get returns nil for a key that is missing or null.
func (m *mapping) get(key string) *yaml.Node {
	m.unread = slices.DeleteFunc(m.unread, func(n *yaml.Node) bool { return n.Value == key })
	if absent(m.values[key]) {
		return nil
	}
	return m.values[key]
}

// at returns the node to blame for a key.
func (m *mapping) at(key string) *yaml.Node {
	if n := m.values[key]; n != nil {
		return n
	}
	return m.node
}

// done warns of the keys that mean nothing. Those that hold an anchor, or start with _, are the author's own.
func (m *mapping) done() {
	for _, key := range m.unread {
		if !strings.HasPrefix(key.Value, "_") && m.values[key.Value].Anchor == "" {
			m.warn(key, "unknown key %q is ignored", key.Value)
		}
	}
}

func (m *mapping) text(key string) string { return m.textOf(m.get(key), key) }

// textOf gives a scalar as it is written, so that 1.0 and 9.60 stay what they are.
func (r *reader) textOf(n *yaml.Node, what string) string {
	if absent(n) {
		return ""
	}
	if n.Kind != yaml.ScalarNode {
		r.fail(n, "%s must be a single value", what)
	}
	return n.Value
}

func (m *mapping) flag(key string) bool {
	n := m.get(key)
	if n == nil {
		return false
	}
	value, ok := boolean(n)
	if !ok {
		m.fail(n, "%s must be true or false", key)
	}
	return value
}

func (m *mapping) number(key string) json.Number {
	n := m.get(key)
	if n == nil {
		return ""
	}
	value, ok := number(n)
	if !ok {
		m.fail(n, "%s must be a number", key)
	}
	return value
}

func (m *mapping) count(key string) int {
	n := m.get(key)
	if n == nil {
		return 0
	}
	value, err := strconv.ParseUint(n.Value, 10, 31)
	if err != nil {
		m.fail(n, "%s must be a whole number, zero or more", key)
	}
	return int(value)
}

func (m *mapping) list(key string) []*yaml.Node {
	n := m.get(key)
	if n == nil {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		m.fail(n, "%s must be a list", key)
		return nil
	}
	return n.Content
}

func (m *mapping) object(key string) map[string]any {
	n := m.get(key)
	if n == nil {
		return nil
	}
	return m.objectOf(n, key)
}

func (r *reader) objectOf(n *yaml.Node, what string) map[string]any {
	object, m := map[string]any{}, r.mapping(n, what)
	for _, key := range m.unread {
		object[key.Value] = r.free(m.values[key.Value])
	}
	return object
}

// free gives a value of any form, as JSON can hold it.
func (r *reader) free(n *yaml.Node) any {
	switch {
	case n.Kind == yaml.MappingNode:
		return r.objectOf(n, "it")
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			items[i] = r.free(item)
		}
		return items
	case absent(n):
		return nil
	}
	if value, ok := boolean(n); ok && n.ShortTag() == "!!bool" {
		return value
	}
	if value, ok := number(n); ok && n.ShortTag() != "!!str" {
		return value
	}
	return n.Value
}

func boolean(n *yaml.Node) (value, ok bool) {
	switch strings.ToLower(n.Value) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

func number(n *yaml.Node) (json.Number, bool) {
	if whole, err := strconv.ParseInt(n.Value, 0, 64); err == nil {
		return json.Number(strconv.FormatInt(whole, 10)), true
	}
	value, err := strconv.ParseFloat(n.Value, 64)
	if err != nil || math.IsInf(value, 0) || math.IsNaN(value) {
		return "", false
	}
	return json.Number(strconv.FormatFloat(value, 'g', -1, 64)), true
}
