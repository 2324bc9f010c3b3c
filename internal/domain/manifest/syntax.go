package manifest

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// maxAliased is how much a file's YAML aliases may add to it.
const maxAliased = 4 << 20

// parse takes in the documents of text.
func (f *File) parse(text string) error {
	documents := kubeyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for f.line = 1; ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return f.errorf(f.line, `%v; only a comment may follow "---" on its line`, err)
		}

		if err := f.parseDocument(string(document)); err != nil {
			return err
		}
		f.line += strings.Count(string(document), "\n") + 1
	}
}

// parseDocument takes its values from the decoder that oc uses, so that `yes` and 0644 mean the same here.
// That decoder keeps no lines, and expands aliases without bound, so the document's tree is looked at first.
func (f *File) parseDocument(document string) error {
	trees := yaml.NewDecoder(strings.NewReader(document))
	root := &yaml.Node{Line: 1}
	parsed := trees.Decode(root) == nil
	if err := f.checkTree(root, map[*yaml.Node]int{}); err != nil {
		return err
	}

	values, err := decode(document)
	if err != nil {
		return f.syntaxError(err)
	}
	if err := trees.Decode(new(yaml.Node)); parsed && len(values) < 2 && !errors.Is(err, io.EOF) {
		return f.errorf(f.line, `only the start of this document can be read; check its indentation, and put "---" between objects`)
	}

	for _, value := range values {
		if err := f.add(value, element(root, 0), schema.GroupVersionKind{}); err != nil {
			return err
		}
	}
	return nil
}

// decode returns a document's value, or the values of a stream of JSON objects.
func decode(document string) (values []any, err error) {
	decoder := kubeyaml.NewYAMLOrJSONDecoder(strings.NewReader(document), 4096)
	for {
		var raw runtime.RawExtension
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		if len(raw.Raw) == 0 {
			continue
		}

		var value any
		if err := kubejson.Unmarshal(raw.Raw, &value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

var faultLine = regexp.MustCompile(`(?s)yaml: line (\d+): (.*)`)

// syntaxError counts the decoder's line from the start of the file.
func (f *File) syntaxError(err error) error {
	line, message := 1, strings.TrimPrefix(err.Error(), "error converting YAML to JSON: yaml: ")
	if match := faultLine.FindStringSubmatch(err.Error()); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = match[2]
	}
	if strings.Contains(message, "cannot start any token") {
		message += ", such as a tab; indent with spaces"
	}
	return f.errorf(f.line+line-1, "invalid YAML or JSON: %s", message)
}

// checkTree refuses aliases that expand too far, and reports repeated keys. It notes each node's expanded size.
func (f *File) checkTree(node *yaml.Node, sizes map[*yaml.Node]int) error {
	const overhead = 16
	size := overhead + len(node.Value)
	node.Line += f.line - 1

	if node.Alias != nil {
		size += sizes[node.Alias]
		f.aliased += size
	}
	if f.aliased > maxAliased {
		return f.errorf(node.Line, "the aliases of this file expand past the limit of %d MiB", maxAliased>>20)
	}

	for _, child := range node.Content {
		if err := f.checkTree(child, sizes); err != nil {
			return err
		}
		size += sizes[child]
	}
	sizes[node] = size
	return f.checkKeys(node)
}
