package offering

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/domain/redact"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// A Selector names a class or a plan in one of three ways.
type Selector struct {
	ExternalName, ExternalID, Name string
}

func (s Selector) String() string { return cmp.Or(s.ExternalName, s.ExternalID, s.Name) }

func (s Selector) matches(o sc.Offering) bool {
	switch spec := o.OfferingSpec(); {
	case s.ExternalName != "":
		return s.ExternalName == spec.ExternalName
	case s.ExternalID != "":
		return s.ExternalID == spec.ExternalID
	}
	return s.Name == o.GetName()
}

// Selectors returns how an instance names its class and plan.
func Selectors(inst *sc.ServiceInstance) (class, plan Selector) {
	ref := inst.Spec.PlanReference
	if ScopeOf(inst) == Cluster {
		return Selector{ref.ClusterServiceClassExternalName, ref.ClusterServiceClassExternalID, ref.ClusterServiceClassName},
			Selector{ref.ClusterServicePlanExternalName, ref.ClusterServicePlanExternalID, ref.ClusterServicePlanName}
	}
	return Selector{ref.ServiceClassExternalName, ref.ServiceClassExternalID, ref.ServiceClassName},
		Selector{ref.ServicePlanExternalName, ref.ServicePlanExternalID, ref.ServicePlanName}
}

// Refs returns the object names that an instance's class and plan were resolved to, or "".
func Refs(inst *sc.ServiceInstance) (class, plan string) {
	spec, none := &inst.Spec, &sc.LocalObjectReference{}
	return cmp.Or(spec.ClusterServiceClassRef, spec.ServiceClassRef, none).Name, cmp.Or(spec.ClusterServicePlanRef, spec.ServicePlanRef, none).Name
}

// SetRefs sets what Refs returns, and the labels by which clients find the instances of a plan.
func SetRefs(inst *sc.ServiceInstance, class, plan string) {
	s, spec := ScopeOf(inst), &inst.Spec
	spec.ClusterServiceClassRef, spec.ClusterServicePlanRef, spec.ServiceClassRef, spec.ServicePlanRef = nil, nil, nil, nil
	set := func(ref **sc.LocalObjectReference, field, name string) {
		key, hash := lookupLabel(s.field()+field, name)
		if delete(inst.Labels, key); name != "" {
			*ref = &sc.LocalObjectReference{Name: name}
			metav1.SetMetaDataLabel(&inst.ObjectMeta, key, hash)
		}
	}
	set(pick(s, &spec.ClusterServiceClassRef, &spec.ServiceClassRef), "ClassRef.name", class)
	set(pick(s, &spec.ClusterServicePlanRef, &spec.ServicePlanRef), "PlanRef.name", plan)
}

// Resolve finds an instance's class and plan, or returns a Problem and as much as it found. What
// the instance was resolved to before comes first, because a broker may rename what it offers.
// The results must not be changed.
func Resolve(ctx context.Context, cache client.Reader, inst *sc.ServiceInstance) (sc.Class, sc.Plan, error) {
	s := ScopeOf(inst)
	classRef, planRef := Refs(inst)
	wantedClass, wantedPlan := Selectors(inst)
	usable := func(o sc.Offering) bool {
		return o != nil && (offered(o) || inst.Status.DeprovisionStatus == sc.CleanupRequired)
	}

	class, err := s.class(ctx, cache, classRef)
	if err == nil && !usable(class) {
		class, err = s.findClass(ctx, cache, wantedClass)
	}
	if err != nil {
		return nil, nil, err
	}
	plan, err := s.plan(ctx, cache, planRef)
	if err == nil && (!usable(plan) || !belongs(plan, class)) {
		plan, err = s.findPlan(ctx, cache, class, wantedPlan)
	}
	return class, plan, err
}

// belongs reports whether a plan is of a class, or of the class that an administrator copied it from.
func belongs(plan sc.Plan, class sc.Class) bool {
	return plan.BrokerName() == class.BrokerName() && plan.ClassName() == ObjectName(class.OfferingSpec().ExternalID)
}

