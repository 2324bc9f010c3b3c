package apb

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxSize is the limit on an apb.yml, in bytes.
const MaxSize = 128 << 10

var (
	bundleName  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9./:]*[a-z0-9])?$`)
	syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	types       = map[string]string{
		"string": "string", "enum": "string", "int": "integer", "integer": "integer", "number": "number",
		"bool": "boolean", "boolean": "boolean", "object": "object", "array": "array", "nil": "null", "null": "null",
	}
)

// Parse reads and checks an apb.yml. Its error is always [Problems].
func Parse(data []byte) (*Spec, error) {
	if len(data) > MaxSize {
		return nil, Problems{{1, fmt.Sprintf("the file is larger than the limit of %d KiB", MaxSize>>10)}}
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		line, message := 1, err.Error()
		if match := syntaxError.FindStringSubmatch(message); match != nil {
			line, _ = strconv.Atoi(match[1])
			message = match[2]
		}
		return nil, Problems{{max(line, 1), "not valid YAML: " + message}}
	}
	if len(document.Content) == 0 {
		return nil, Problems{{1, "the file is empty"}}
	}
	if left := (budget{maxValues, maxText}); !left.expand(&document, 0) {
		return nil, Problems{{1, "the file is nested too deeply, or its aliases expand to too much"}}
	}
	r := &reader{}
	spec := r.spec(document.Content[0])
	byLine := func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) }
	if len(r.problems) > 0 {
		return nil, Problems(slices.SortedStableFunc(slices.Values(r.problems), byLine))
	}
	spec.Warnings = slices.SortedStableFunc(slices.Values(r.warnings), byLine)
	return spec, nil
}

func (r *reader) spec(n *yaml.Node) *Spec {
	m := r.mapping(n, "apb.yml")
	if n.Kind != yaml.MappingNode {
		return nil
	}
	spec := &Spec{
		Name: m.text("name"), Description: m.text("description"), Bindable: m.flag("bindable"),
		Metadata: m.object("metadata"), LaunchOnBind: m.flag("launch_apb_on_bind"),
	}
	if version := m.text("version"); version != "1.0" && version != "1.0.0" {
		m.fail(m.at("version"), "version must be 1.0 or 1.0.0, not %q", version)
	}
	if !bundleName.MatchString(spec.Name) {
		m.fail(m.at("name"), "name must be lower-case letters, digits and dashes, such as my-apb, not %q", spec.Name)
	}
	if async := m.text("async"); !slices.Contains([]string{"", "optional", "required", "unsupported"}, async) {
		m.warn(m.at("async"), "async should be optional, required or unsupported, not %q", async)
	}
	if m.object("alpha")["dashboard_redirect"] == true {
		m.warn(m.at("alpha"), "dashboard_redirect is not needed: the URL given to asb_dashboard_url is shown as it is")
	}
	for _, tag := range m.list("tags") {
		spec.Tags = append(spec.Tags, r.textOf(tag, "a tag"))
	}

	var targets []*yaml.Node
	for _, n := range m.list("plans") {
		plan, updatesTo := r.plan(n)
		if plan.Name != "" && spec.Plan(plan.Name) != nil {
			r.fail(n, "there is already a plan named %q", plan.Name)
		}
		spec.Plans, targets = append(spec.Plans, plan), append(targets, updatesTo...)
	}
	if len(spec.Plans) == 0 {
		m.fail(m.at("plans"), "plans must list at least one plan")
	}
	for _, target := range targets {
		if spec.Plan(target.Value) == nil {
			r.warn(target, "updates_to names %q, which is not a plan", target.Value)
		}
	}
	m.done()
	return spec
}

func (r *reader) plan(n *yaml.Node) (plan Plan, updatesTo []*yaml.Node) {
	m := r.mapping(n, "a plan")
	plan = Plan{
		Name: m.text("name"), Description: m.text("description"), Free: m.flag("free"), Metadata: m.object("metadata"),
		Parameters: r.parameters(m.list("parameters")), BindParameters: r.parameters(m.list("bind_parameters")),
	}
	if plan.Name == "" && n.Kind == yaml.MappingNode {
		m.fail(m.at("name"), "the plan needs a name")
	}
	if m.get("bindable") != nil {
		plan.Bindable = new(m.flag("bindable"))
	}
	updatesTo = m.list("updates_to")
	for _, target := range updatesTo {
		plan.UpdatesTo = append(plan.UpdatesTo, r.textOf(target, "a member of updates_to"))
	}
	m.done()
	return plan, updatesTo
}

func (r *reader) parameters(nodes []*yaml.Node) (list []Parameter) {
	seen := map[string]bool{}
	for _, n := range nodes {
		m := r.mapping(n, "a parameter")
		if n.Kind != yaml.MappingNode {
			continue
		}
		p := m.parameter()
		if seen[p.Name] && p.Name != "" {
			r.fail(n, "there is already a parameter named %q", p.Name)
		}
		list, seen[p.Name] = append(list, p), true
	}
	return list
}

func (m *mapping) parameter() Parameter {
	p := Parameter{
		Name: m.text("name"), Title: m.text("title"), Description: m.text("description"),
		Required: m.flag("required"), Updatable: m.flag("updatable"), Pattern: m.text("pattern"),
		MinLength: m.count("min_length"), MaxLength: cmp.Or(m.count("max_length"), m.count("maxlength")),
		MultipleOf: m.number("multiple_of"), Minimum: m.number("minimum"), Maximum: m.number("maximum"),
		ExclusiveMinimum: m.number("exclusive_minimum"), ExclusiveMaximum: m.number("exclusive_maximum"),
		DisplayType: m.text("display_type"), DisplayGroup: m.text("display_group"),
	}
	if p.Name == "" {
		m.fail(m.at("name"), "the parameter needs a name")
	}
	if Reserved(p.Name) {
		m.warn(m.at("name"), "the broker sets %q itself, and the user's value is ignored", p.Name)
	}
	m.get("type") // "type: null" is a type, so its node is read directly.
	written := m.at("type").Value
	if p.Type = types[strings.ToLower(written)]; p.Type == "" {
		m.fail(m.at("type"), "the type of %q must be string, enum, int, number, bool, object, array or null, not %q", p.Name, written)
		return p
	}
	if _, err := regexp.Compile(p.Pattern); err != nil {
		m.warn(m.at("pattern"), "the pattern of %q is not checked, because it is not RE2: %v", p.Name, err)
		p.Pattern = ""
	}
	if step, err := p.MultipleOf.Float64(); err == nil && step <= 0 {
		m.fail(m.at("multiple_of"), "multiple_of must be more than zero")
	}
	for _, member := range m.list("enum") {
		value := m.typed(member, p)
		if member.Kind != yaml.ScalarNode {
			m.fail(member, "a member of enum must be a single value")
		} else if value != nil && !slices.Contains(p.Enum, value) {
			p.Enum = append(p.Enum, value)
		}
	}
	if n := m.get("default"); n != nil {
		p.Default = m.typed(n, p)
		if n.Kind == yaml.ScalarNode && p.Default != nil && len(p.Enum) > 0 && !slices.Contains(p.Enum, p.Default) {
			m.warn(n, "the default of %q is not in its enum", p.Name)
		}
	}
	for i, n := range m.list("dependencies") {
		if i > 0 {
			m.warn(n, "only the first of the dependencies is used")
			break
		}
		on := m.mapping(n, "a dependency")
		p.DependsOn = &Dependency{Key: on.text("key")}
		if value := on.get("value"); value != nil {
			p.DependsOn.Value = m.free(value)
		}
	}
	m.done()
	return p
}

// typed converts a value to its parameter's type, and gives nil if it cannot.
func (r *reader) typed(n *yaml.Node, p Parameter) any {
	flag, isFlag := boolean(n)
	figure, isFigure := number(n)
	_, fractional := figure.Int64()
	switch {
	case p.Type == "string" && n.Kind == yaml.ScalarNode:
		return n.Value
	case p.Type == "boolean" && isFlag:
		return flag
	case p.Type == "number" && isFigure, p.Type == "integer" && fractional == nil:
		return figure
	case p.Type == "object" && n.Kind == yaml.MappingNode, p.Type == "array" && n.Kind == yaml.SequenceNode:
		return r.free(n)
	}
	r.warn(n, "this value is ignored, because %q is of type %s", p.Name, p.Type)
	return nil
}
