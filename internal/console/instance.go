package console

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

func catalogState(obj metav1.Object, status *sc.CommonStatus) state {
	ready := cmp.Or(meta.FindStatusCondition(status.Conditions, sc.ConditionReady), &metav1.Condition{})
	switch failed := meta.FindStatusCondition(status.Conditions, sc.ConditionFailed); {
	case obj.GetDeletionTimestamp() != nil && status.Retry != nil:
		return state{"bad", "Cannot delete yet", ready.Message}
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
	// Service is nil if it is not offered.
	Service *service
	// Plan is the one in force, or else the one being set up.
	Plan string
}

func viewOf(instance *sc.ServiceInstance, s *service) instanceView {
	p := cmp.Or(instance.Status.ExternalProperties, instance.Status.InProgressProperties, &sc.Properties{})
	return instanceView{
		ServiceInstance: instance, State: catalogState(instance, &instance.Status.CommonStatus), Service: s,
		Plan: cmp.Or(p.ClusterServicePlanExternalName, p.ServicePlanExternalName),
	}
}

// offerOf returns an instance's service and plan, as far as they are still offered.
func offerOf(instance *sc.ServiceInstance, services []*service) (*service, plan) {
	spec := &instance.Spec
	class, current := cmp.Or(spec.ClusterServiceClassRef, spec.ServiceClassRef), cmp.Or(spec.ClusterServicePlanRef, spec.ServicePlanRef)
	for _, s := range services {
		if class == nil || s.GetName() != class.Name || (s.GetNamespace() == "") != (spec.ClusterServiceClassRef != nil) {
			continue
		}
		var p plan
		if current != nil {
			p, _ = s.plan(current.Name)
		}
		return s, p
	}
	return nil, plan{}
}

// instance returns the visit's instance, with its offer.
func (v *visit) instance() (*sc.ServiceInstance, *service, plan, error) {
	instance := &sc.ServiceInstance{}
	if err := v.get(v.name, instance); err != nil {
		return nil, nil, plan{}, err
	}
	services, err := v.services()
	s, p := offerOf(instance, services)
	return instance, s, p, err
}

func (v *visit) instancePage() error {
	instance, s, p, err := v.instance()
	if err != nil {
		return err
	}
	data := struct {
		instanceView
		History  []sc.OperationRecord
		Settings map[string]string
		Bindings []bindingView
		BindForm *form
		Apps     appChoice
		Events   []corev1.Event
		// Change labels the way to another plan or other settings, if there is one.
		Change string
	}{instanceView: viewOf(instance, s), History: slices.Clone(instance.Status.History)}
	slices.Reverse(data.History)
	if confirmed := instance.Status.ExternalProperties; confirmed != nil {
		data.Settings = settingsOf(confirmed.Parameters)
	}
	switch {
	case s == nil || instance.DeletionTimestamp != nil:
	case s.leaves(p) && (len(s.Plans) > 1 || p.Plan == nil):
		data.Change = "Change plan"
	case p.Plan != nil && len(p.updateForm().Fields) > 0:
		data.Change = "Change settings"
	}
	if p.Plan != nil && s.binds(p) && instance.DeletionTimestamp == nil {
		data.BindForm = p.bindForm()
		if v.r.PostForm.Has("app") { // The form was refused, and is shown again as it was sent.
			data.BindForm.read(v.r.PostForm)
		}
	}
	apps, err := v.apps()
	if err != nil {
		return err
	}
	data.Apps = appChoice{apps, v.r.PostFormValue("app")}
	if data.Bindings, err = v.bindings(apps); err != nil {
		return err
	}
	if data.Events, err = v.events(instance); err != nil {
		return err
	}
	return v.show("instance", instance.Name, data)
}

func (v *visit) retryInstance() error {
	instance := &sc.ServiceInstance{}
	if err := v.get(v.name, instance); err != nil {
		return err
	}
	return v.patch(instance, func() error { instance.Spec.UpdateRequests++; return nil })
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
	d := deletion{Verb: "Delete", Gone: []string{"Service " + v.name + ", with all its data"}}
	for _, b := range bindings {
		d.addBinding(b)
	}
	return v.confirm("Delete "+v.name+"?", d)
}

func (v *visit) deleteInstance() error {
	if err := v.removeBindings(func(bindingView) bool { return true }); err != nil {
		return err
	}
	instance := &sc.ServiceInstance{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: v.name}}
	if err := v.client.Delete(v.r.Context(), instance); client.IgnoreNotFound(err) != nil {
		return err
	}
	return v.goTo(v.base())
}
