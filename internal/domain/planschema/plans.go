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
	secret, spec := map[string]bool{}, plan.PlanSpec()

	for _, raw := range []*runtime.RawExtension{spec.InstanceCreateParameterSchema, spec.InstanceUpdateParameterSchema, spec.ServiceBindingCreateParameterSchema} {
		var schema struct {
			Properties map[string]struct {
				Format    string
				WriteOnly bool
			}
		}
		if raw != nil {
			_ = json.Unmarshal(raw.Raw, &schema) // What can be read of an odd schema is still of use.
		}
		for name, p := range schema.Properties {
			secret[name] = secret[name] || p.WriteOnly || p.Format == "password"
		}
	}

	for _, operations := range metadataOf(plan).Schemas {
		for _, layout := range operations {
			markPasswords(secret, layout.Form)
		}
	}
	return secret
}

func markPasswords(secret map[string]bool, items []formItem) {
	for _, item := range items {
		if item.Type == "password" {
			secret[item.Key] = true
		}
		markPasswords(secret, item.Items)
	}
}
