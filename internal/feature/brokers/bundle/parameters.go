package bundle

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway-project/slipway/internal/feature/brokers"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/offer"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
	"github.com/slipway-project/slipway/internal/kube/jsonvalue"
	"github.com/slipway-project/slipway/osb"
)

func declaration(declared []apb.Parameter, name string) *apb.Parameter {
	if i := slices.IndexFunc(declared, func(p apb.Parameter) bool { return p.Name == name }); i >= 0 {
		return &declared[i]
	}
	return nil
}

// checkDeclared refuses the parameters that are not the user's to set. Each becomes an extra-var, which
// would override any variable of that name in the playbook.
func checkDeclared(bundle *offer.Bundle, declared []apb.Parameter, given map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch {
		case slices.Contains(bundle.Hidden, name):
			return osb.ErrBadRequest.Describe("the parameter %q is set by the administrator", name)
		case declaration(declared, name) == nil:
			return osb.ErrBadRequest.Describe("the plan has no parameter %q", name)
		}
	}
	return nil
}

// complete fills in defaults, and refuses what is missing.
func complete(bundle *offer.Bundle, declared []apb.Parameter, given map[string]any) (map[string]any, error) {
	values := merged(apb.Defaults(declared), given)
	for _, p := range declared {
		if slices.Contains(bundle.Hidden, p.Name) {
			delete(values, p.Name)
		} else if p.Required && p.DependsOn == nil && values[p.Name] == nil {
			return nil, osb.ErrBadRequest.Describe("the parameter %q is required", p.Name)
		}
	}
	if data, _ := json.Marshal(values); len(data) > sandbox.MaxValues {
		return nil, osb.ErrBadRequest.Describe("the parameters are larger than the limit of %d KiB", sandbox.MaxValues>>10)
	}
	return values, nil
}

// changed returns the plan and all the parameters that an update asks for, or refuses it.
func changed(bundle *offer.Bundle, inst *record.Instance, req *osb.UpdateRequest) (string, map[string]any, error) {
	from := bundle.Spec.Plan(inst.Plan)
	to := from
	if req.PlanID != "" {
		to = bundle.PlanByID(req.PlanID)
	}
	switch {
	case to == nil:
		return "", nil, osb.ErrBadRequest.Describe("%s does not have that plan", bundle.Class)
	case from == nil: // Any plan is a way out of one that was withdrawn.
		from = &apb.Plan{}
	case to != from && !slices.Contains(from.UpdatesTo, to.Name):
		return "", nil, osb.ErrBadRequest.Describe("plan %q cannot be changed to %q; it can be changed to %q", from.Name, to.Name, from.UpdatesTo)
	}

	// What an instance has may be repeated, even if its plan no longer declares it.
	different := merged(req.Parameters, nil)
	maps.DeleteFunc(different, func(name string, value any) bool {
		old, has := inst.Parameters[name]
		return has && brokers.Digest(value) == brokers.Digest(old)
	})
	if err := checkDeclared(bundle, to.Parameters, different); err != nil {
		return "", nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(different)) {
		if !declaration(to.Parameters, name).Updatable && declaration(from.Parameters, name) != nil {
			return "", nil, osb.ErrBadRequest.Describe("the parameter %q cannot be changed after provisioning", name)
		}
	}

	kept := merged(inst.Parameters, req.Parameters)
	maps.DeleteFunc(kept, func(name string, _ any) bool { return slices.Contains(bundle.Hidden, name) })
	values, err := complete(bundle, to.Parameters, kept)
	return to.Name, values, err
}

// extraVars returns a bundle's third argument.
func extraVars(inst *record.Instance, op *record.Operation, cluster string, project sandbox.ProjectPhase) []byte {
	parameters := inst.Parameters
	vars := apb.Variables(inst.Project, cluster, inst.Bundle.Class, inst.Plan, inst.ID, cmp.Or(op.User, &osb.User{}).Username)
	if inst.Credentials != nil || op.Action == record.Deprovision {
		vars["_apb_provision_creds"] = merged(inst.Credentials, nil)
	}
	if project != sandbox.Live {
		vars["_apb_namespace_deleted"] = true
	}
	switch binding := inst.Bindings[op.Binding]; op.Action {
	case record.Update:
		parameters, vars["_apb_plan_id"], vars["_apb_previous_plan_id"] = op.Parameters, op.Plan, inst.Plan
	case record.Bind:
		parameters, vars["_apb_service_binding_id"] = binding.Parameters, op.Binding
	case record.Unbind:
		parameters, vars["_apb_service_binding_id"] = nil, op.Binding
		vars["_apb_plan_id"] = apb.PlanID(inst.Bundle.Class, inst.Plan)
		vars["_apb_bind_creds"], vars["provision_params"] = merged(binding.Credentials, nil), merged(inst.Parameters, nil)
		delete(vars, "_apb_service_class_id")
	}
	return []byte(jsonvalue.Encode(merged(parameters, vars), ""))
}
