package offering

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
	"github.com/slipway-project/slipway/osb"
)

// maxEntries limits the classes and plans of one broker.
const maxEntries = 10000

// A listing is a catalog as the objects that should exist.
type listing struct {
	// entries have each class after its plans, so that a class is never seen with some missing.
	entries []sc.Offering
	// unreadable holds the ids of entries that are still in the catalog, and so are left as they are.
	unreadable sets.Set[string]
	// unreadableClasses holds the object names of those that are classes.
	unreadableClasses sets.Set[string]
	problems          []string

	broker       sc.Broker
	restrictions Restrictions
	seen         sets.Set[string]
}

func convert(broker sc.Broker, catalog *osb.Catalog) (*listing, error) {
	restrictions, err := ParseRestrictions(broker)
	if err != nil {
		return nil, err
	}
	l := &listing{
		unreadable: sets.New[string](), unreadableClasses: sets.New[string](),
		broker: broker, restrictions: restrictions, seen: sets.New[string](),
	}
	for _, entry := range catalog.Unreadable {
		kind := "class"
		if entry.Plan {
			kind = "plan"
		}
		l.spare(kind, entry.ID)
		l.problemf("%s %q (id %q) is skipped: %v", kind, entry.Name, entry.ID, entry.Err)
	}
	for _, service := range catalog.Services {
		if l.addService(service); len(l.entries) > maxEntries {
			return nil, fmt.Errorf("the catalog has more than %d classes and plans; narrow it with spec.catalogRestrictions", maxEntries)
		}
	}
	return l, nil
}

func (l *listing) problemf(format string, args ...any) {
	l.problems = append(l.problems, fmt.Sprintf(format, args...))
}

func (l *listing) spare(kind, id string) {
	l.unreadable.Insert(id)
	if kind == "class" {
		l.unreadableClasses.Insert(ObjectName(id))
	}
}

// identified reports whether an entry has a name and an id of its own. Names are unique within a parent.
func (l *listing) identified(what, kind, parent, id, name string) bool {
	idKey, nameKey := kind+" id "+id, fmt.Sprintf("%s name %q %s", kind, parent, name)
	switch {
	case id == "" || name == "":
		l.spare(kind, id)
		l.problemf("%s (id %q) is skipped: it needs both an id and a name", what, id)
	case l.seen.Has(idKey):
		l.problemf("%s is skipped: an earlier %s has its id %q", what, kind, id)
	case l.seen.Has(nameKey):
		l.problemf("%s (id %q) is skipped: an earlier %s has its name", what, id, kind)
	default:
		l.seen.Insert(idKey, nameKey)
		return true
	}
	return false
}

func (l *listing) addService(service osb.Service) {
	what := fmt.Sprintf("class %q", service.Name)
	class := Scope(l.broker.GetNamespace()).newClass(ObjectName(service.ID), l.broker.GetName(), sc.ClassSpec{
		OfferingSpec: offeringSpec(service.ID, service.Name, service.Description, service.Metadata),
		Bindable:     service.Bindable, PlanUpdatable: service.PlanUpdateable,
		BindingRetrievable: service.BindingsRetrievable, InstanceRetrievable: service.InstancesRetrievable,
		Tags: service.Tags, Requires: service.Requires,
	})
	if !l.restrictions.allow(class) || !l.identified(what, "class", "", service.ID, service.Name) {
		return
	}
	if len(service.Plans) == 0 {
		l.spare("class", service.ID)
		l.problemf("%s is skipped: it has no plans", what)
	}
	before := len(l.entries)
	for _, plan := range service.Plans {
		l.addPlan(class, plan)
	}
	if len(l.entries) > before {
		l.entries = append(l.entries, class)
	}
}

func (l *listing) addPlan(class sc.Class, given osb.Plan) {
	what := fmt.Sprintf("plan %q of class %q", given.Name, class.OfferingSpec().ExternalName)
	plan := Scope(class.GetNamespace()).newPlan(ObjectName(given.ID), class.BrokerName(), class.GetName(), sc.PlanSpec{
		OfferingSpec: offeringSpec(given.ID, given.Name, given.Description, given.Metadata),
		Free:         given.Free == nil || *given.Free,
		Bindable:     given.Bindable, PlanUpdatable: given.PlanUpdateable, BindingRotatable: given.BindingRotatable,
	})
	if !l.restrictions.allow(plan) || !l.identified(what, "plan", class.GetName(), given.ID, given.Name) {
		return
	}
	spec := plan.PlanSpec()
	if seconds := given.MaximumPollingDuration; seconds > 0 {
		spec.MaximumPollingDuration = &metav1.Duration{Duration: time.Duration(min(seconds, math.MaxInt32)) * time.Second}
	}
	if info := given.MaintenanceInfo; info != nil && info.Version != "" {
		spec.MaintenanceInfo = &sc.MaintenanceInfo{Version: info.Version, Description: info.Description}
	}
	spec.InstanceCreateParameterSchema = l.schema(what, "provision", given.Schemas.Instance.Create)
	spec.InstanceUpdateParameterSchema = l.schema(what, "update", given.Schemas.Instance.Update)
	spec.ServiceBindingCreateParameterSchema = l.schema(what, "bind", given.Schemas.Binding.Create)
	l.entries = append(l.entries, plan)
}

// schema returns what can be stored of a schema. A broken one is kept, as forms may still use it.
func (l *listing) schema(what, operation string, schema osb.Schema) *runtime.RawExtension {
	compact, err := json.Marshal(schema.Parameters)
	if err != nil || string(compact) == "null" {
		return nil
	}
	if err := planschema.CheckSchema(compact); err != nil {
		l.problemf("%s has a broken %s schema, so only the broker checks those parameters: %v", what, operation, err)
	}
	if len(compact) > planschema.MaxSchema || compact[0] != '{' || json.Unmarshal(compact, new(any)) != nil { // Its numbers must fit a float64.
		return nil
	}
	return &runtime.RawExtension{Raw: compact}
}

func offeringSpec(id, name, description string, metadata map[string]any) sc.OfferingSpec {
	return sc.OfferingSpec{ExternalID: id, ExternalName: name, Description: description, ExternalMetadata: parameters.Raw(metadata)}
}