func (s Scope) findClass(ctx context.Context, cache client.Reader, wanted Selector) (sc.Class, error) {
	all, err := object.List[sc.Class](ctx, cache, s.classList(), client.InNamespace(s))
	if err != nil {
		return nil, err
	}
	const reason = "ReferencesNonexistentServiceClass"
	switch found := choose(all, wanted); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, status.Problemf(reason, "more than one class matches %q; name one of %s in %sClassName",
			wanted, enumerate(found, sc.Class.GetName), s.field())
	case !slices.ContainsFunc(all, func(c sc.Class) bool { return offered(c) }):
		return nil, status.Problemf(reason, "class %q does not exist; no %s offers anything yet", wanted, s.Kind("Broker"))
	}
	return nil, status.Problemf(reason, "class %q does not exist; the classes are %s", wanted, onOffer(all))
}

func (s Scope) findPlan(ctx context.Context, cache client.Reader, class sc.Class, wanted Selector) (sc.Plan, error) {
	all, err := object.List[sc.Plan](ctx, cache, s.planList(), client.InNamespace(s))
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(p sc.Plan) bool { return !belongs(p, class) })

	const reason = "ReferencesNonexistentServicePlan"
	className := class.OfferingSpec().ExternalName
	switch found := choose(all, wanted); {
	case len(found) == 1:
		return found[0], nil
	case wanted == Selector{}:
		return nil, status.Problemf(reason, "name a plan of class %q in %sPlanExternalName; its plans are %s", className, s.field(), onOffer(all))
	}
	return nil, status.Problemf(reason, "plan %q does not exist in class %q; its plans are %s", wanted, className, onOffer(all))
}

// choose returns the matches that are on offer, or else the withdrawn ones. All match no selector.
func choose[T sc.Offering](all []T, wanted Selector) []T {
	var current, withdrawn []T
	for _, o := range all {
		switch {
		case wanted != Selector{} && !wanted.matches(o):
		case offered(o):
			current = append(current, o)
		default:
			withdrawn = append(withdrawn, o)
		}
	}
	if len(current) > 0 {
		return current
	}
	return withdrawn
}

func offered(o sc.Offering) bool { return !o.OfferingStatus().RemovedFromBrokerCatalog }

func onOffer[T sc.Offering](all []T) string {
	all = slices.DeleteFunc(slices.Clone(all), func(o T) bool { return !offered(o) })
	return cmp.Or(enumerate(all, func(o T) string { return o.OfferingSpec().ExternalName }), "all withdrawn")
}

func enumerate[T any](all []T, name func(T) string) string {
	names := make([]string, len(all))
	for i, o := range all {
		names[i] = name(o)
	}
	slices.Sort(names)
	return status.Enumerate(slices.Compact(names))
}

// Held returns the class and plan that an instance has at its broker. Either may be gone.
func Held(ctx context.Context, cache client.Reader, inst *sc.ServiceInstance) (sc.Class, sc.Plan, error) {
	class, err := ScopeOf(inst).class(ctx, cache, ObjectName(inst.Status.ClassExternalID))
	if err != nil {
		return nil, nil, err
	}
	plan, err := ScopeOf(inst).plan(ctx, cache, ObjectName(HeldPlanID(inst)))
	return class, plan, err
}

// WithoutPublished drops from secrets what an instance's plan publishes. Hiding a default such as "app"
// would protect nothing, and would garble messages.
func WithoutPublished(ctx context.Context, cache client.Reader, inst *sc.ServiceInstance, secrets []string) ([]string, error) {
	_, plan, err := Held(ctx, cache, inst)
	if err != nil || plan == nil {
		return secrets, err
	}

	published := redact.Values(planschema.Published(plan))
	return slices.DeleteFunc(secrets, func(secret string) bool { return slices.Contains(published, secret) }), nil
}

// HeldPlanID is the plan that an instance has at its broker. Until a change succeeds it is the old one.
func HeldPlanID(inst *sc.ServiceInstance) string {
	return cmp.Or(PlanID(inst.Status.ExternalProperties), PlanID(inst.Status.InProgressProperties))
}

// CheckPlanChange returns a Problem if a provisioned instance may not go to a plan.
func CheckPlanChange(ctx context.Context, cache client.Reader, inst *sc.ServiceInstance, class sc.Class, to sc.Plan) error {
	if inst.Status.ProvisionStatus != sc.Provisioned || HeldPlanID(inst) == to.OfferingSpec().ExternalID {
		return nil
	}
	_, from, err := Held(ctx, cache, inst)
	if err != nil {
		return err
	}
	if err := planschema.CanChange(class, from, to); err != nil {
		return status.Problemf("ErrorPlanNotUpdatable", "%v", err)
	}
	return nil
}
