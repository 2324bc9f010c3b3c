// Package manifest reads Kubernetes and OpenShift objects from files as people
// save them, and brings their API groups up to date.
package manifest

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

const maxSize = 64 << 20

// File is what one file holds.
type File struct {
	Name string
	// Objects are in the file's order. A List is replaced by its items.
	Objects []Object
	// Warnings are for whoever named the file. All outdated kinds share one.
	Warnings []string

	outdated []string
	// line is where the document that is being read starts, and aliased is what aliases have added so far.
	line, aliased int
}

// Object is one object, and the line on which it starts.
type Object struct {
	*unstructured.Unstructured
	Line int
}

// Error is a fault in a file.
type Error struct {
	File    string
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// Read reads any number of YAML or JSON documents. The name is for messages.
// A fault in the content is an *Error.
func Read(name string, r io.Reader) (*File, error) {
	text, err := ReadText(name, r, maxSize)
	if err != nil {
		return nil, err
	}

	f := &File{Name: name}
	if err := f.parse(text); err != nil {
		return nil, err
	}

	if len(f.outdated) > 0 {
		slices.Sort(f.outdated)
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s has an outdated apiVersion for %s, which oc refuses; `slipway convert` prints it with the current ones",
			name, strings.Join(slices.Compact(f.outdated), ", ")))
	}
	return f, nil
}

// List returns the objects as one v1 List.
func List(objects []Object) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	for _, obj := range objects {
		list.Items = append(list.Items, *obj.Unstructured)
	}
	return list
}

func (f *File) errorf(line int, format string, args ...any) error {
	return &Error{File: f.Name, Line: line, Message: fmt.Sprintf(format, args...)}
}

// add takes in an object or a list. The items of a typed list may leave out their kind, which is then implied.
func (f *File) add(value any, node *yaml.Node, implied schema.GroupVersionKind) error {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		for i, item := range value {
			if err := f.add(item, element(node, i), implied); err != nil {
				return err
			}
		}
		return nil
	case map[string]any:
		if len(value) == 0 {
			return nil
		}
		return f.addObject(&unstructured.Unstructured{Object: value}, node, implied)
	}
	return f.errorf(node.Line, "expected an object with apiVersion and kind, but found %.40q", fmt.Sprint(value))
}

func (f *File) addObject(obj *unstructured.Unstructured, node *yaml.Node, implied schema.GroupVersionKind) error {
	if implied.Kind != "" && obj.Object["kind"] == nil && obj.Object["apiVersion"] == nil {
		obj.SetGroupVersionKind(implied)
	}
	kind := obj.GetKind()
	if kind == "" {
		return f.errorf(member(node, "kind").Line, "this object has no kind")
	}
	if len(validation.IsDNS1035Label(strings.ToLower(kind))) > 0 {
		return f.errorf(member(node, "kind").Line, "%+q is not the name of a kind", kind)
	}
	items, hasItems := obj.Object["items"]
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList && (hasItems || itemKind == "") {
		if _, ok := items.([]any); !ok && items != nil {
			return f.errorf(member(node, "items").Line, "the items of a %s must be a list", kind)
		}
		return f.add(items, member(node, "items"), obj.GroupVersionKind().GroupVersion().WithKind(itemKind))
	}
	if version, err := schema.ParseGroupVersion(obj.GetAPIVersion()); err != nil || version.Version == "" {
		return f.errorf(member(node, "apiVersion").Line, "this %s needs an apiVersion, such as v1 or apps/v1", kind)
	}
	if _, ok := obj.Object["metadata"].(map[string]any); !ok && obj.Object["metadata"] != nil {
		return f.errorf(member(node, "metadata").Line, "the metadata of this %s must be a map", kind)
	}

	outdated, lost := Upgrade(obj)
	f.outdated = append(f.outdated, outdated...)
	for _, reason := range lost {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s:%d: %s", f.Name, node.Line, reason))
	}
	f.Objects = append(f.Objects, Object{Unstructured: obj, Line: node.Line})
	return nil
}

// checkKeys reports keys that are given twice. Published files have them and
// the last one counts, but two whole objects run together would lose the first.
func (f *File) checkKeys(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}

	seen, repeated := map[string]int{}, map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if earlier, ok := seen[key.Value]; ok && key.Value != "<<" {
			repeated[key.Value] = key.Line
			f.Warnings = append(f.Warnings, fmt.Sprintf("%s:%d: %q is given again, so its value on line %d is not used", f.Name, key.Line, key.Value, earlier))
		}
		seen[key.Value] = key.Line
	}

	if repeated["kind"] > 0 && repeated["metadata"] > 0 {
		return f.errorf(repeated["kind"], `a second kind in one object; is a "---" or a "-" missing before it?`)
	}
	return nil
}

// member finds a map's value. Nodes only give line numbers, so the map itself stands in for one that is not there.
func member(node *yaml.Node, key string) *yaml.Node {
	for i := len(node.Content) - 2; i >= 0 && node.Kind == yaml.MappingNode; i -= 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return node
}

func element(node *yaml.Node, i int) *yaml.Node {
	if node.Kind != yaml.MappingNode && i < len(node.Content) {
		return node.Content[i]
	}
	return node
}
