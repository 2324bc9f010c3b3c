package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"
)

// section is the text between two document markers.
type section struct {
	text string
	// line is the number of its first line in the file.
	line int
}

func (s section) lineAt(offset int) int {
	return s.line + strings.Count(s.text[:max(0, min(offset, len(s.text)-1))], "\n")
}

// document is a value, with a tree of the same shape that knows the lines.
type document struct {
	value any
	node  *yaml.Node
}

var marker = regexp.MustCompile(`(?m)^(?:(?:%YAML .*\n)?---|\.\.\.)(?:[ \t]+|$)`)

func split(text string) []section {
	var sections []section
	start, line := 0, 1
	for _, at := range marker.FindAllStringIndex(text, -1) {
		sections = append(sections, section{text[start:at[0]], line})
		line += strings.Count(text[start:at[1]], "\n")
		start = at[1]
	}
	return append(sections, section{text[start:], line})
}

// parse prefers JSON where it may be, since YAML refuses some of JSON's escapes and tabs.
func (f *File) parse(s section) ([]document, error) {
	trimmed := strings.TrimSpace(s.text)
	if trimmed == "" {
		return nil, nil
	}
	if trimmed[0] != '{' && trimmed[0] != '[' {
		return f.parseYAML(s)
	}
	documents, jsonErr := f.parseJSON(s)
	if jsonErr == nil {
		return documents, nil
	}
	documents, err := f.parseYAML(s)
	if err != nil && strings.HasPrefix(strings.TrimLeft(trimmed, "{[ \t\n"), `"`) {
		return nil, jsonErr
	}
	return documents, err
}

func (f *File) parseJSON(s section) ([]document, error) {
	var documents []document
	values, tokens := json.NewDecoder(strings.NewReader(s.text)), newJSONTokens(s)
	for {
		var raw json.RawMessage
		err := values.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, f.jsonError(s, int(values.InputOffset()), err)
		}
		d := document{node: tokens.node()}
		if err := kubejson.Unmarshal(raw, &d.value); err != nil {
			return nil, f.errorf(d.node.Line, "%v", err)
		}
		documents = append(documents, d)
	}
}

// jsonError places an error in the value that starts at an offset.
func (f *File) jsonError(s section, start int, err error) error {
	// A decoder's offsets skip the space between values, so the rest is read again in one piece.
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal([]byte(s.text[start:]), new(json.RawMessage)), &syntax) {
		return f.errorf(s.lineAt(start+int(syntax.Offset)-1), "invalid JSON: %v", syntax)
	}
	return f.errorf(s.lineAt(start), "invalid JSON: %v", err)
}

// jsonTokens gives JSON that is known to be valid the same tree as YAML has.
type jsonTokens struct {
	*json.Decoder
	text         string
	offset, line int
}

func newJSONTokens(s section) *jsonTokens {
	t := &jsonTokens{Decoder: json.NewDecoder(strings.NewReader(s.text)), text: s.text, line: s.line}
	t.UseNumber()
	return t
}

func (t *jsonTokens) node() *yaml.Node {
	token, _ := t.Token()
	end := int(t.InputOffset())
	t.line, t.offset = t.line+strings.Count(t.text[t.offset:end], "\n"), end
	node := &yaml.Node{Kind: yaml.SequenceNode, Line: t.line}
	switch token {
	case json.Delim('{'):
		node.Kind = yaml.MappingNode
	case json.Delim('['):
	default:
		node.Kind, node.Value = yaml.ScalarNode, fmt.Sprint(token)
		return node
	}
	for t.More() {
		node.Content = append(node.Content, t.node())
	}
	_, _ = t.Token() // The closing bracket.
	return node
}

// parseYAML takes values from the library that oc uses, so that `yes` and 0644 mean the same here.
func (f *File) parseYAML(s section) ([]document, error) {
	s = section{"\n" + s.text, s.line - 1} // The libraries give no number for a fault on the first line.
	raw, err := kubeyaml.YAMLToJSON([]byte(s.text))
	if err != nil {
		return nil, f.yamlError(s, err)
	}
	var root yaml.Node
	nodes := yaml.NewDecoder(strings.NewReader(s.text))
	if err := nodes.Decode(&root); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, f.yamlError(s, err)
	}
	// Whatever follows a complete document would otherwise be dropped unseen.
	if err := nodes.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, f.yamlError(s, err)
	}
	renumber(&root, s.line-1)
	d := document{node: root.Content[0]}
	if err := kubejson.Unmarshal(raw, &d.value); err != nil {
		return nil, f.errorf(d.node.Line, "%v", err)
	}
	return []document{d}, nil
}

func renumber(node *yaml.Node, by int) {
	node.Line += by
	for _, child := range node.Content {
		renumber(child, by)
	}
}

var (
	yamlFault = regexp.MustCompile(`(?s)^yaml: line (\d+): (.*)`)
	// The libraries count lines from 0 for these faults, and from 1 for the others.
	countedFromZero = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
	unknownAnchor   = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

func (f *File) yamlError(s section, err error) error {
	if err == nil {
		return f.errorf(s.line+1, `this document is followed by another without a "---" line between them`)
	}
	line, message := s.line+1, strings.TrimPrefix(err.Error(), "yaml: ")
	if match := yamlFault.FindStringSubmatch(err.Error()); match != nil {
		n, _ := strconv.Atoi(match[1])
		if message = match[2]; countedFromZero.MatchString(message) {
			n++
		}
		line = max(line, min(s.line+n-1, s.lineAt(len(s.text))))
	} else if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		line = max(line, s.lineAt(strings.Index(s.text, "*"+match[1])))
	}
	// These look right, and the parser may stumble only some lines later.
	for i, text := range strings.Split(s.text+"\n", "\n")[:line-s.line+1] {
		switch text = strings.TrimLeft(text, " "); {
		case i == line-s.line && strings.HasPrefix(text, "\t"):
			message = "this line is indented with a tab; use spaces"
		case strings.HasPrefix(text, "\u00a0") || strings.Contains(text, ":\u00a0"):
			return f.errorf(s.line+i, "invalid YAML: this line has a no-break space, as text copied from a web page may; use a plain one")
		case i == 1 && strings.HasPrefix(text, "//"):
			return f.errorf(s.line+i, "neither JSON nor YAML has // comments")
		}
	}
	return f.errorf(line, "invalid YAML: %s", message)
}
