package osb

import (
	"encoding/json"
	"errors"
	"fmt"
)

// maxEntries bounds the work on a catalog of very many tiny entries.
const maxEntries = 100_000

// A Catalog is what a broker offers.
type Catalog struct {
	Services []Service `json:"services"`

	// Unreadable lists the entries that decoding left out. The rest of the catalog stands.
	Unreadable []UnreadableEntry `json:"-"`
	// ETag identifies this version of the catalog. A Client sets it if the broker sent one.
	ETag string `json:"-"`
}

// An UnreadableEntry is a service or plan that does not have the form that the protocol gives it.
type UnreadableEntry struct {
	// ID and Name are empty if they are unreadable too.
	ID, Name string
	// Plan is true for a plan and false for a service.
	Plan bool
	Err  error
}

// A Service is a service offering.
type Service struct {
	ID                   string         `json:"id"`
	Name                 string         `json:"name"`
	Description          string         `json:"description"`
	Tags                 []string       `json:"tags,omitempty"`
	Requires             []string       `json:"requires,omitempty"`
	Bindable             bool           `json:"bindable"`
	InstancesRetrievable bool           `json:"instances_retrievable,omitempty"`
	BindingsRetrievable  bool           `json:"bindings_retrievable,omitempty"`
	AllowContextUpdates  bool           `json:"allow_context_updates,omitempty"`
	PlanUpdateable       bool           `json:"plan_updateable,omitempty"`
	Metadata             map[string]any `json:"metadata,omitempty"`
	Plans                []Plan         `json:"plans"`
}

// A Plan is one variant of a service. A nil Bindable or PlanUpdateable takes the service's value,
// and a nil Free means true.
type Plan struct {
	ID               string         `json:"id"`
	Name             string         `json:"name"`
	Description      string         `json:"description"`
	Metadata         map[string]any `json:"metadata,omitempty"`
	Free             *bool          `json:"free,omitempty"`
	Bindable         *bool          `json:"bindable,omitempty"`
	BindingRotatable bool           `json:"binding_rotatable,omitempty"`
	PlanUpdateable   *bool          `json:"plan_updateable,omitempty"`
	Schemas          Schemas        `json:"schemas,omitzero"`
	// MaximumPollingDuration is in seconds.
	MaximumPollingDuration int64            `json:"maximum_polling_duration,omitempty"`
	MaintenanceInfo        *MaintenanceInfo `json:"maintenance_info,omitempty"`
}

// Schemas describe the parameters that a plan takes.
type Schemas struct {
	Instance InstanceSchemas `json:"service_instance,omitzero"`
	Binding  BindingSchemas  `json:"service_binding,omitzero"`
}

// InstanceSchemas describe the parameters of provision and update.
type InstanceSchemas struct {
	Create Schema `json:"create,omitzero"`
	Update Schema `json:"update,omitzero"`
}

// BindingSchemas describe the parameters of bind.
type BindingSchemas struct {
	Create Schema `json:"create,omitzero"`
}

// A Schema holds a JSON Schema.
type Schema struct {
	Parameters json.RawMessage `json:"parameters,omitempty"`
}

// MaintenanceInfo names the version of the software behind a plan.
type MaintenanceInfo struct {
	Version     string `json:"version"`
	Description string `json:"description,omitempty"`
}

// UnmarshalJSON decodes a catalog entry by entry, so that one bad entry does not spoil the rest.
func (c *Catalog) UnmarshalJSON(data []byte) error {
	var list struct {
		Services []json.RawMessage `json:"services"`
	}
	if err := json.Unmarshal(data, &list); err != nil {
		return err
	}
	if list.Services == nil {
		// Taking this for an empty catalog would withdraw all that the broker offers.
		return errors.New(`it has no list of "services"`)
	}
	*c = Catalog{Services: []Service{}}
	entries := len(list.Services)
	for _, raw := range list.Services {
		var entry struct {
			Service
			Plans []json.RawMessage `json:"plans"`
		}
		readable := c.decodeEntry(raw, &entry, false)
		if entries += len(entry.Plans); entries > maxEntries {
			return fmt.Errorf("it has more than %d services and plans", maxEntries)
		}
		if !readable {
			continue
		}
		for _, raw := range entry.Plans {
			var plan Plan
			if c.decodeEntry(raw, &plan, true) {
				entry.Service.Plans = append(entry.Service.Plans, plan)
			}
		}
		c.Services = append(c.Services, entry.Service)
	}
	return nil
}

func (c *Catalog) decodeEntry(raw json.RawMessage, into any, isPlan bool) bool {
	err := decode(raw, into)
	if err == nil {
		return true
	}
	var known struct{ ID, Name string }
	_ = json.Unmarshal(raw, &known) // Whatever can be read helps to find the entry.
	c.Unreadable = append(c.Unreadable, UnreadableEntry{ID: known.ID, Name: known.Name, Plan: isPlan, Err: withoutContent(err)})
	return false
}
