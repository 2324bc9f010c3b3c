package apb

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/brokers"
	"github.com/slipway-project/slipway/osb"
)

// maxClassName leaves room in a namespace's name for the action and a random suffix.
const maxClassName = 51

var dashes = strings.NewReplacer("/", "-", ".", "-", ":", "-")

// ClassName returns the name under which a registry's bundle is offered.
func ClassName(registry, bundle string) string {
	name := dashes.Replace(registry + "-" + bundle)
	return strings.TrimSuffix(name[:min(len(name), maxClassName)], "-")
}

// ClassID returns the id of a class. Manifests name it, so it can never change.
func ClassID(class string) string { return fmt.Sprintf("%x", md5.Sum([]byte(class))) }

// PlanID returns the id of a class's plan.
func PlanID(class, plan string) string { return ClassID(class + "-" + plan) }

// Service returns the bundle as a catalog offers it, without the hidden parameters.
func (s *Spec) Service(class string, hidden ...string) osb.Service {
	service := osb.Service{
		ID: ClassID(class), Name: class, Description: cmp.Or(s.Description, s.Name), Tags: s.Tags, Metadata: s.Metadata,
		Bindable: s.Bindable, InstancesRetrievable: true, BindingsRetrievable: true,
	}
	shown := func(all []Parameter) []Parameter {
		return slices.DeleteFunc(slices.Clone(all), func(p Parameter) bool { return slices.Contains(hidden, p.Name) })
	}
	for _, plan := range s.Plans {
		create, bind := shown(plan.Parameters), shown(plan.BindParameters)
		update := slices.DeleteFunc(slices.Clone(create), func(p Parameter) bool { return !p.Updatable })
		metadata := map[string]any{}
		maps.Copy(metadata, plan.Metadata)
		metadata[planschema.UpdatesToKey] = append([]string{}, plan.UpdatesTo...)
		metadata["schemas"] = map[string]any{
			"service_instance": map[string]any{"create": form(create), "update": form(update)},
			"service_binding":  map[string]any{"create": form(bind)},
		}
		service.PlanUpdateable = service.PlanUpdateable || len(plan.UpdatesTo) > 0
		service.Plans = append(service.Plans, osb.Plan{
			ID: PlanID(class, plan.Name), Name: plan.Name, Description: cmp.Or(plan.Description, plan.Name),
			Metadata: metadata, Free: new(plan.Free), Bindable: plan.Bindable,
			Schemas: osb.Schemas{
				Instance: osb.InstanceSchemas{Create: schema(create, true), Update: schema(update, false)},
				Binding:  osb.BindingSchemas{Create: schema(bind, true)},
			},
		})
	}
	return service
}

// A property is the JSON Schema, in draft 4, of one parameter.
type property struct {
	Title            string      `json:"title,omitempty"`
	Description      string      `json:"description,omitempty"`
	Type             string      `json:"type"`
	Default          any         `json:"default,omitempty"`
	Enum             []any       `json:"enum,omitempty"`
	Pattern          string      `json:"pattern,omitempty"`
	MinLength        int         `json:"minLength,omitempty"`
	MaxLength        int         `json:"maxLength,omitempty"`
	MultipleOf       json.Number `json:"multipleOf,omitempty"`
	Minimum          json.Number `json:"minimum,omitempty"`
	Maximum          json.Number `json:"maximum,omitempty"`
	ExclusiveMinimum bool        `json:"exclusiveMinimum,omitempty"`
	ExclusiveMaximum bool        `json:"exclusiveMaximum,omitempty"`
}

// schema does not require what has a default, which the broker fills in. That of an update requires nothing
// and is open, because old values stand, and what can be set depends on the plan that the instance leaves.
func schema(parameters []Parameter, creating bool) osb.Schema {
	properties := map[string]property{}
	var required []string
	for _, p := range parameters {
		properties[p.Name] = property{
			Title: p.Title, Description: p.Description, Type: p.Type, Default: p.Default, Enum: p.Enum,
			Pattern: p.Pattern, MinLength: p.MinLength, MaxLength: p.MaxLength, MultipleOf: p.MultipleOf,
			Minimum: cmp.Or(p.ExclusiveMinimum, p.Minimum), ExclusiveMinimum: p.ExclusiveMinimum != "",
			Maximum: cmp.Or(p.ExclusiveMaximum, p.Maximum), ExclusiveMaximum: p.ExclusiveMaximum != "",
		}
		if creating && p.Required && p.Default == nil && p.DependsOn == nil {
			required = append(required, p.Name)
		}
	}
	return brokers.Schema(properties, required, !creating)
}

// A formItem is a field that needs more than its name, or a set of fields.
type formItem struct {
	Key       string `json:"key,omitempty"`
	Title     string `json:"title,omitempty"`
	Type      string `json:"type,omitempty"`
	Items     []any  `json:"items,omitempty"`
	Condition string `json:"condition,omitempty"`
	// Required holds while Condition does, which the schema cannot say.
	Required bool `json:"required,omitempty"`
}

// form lays parameters out as OpenShift's consoles expect: neighbours of one group share a fieldset.
func form(parameters []Parameter) map[string]any {
	items := []any{}
	var group *formItem
	for _, p := range parameters {
		var item any = p.Name
		if p.DisplayType != "" || p.DependsOn != nil {
			item = &formItem{Key: p.Name, Type: p.DisplayType, Condition: p.DependsOn.condition(), Required: p.Required && p.DependsOn != nil}
		}
		switch {
		case p.DisplayGroup == "":
			items, group = append(items, item), nil
		case group != nil && group.Title == p.DisplayGroup:
			group.Items = append(group.Items, item)
		default:
			group = &formItem{Title: p.DisplayGroup, Type: "fieldset", Items: []any{item}}
			items = append(items, group)
		}
	}
	return map[string]any{"openshift_form_definition": items}
}

func (d *Dependency) condition() string {
	if d == nil {
		return ""
	}
	key, _ := json.Marshal(d.Key)
	if d.Value == nil {
		return fmt.Sprintf("model[%s]", key)
	}
	value, _ := json.Marshal(d.Value)
	return fmt.Sprintf("model[%s] == %s", key, value)
}
