package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

func catalogState(obj metav1.Object, status *sc.CommonStatus) state {
	ready := cmp.Or(meta.FindStatusCondition(status.Conditions, sc.ConditionReady), &metav1.Condition{})
	switch failed := meta.FindStatusCondition(status.Conditions, sc.ConditionFailed); {
	case obj.GetDeletionTimestamp() != nil:
		return state{"busy", "Deleting", ready.Message}
	case status.ObservedGeneration < obj.GetGeneration():
		return state{"busy", "Pending", ""}
	case failed != nil && failed.Status == metav1.ConditionTrue:
		return state{"bad", "Failed", failed.Message}
	case ready.Status == metav1.ConditionTrue:
		return state{"good", "Ready", ""}
	case status.Retry != nil:
		return state{"bad", "Retrying", ready.Message}
	}
	return state{"busy", "In progress", ready.Message}
}

type instanceView struct {
	*sc.ServiceInstance
	State state
	// Plan is the one in force, or else the one being set up.
	Plan string
}

func viewOf(instance *sc.ServiceInstance) instanceView {
	p := cmp.Or(instance.Status.ExternalProperties, instance.Status.InProgressProperties, &sc.Properties{})
	return instanceView{instance, catalogState(instance, &instance.Status.CommonStatus), cmp.Or(p.ClusterServicePlanExternalName, p.ServicePlanExternalName)}
}

// instance returns the visit's instance, and its service and plan if they are still offered.
func (v *visit) instance() (*sc.ServiceInstance, *service, plan, error) {
	instance := &sc.ServiceInstance{}
	if err := v.get(v.name, instance); err != nil {
		return nil, nil, plan{}, err
	}
	services, err := v.services()
	class, current := cmp.Or(instance.Spec.ClusterServiceClassRef, instance.Spec.ServiceClassRef), cmp.Or(instance.Spec.ClusterServicePlanRef, instance.Spec.ServicePlanRef)
	for _, s := range services {
		if class != nil && current != nil && s.GetName() == class.Name && (s.GetNamespace() == "") == (instance.Spec.ClusterServiceClassRef != nil) {
			p, _ := s.plan(current.Name)
			return instance, s, p, nil
		}
	}
	return instance, nil, plan{}, err
}

func (v *visit) instancePage() error { return v.showInstance(http.StatusOK, nil) }

func (v *visit) showInstance(status int, bindForm *form) error {
	instance, s, p, err := v.instance()
	if err != nil {
		return err
	}
	data := struct {
		instanceView
		Service    *service
		History    []sc.OperationRecord
		Bindings   []bindingView
		BindForm   *form
		Apps       []*app
		Events     []corev1.Event
		Changeable bool
	}{instanceView: viewOf(instance), Service: s, History: slices.Clone(instance.Status.History), BindForm: bindForm}
	slices.Reverse(data.History)
	if p.Plan != nil && s.binds(p) && bindForm == nil {
		data.BindForm = newForm("b", p.PlanSpec().ServiceBindingCreateParameterSchema, nil)
	}
	if s != nil {
		data.Changeable = s.ClassSpec().PlanUpdatable
		if p.Plan != nil && p.PlanSpec().PlanUpdatable != nil {
			data.Changeable = *p.PlanSpec().PlanUpdatable
		}
	}
	if data.Apps, err = v.apps(); err != nil {
		return err
	}
	if data.Bindings, err = v.bindings(data.Apps); err != nil {
		return err
	}
	if data.Events, err = v.events(instance); err != nil {
		return err
	}
	return v.show(status, "instance", instance.Name, data)
}

// planChange offers the parameters that can be updated. A field left empty keeps its value, and so
// do passwords.
func (v *visit) planChange() (*sc.ServiceInstance, *order, error) {
	instance, s, current, err := v.instance()
	if err != nil {
		return nil, nil, err
	}
	if s == nil {
		return nil, nil, v.notFound()
	}
	p, found := s.plan(v.r.FormValue("plan"))
	if !found {
		return nil, nil, v.notFound()
	}
	if v.r.FormValue("plan") == "" && current.Plan != nil {
		p = current
	}
	f := newForm("p", p.PlanSpec().InstanceUpdateParameterSchema, p.Schemas.Instance.Create.Layout)
	f.Fields = slices.DeleteFunc(f.Fields, func(in *field) bool { return in.Control == "password" })
	for _, in := range f.Fields {
		in.Required, in.Value = false, ""
	}
	return instance, &order{Service: s, Plan: p, Form: f}, nil
}

