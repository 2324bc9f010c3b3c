package planschema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// UpdatesToKey, in a plan's metadata, lists the names of the only plans that an instance can change to.
const UpdatesToKey = "updatesTo"

// metadata is what is read here of a plan's metadata, which has no fixed form.
type metadata struct {
	UpdatesTo []string `json:"updatesTo"`
	// Schemas holds the layouts of the plan's forms, by resource and by operation.
	Schemas map[string]map[string]struct {
		Form []formItem `json:"openshift_form_definition"`
	} `json:"schemas"`
}

// A formItem is a field of a form or a set of fields. One that is only a name is read as empty.
type formItem struct {
	Key   string     `json:"key"`
	Type  string     `json:"type"`
	Items []formItem `json:"items"`
}

func metadataOf(plan sc.Plan) (m metadata) {
	if raw := plan.OfferingSpec().ExternalMetadata; raw != nil {
		_ = json.Unmarshal(raw.Raw, &m) // What has another form is skipped, and the rest is still read.
	}
	return m
}

// Bindable reports whether instances of a plan can be bound.
func Bindable(class sc.Class, plan sc.Plan) bool {
	return *cmp.Or(plan.PlanSpec().Bindable, &class.ClassSpec().Bindable)
}

// CanChange says why an instance cannot go from one plan to another, if it cannot. from is nil if
// the instance's plan is no longer known.
func CanChange(class sc.Class, from, to sc.Plan) error {
	className, toName := class.OfferingSpec().ExternalName, to.OfferingSpec().ExternalName
	allowed, leaving := class.ClassSpec().PlanUpdatable, "its plan"
	var targets []string
	if from != nil {
		if from.GetName() == to.GetName() {
			return nil
		}
		allowed, leaving = *cmp.Or(from.PlanSpec().PlanUpdatable, &allowed), fmt.Sprintf("plan %q", from.OfferingSpec().ExternalName)
		if !from.OfferingStatus().RemovedFromBrokerCatalog {
			targets = metadataOf(from).UpdatesTo
		}
	}

	switch {
	case !allowed, targets != nil && len(targets) == 0:
		return fmt.Errorf("class %q does not let an instance leave %s; keep that plan, or order a new instance", className, leaving)
	case targets != nil && !slices.Contains(targets, toName):
		return fmt.Errorf("%s of class %q cannot be changed to %q; it can be changed to %s", leaving, className, toName, strings.Join(targets, ", "))
	}
	return nil
}

// SetPlan names a plan in an instance's spec, in place of any other.
func SetPlan(ref *sc.PlanReference, plan sc.Plan) {
	ref.ClusterServicePlanExternalID, ref.ClusterServicePlanName, ref.ServicePlanExternalID, ref.ServicePlanName = "", "", "", ""
	if plan.GetNamespace() == "" {
		ref.ClusterServicePlanExternalName = plan.OfferingSpec().ExternalName
	} else {
		ref.ServicePlanExternalName = plan.OfferingSpec().ExternalName
	}
}

// DeclaredSecret returns the parameters that a plan itself calls secret: in a schema with writeOnly
// or the format password, or in a form as a password field.
func DeclaredSecret(plan sc.Plan) map[string]bool {
	secret := map[string]bool{}
	for _, p := range propertiesOf(plan) {
		secret[p.name] = secret[p.name] || p.schema["writeOnly"] == true || p.schema["format"] == "password"
	}

	for _, operations := range metadataOf(plan).Schemas {
		for _, layout := range operations {
			markPasswords(secret, layout.Form)
		}
	}
	return secret
}

// Published returns the defaults and the choices that a plan's schemas give for its parameters. Anyone
// can read them, so they are no secret even when a Secret holds them.
func Published(plan sc.Plan) (values []any) {
	for _, p := range propertiesOf(plan) {
		values = append(append(values, p.schema["default"]), p.schema["enum"])
	}
	return values
}

// A property is the schema of one parameter.
type property struct {
	name   string
	schema map[string]any
}

// propertiesOf returns the parameters of all of a plan's schemas, as far as they can be read.
func propertiesOf(plan sc.Plan) (all []property) {
	spec := plan.PlanSpec()
	for _, raw := range []*runtime.RawExtension{spec.InstanceCreateParameterSchema, spec.InstanceUpdateParameterSchema, spec.ServiceBindingCreateParameterSchema} {
		if raw == nil {
			continue
		}
		properties, _ := Decode(raw.Raw)["properties"].(map[string]any)
		for name, value := range properties {
			schema, _ := value.(map[string]any)
			all = append(all, property{name, schema})
		}
	}
	return all
}

func markPasswords(secret map[string]bool, items []formItem) {
	for _, item := range items {
		if item.Type == "password" {
			secret[item.Key] = true
		}
		markPasswords(secret, item.Items)
	}
}
