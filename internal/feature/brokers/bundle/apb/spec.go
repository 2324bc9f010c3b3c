// Package apb reads apb.yml, the description of an Ansible Playbook Bundle, and turns it into an
// Open Service Broker service.
package apb

import (
	"encoding/json"
	"fmt"
	"strings"
)

// A Spec is a valid apb.yml.
type Spec struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Bindable    bool           `json:"bindable,omitempty"`
	Tags        []string       `json:"tags,omitempty"`
	Metadata    map[string]any `json:"metadata,omitempty"`
	Plans       []Plan         `json:"plans"`
	// LaunchOnBind asks for a pod on bind and unbind, whatever the broker's launch_apb_on_bind is.
	LaunchOnBind bool `json:"launch_apb_on_bind,omitempty"`

	// Warnings are what was read past, such as unknown keys.
	Warnings []Problem `json:"-"`
}

// A Plan is one variant of a bundle's service.
type Plan struct {
	Name           string         `json:"name"`
	Description    string         `json:"description,omitempty"`
	Free           bool           `json:"free,omitempty"`
	Bindable       *bool          `json:"bindable,omitempty"`
	Metadata       map[string]any `json:"metadata,omitempty"`
	Parameters     []Parameter    `json:"parameters,omitempty"`
	BindParameters []Parameter    `json:"bind_parameters,omitempty"`
	UpdatesTo      []string       `json:"updates_to,omitempty"`
}

// A Parameter is a value that the user chooses.
type Parameter struct {
	Name        string `json:"name"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	// Type is JSON Schema's name for it.
	Type string `json:"type"`
	// Default and the members of Enum are of that type.
	Default   any   `json:"default,omitempty"`
	Enum      []any `json:"enum,omitempty"`
	Required  bool  `json:"required,omitempty"`
	Updatable bool  `json:"updatable,omitempty"`

	Pattern          string      `json:"pattern,omitempty"`
	MinLength        int         `json:"min_length,omitempty"`
	MaxLength        int         `json:"max_length,omitempty"`
	MultipleOf       json.Number `json:"multiple_of,omitempty"`
	Minimum          json.Number `json:"minimum,omitempty"`
	Maximum          json.Number `json:"maximum,omitempty"`
	ExclusiveMinimum json.Number `json:"exclusive_minimum,omitempty"`
	ExclusiveMaximum json.Number `json:"exclusive_maximum,omitempty"`

	DisplayType  string `json:"display_type,omitempty"`
	DisplayGroup string `json:"display_group,omitempty"`
	// DependsOn makes a form show the parameter only for a certain value of another.
	DependsOn *Dependency `json:"depends_on,omitempty"`
}

// A Dependency names a parameter and a value of it. A nil Value stands for any.
type Dependency struct {
	Key   string `json:"key"`
	Value any    `json:"value,omitempty"`
}

// Plan returns the plan of that name, or nil.
func (s *Spec) Plan(name string) *Plan {
	for i := range s.Plans {
		if s.Plans[i].Name == name {
			return &s.Plans[i]
		}
	}
	return nil
}

// CanBind reports whether instances of a plan can be bound.
func (s *Spec) CanBind(plan *Plan) bool {
	if plan.Bindable != nil {
		return *plan.Bindable
	}
	return s.Bindable
}

// Defaults returns the default of each parameter that has one.
func Defaults(parameters []Parameter) map[string]any {
	values := map[string]any{}
	for _, p := range parameters {
		if p.Default != nil {
			values[p.Name] = p.Default
		}
	}
	return values
}

// A Problem is something wrong at a line of apb.yml.
type Problem struct {
	Line    int
	Message string
}

func (p Problem) Error() string { return fmt.Sprintf("line %d: %s", p.Line, p.Message) }

// Problems is the error of an invalid apb.yml, in the order of its lines.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "; ")
}

// Variables returns the extra-vars that every action gets beside its parameters.
func Variables(project, cluster, class, plan, instanceID, user string) map[string]any {
	return map[string]any{
		"namespace": project, "cluster": cluster, "_apb_service_class_id": ClassID(class), "_apb_plan_id": plan,
		"_apb_service_instance_id": instanceID, "_apb_last_requesting_user": user,
	}
}