func (v *visit) planPage() error {
	_, o, err := v.planChange()
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "order", "Change the plan of "+v.name, o)
}

func (v *visit) changePlan() error {
	instance, o, err := v.planChange()
	if err != nil {
		return err
	}
	if values, ok := o.Form.read(v.r.PostForm); ok {
		err := v.patch(instance, func() error { return setPlan(&instance.Spec, o.Plan, values.plain) })
		if err == nil {
			return v.goTo("/projects", v.project, "instances", v.name)
		}
		o.Problem = err.Error()
	}
	return v.show(http.StatusUnprocessableEntity, "order", "Change the plan of "+v.name, o)
}

// setPlan names the plan in the way that the spec names its present one.
func setPlan(spec *sc.ServiceInstanceSpec, p plan, values map[string]any) error {
	offer := p.OfferingSpec()
	for name, value := range map[*string]string{
		&spec.ClusterServicePlanExternalName: offer.ExternalName, &spec.ServicePlanExternalName: offer.ExternalName,
		&spec.ClusterServicePlanExternalID: offer.ExternalID, &spec.ServicePlanExternalID: offer.ExternalID,
		&spec.ClusterServicePlanName: p.GetName(), &spec.ServicePlanName: p.GetName(),
	} {
		if *name != "" {
			*name = value
		}
	}
	if len(values) == 0 {
		return nil
	}
	all := map[string]any{}
	if spec.Parameters != nil {
		if err := json.Unmarshal(spec.Parameters.Raw, &all); err != nil {
			return err
		}
	}
	maps.Copy(all, values)
	raw, err := json.Marshal(all)
	spec.Parameters = &runtime.RawExtension{Raw: raw}
	return err
}

// patch sends what change does to obj.
func (v *visit) patch(obj client.Object, change func() error) error {
	before, _ := obj.DeepCopyObject().(client.Object)
	if err := change(); err != nil {
		return err
	}
	return v.client.Patch(v.r.Context(), obj, client.MergeFrom(before))
}

func (v *visit) retryInstance() error {
	instance := &sc.ServiceInstance{}
	if err := v.get(v.name, instance); err != nil {
		return err
	}
	if err := v.patch(instance, func() error { instance.Spec.UpdateRequests++; return nil }); err != nil {
		return err
	}
	return v.goTo("/projects", v.project, "instances", v.name)
}

func (v *visit) confirmInstanceDeletion() error {
	if err := v.get(v.name, &sc.ServiceInstance{}); err != nil {
		return err
	}
	apps, err := v.apps()
	if err != nil {
		return err
	}
	bindings, err := v.bindings(apps)
	if err != nil {
		return err
	}
	d := deletion{Back: path.Dir(v.r.URL.Path), Gone: []string{"Service " + v.name + ", with all its data"}}
	for _, b := range bindings {
		d.Gone = append(d.Gone, "Binding "+b.Name+", and its Secret "+b.Secret)
		for _, a := range b.Apps {
			d.Gone = append(d.Gone, "The credentials in app "+a.GetName())
			d.Warning = "Apps that take the whole Secret roll out again without it. Any other use of it is yours to remove."
		}
	}
	return v.show(http.StatusOK, "delete", "Delete "+v.name+"?", d)
}

func (v *visit) deleteInstance() error {
	if err := v.removeBindings(func(bindingView) bool { return true }); err != nil {
		return err
	}
	instance := &sc.ServiceInstance{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: v.name}}
	if err := v.client.Delete(v.r.Context(), instance); client.IgnoreNotFound(err) != nil {
		return err
	}
	return v.goTo("/projects", v.project)
}
