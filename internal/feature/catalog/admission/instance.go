package admission

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
)

func (r *review) instance(ctx context.Context, inst, old *sc.ServiceInstance) error {
	spec := &inst.Spec
	if err := errors.Join(
		checkSelectors(spec.PlanReference),
		checkParameters(&spec.RequestSpec),
		r.keepIdentity(inst, &spec.RequestSpec, &old.Spec.RequestSpec),
		keepCount("updateRequests", &spec.UpdateRequests, old.Spec.UpdateRequests),
		keepCount("upgradeRequests", &spec.UpgradeRequests, old.Spec.UpgradeRequests),
	); err != nil {
		return err
	}
	class, plan := offering.Selectors(inst)
	oldClass, oldPlan := offering.Selectors(old)
	classRef, planRef := offering.Refs(old)
	// A class that was never found is a typing mistake, which may be mended.
	if classRef != "" && (class != oldClass || offering.ScopeOf(inst) != offering.ScopeOf(old)) {
		return refuse("the class of an instance cannot be changed; it is %q", oldClass)
	}
	if plan == (offering.Selector{}) && classRef != "" {
		spec.PlanReference, plan = old.Spec.PlanReference, oldPlan
	}
	if plan != oldPlan {
		planRef = ""
	}
	offering.SetRefs(inst, classRef, planRef)

	// The controller's own write, which only fills in the references, leaves the user as it is.
	if r.creating || !equality.Semantic.DeepEqual(spec, &old.Spec) {
		spec.UserInfo = r.user
		if err := r.mayRead(ctx, parameters.Sources(inst.Namespace, &spec.RequestSpec)...); err != nil {
			return err
		}
	}
	return r.resolve(ctx, inst, old, plan != oldPlan)
}

// resolve fills in the references, which saves the controller a write. A class or plan that is not
// there yet is no reason to refuse: manifests are applied in any order.
func (r *review) resolve(ctx context.Context, inst, old *sc.ServiceInstance, newPlan bool) error {
	subject := inst.DeepCopy()
	subject.Status = old.Status
	class, plan, err := offering.Resolve(ctx, r.cache, subject)
	if problem, ok := errors.AsType[*status.Problem](err); ok {
		r.warnings = append(r.warnings, problem.Message)
		if class != nil {
			offering.SetRefs(inst, class.GetName(), "")
		}
		return nil
	}
	if err == nil && newPlan {
		err = offering.CheckPlanChange(ctx, r.cache, subject, class, plan)
	}
	if err != nil {
		return err
	}
	offering.SetRefs(inst, class.GetName(), plan.GetName())
	if _, named := offering.Selectors(inst); named == (offering.Selector{}) {
		planschema.SetPlan(&inst.Spec.PlanReference, plan)
	}
	return nil
}

func checkSelectors(ref sc.PlanReference) error {
	clusterClasses := given(ref.ClusterServiceClassExternalName, ref.ClusterServiceClassExternalID, ref.ClusterServiceClassName)
	clusterPlans := given(ref.ClusterServicePlanExternalName, ref.ClusterServicePlanExternalID, ref.ClusterServicePlanName)
	classes := given(ref.ServiceClassExternalName, ref.ServiceClassExternalID, ref.ServiceClassName)
	plans := given(ref.ServicePlanExternalName, ref.ServicePlanExternalID, ref.ServicePlanName)
	switch {
	case clusterClasses+classes != 1:
		return refuse("spec must name exactly one class, as in clusterServiceClassExternalName or serviceClassExternalName")
	case clusterPlans+plans > 1:
		return refuse("spec must not name more than one plan")
	case clusterPlans > clusterClasses || plans > classes:
		return refuse("spec must name its class and plan both in clusterService... fields or both in service... fields")
	}
	return nil
}

func given(fields ...string) (count int) {
	for _, field := range fields {
		if field != "" {
			count++
		}
	}
	return count
}
