package console

import (
	"cmp"
	"slices"

	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/console/form"
	"github.com/slipway-project/slipway/internal/console/topology"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/domain/ownership"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
)

func catalogState(obj metav1.Object, status *sc.CommonStatus) topology.State {
	ready := cmp.Or(meta.FindStatusCondition(status.Conditions, sc.ConditionReady), &metav1.Condition{})
	switch failed := meta.FindStatusCondition(status.Conditions, sc.ConditionFailed); {
	case obj.GetDeletionTimestamp() != nil && status.Retry != nil:
		return topology.Bad("Cannot delete yet", ready.Message)
	case obj.GetDeletionTimestamp() != nil:
		return topology.Busy("Deleting", ready.Message)
	case status.ObservedGeneration < obj.GetGeneration():
		return topology.Busy("Pending", "")
	case failed != nil && failed.Status == metav1.ConditionTrue:
		return topology.Bad("Failed", failed.Message)
	case ready.Status == metav1.ConditionTrue:
		return topology.Good("Ready", "")
	case status.Retry != nil:
		return topology.Bad("Retrying", ready.Message)
	}
	return topology.Busy("In progress", ready.Message)
}

type instanceView struct {
	*sc.ServiceInstance
	State topology.State
	// Service is nil if it is not offered, and so is the Plan in asked.
	Service *service
	// Plan names the one in force, or else the one being set up. asked is the one in the spec.
	Plan  string
	asked plan
	// Servers are the workloads that its broker made in the project.
	Servers []*topology.App
}

func viewOf(instance *sc.ServiceInstance, offers []*service, apps []*topology.App) instanceView {
	p := cmp.Or(instance.Status.ExternalProperties, instance.Status.InProgressProperties, &sc.Properties{})
	view := instanceView{
		ServiceInstance: instance, State: catalogState(instance, &instance.Status.CommonStatus),
		Plan: cmp.Or(p.ClusterServicePlanExternalName, p.ServicePlanExternalName),
	}

	class, asked := offering.Refs(instance)
	for _, s := range offers {
		if client.ObjectKeyFromObject(s) == offering.ScopeOf(instance).Key(class) {
			view.Service, view.asked = s, planNamed(s.Plans, asked)
		}
	}

	for _, a := range apps {
		if a.ServerOf != nil && a.ServerOf.UID == instance.UID {
			view.Servers = append(view.Servers, a)
		}
	}
	return view
}

func (i instanceView) provisioned() bool { return i.Status.ProvisionStatus == sc.Provisioned }

// inForce is the plan that the broker has confirmed, as far as it is still offered.
func (i instanceView) inForce() plan {
	return planNamed(i.Service.Plans, offering.ObjectName(offering.HeldPlanID(i.ServiceInstance)))
}

// possiblePlans are those that the instance can be given, its present one included. An order that has failed can be given any.
func (i instanceView) possiblePlans() []plan {
	switch {
	case i.Service == nil || i.DeletionTimestamp != nil:
		return nil
	case !i.provisioned():
		return i.Service.Plans
	}
	from := i.inForce()
	return slices.DeleteFunc(slices.Clone(i.Service.Plans), func(to plan) bool { return planschema.CanChange(i.Service.Class, from.Plan, to.Plan) != nil })
}

// thisInstance returns the visit's instance, and the project's apps.
func (v *visit) thisInstance() (instanceView, []*topology.App, error) {
	instance := &sc.ServiceInstance{}
	if err := v.get(v.name, instance); err != nil {
		return instanceView{}, nil, err
	}
	offers, err := v.services()
	if err != nil {
		return instanceView{}, nil, err
	}
	_, apps, err := v.survey()
	return viewOf(instance, offers, apps), apps, err
}

// changeLabel labels the way to another plan or other settings, if there is one.
func (v *visit) changeLabel(i instanceView) string {
	switch plans := i.possiblePlans(); {
	case len(plans) == 0:
	case !i.provisioned() && i.State.IsBad():
		return "Correct the order"
	case !i.provisioned():
	case len(plans) > 1 || i.asked.Plan == nil || plans[0].GetName() != i.asked.GetName():
		return "Change plan"
	case len(v.updateForm(plans[0]).Fields) > 0:
		return "Change settings"
	}
	return ""
}

func (v *visit) instancePage() error {
	instance, apps, err := v.thisInstance()
	if err != nil {
		return err
	}
	data := struct {
		instanceView
		History  []sc.OperationRecord
		Settings map[string]any
		// Hidden is true while some of the settings are only in their Secret.
		Hidden   bool
		Bindings []bindingView
		BindForm *form.Form
		AppForm  *form.Form
		Events   []corev1.Event
		Change   string
	}{instanceView: instance, History: slices.Clone(instance.Status.History), Change: v.changeLabel(instance)}
	slices.Reverse(data.History)

	if data.Settings, data.Hidden, err = v.settingsOf(instance.ServiceInstance); err != nil {
		return err
	}
	if p := instance.asked; p.Plan != nil && planschema.Bindable(instance.Service.Class, p.Plan) && instance.DeletionTimestamp == nil {
		data.BindForm, data.AppForm = v.bindForm(p), appForm(apps)
		if v.r.PostForm.Has("app") { // The form was refused, and is shown again as it was sent.
			data.BindForm.Read(v.r.PostForm)
			data.AppForm.Fill(v.r.PostForm)
		}
	}
	if data.Bindings, err = v.bindings(apps); err != nil {
		return err
	}
	if data.Events, err = v.events(instance.ServiceInstance); err != nil {
		return err
	}
	return v.show("instance", instance.Name, data)
}

// settingsOf returns the confirmed parameters. Those from the instance's Secret are read only when the visitor asks.
func (v *visit) settingsOf(instance *sc.ServiceInstance) (settings map[string]any, hidden bool, err error) {
	if confirmed := instance.Status.ExternalProperties; confirmed != nil && confirmed.Parameters != nil {
		settings = planschema.Decode(confirmed.Parameters.Raw)
	}
	if !v.r.Form.Has("settings") {
		return settings, len(instance.Spec.ParametersFrom) > 0, nil
	}

	values, err := planschema.Read(v.ctx(), v.client, instance)
	for name, value := range values.Secret {
		if _, confirmed := settings[name]; confirmed {
			settings[name] = value
		}
	}
	return settings, false, err
}

// retry is for the binding that the form names, or else for the instance.
func (v *visit) retry() error {
	var obj client.Object = &sc.ServiceInstance{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: v.name}}
	if v.r.Form.Has("binding") {
		b, err := v.askedBinding()
		if err != nil {
			return err
		}
		obj = b
	}
	return binding.Retry(v.ctx(), v.client, obj)
}

func (v *visit) abandons() bool { return v.r.Form.Has("abandon") }

func (v *visit) confirmInstanceDeletion() error {
	instance, apps, err := v.thisInstance()
	if err != nil {
		return err
	}
	bindings, err := v.bindings(apps)
	if err != nil {
		return err
	}
	g, err := v.graph()
	if err != nil {
		return err
	}

	roots := nodesWhere(g, func(n *ownership.Node) bool { return n.UID == instance.UID })
	q := unbinding(g, roots, bindings)
	if v.abandons() {
		q.Verb, q.Notes = "Abandon", append(q.Notes, "The broker is not told, so whatever it has made, and any charge for that, stays.")
		return v.confirm("Abandon "+v.name+"?", q)
	}

	roots = append(roots, nodesWhere(g, func(n *ownership.Node) bool {
		id := instance.Spec.ExternalID
		return len(n.OwnerReferences) == 0 && (n.Labels[binding.InstanceLabel] == id || n.Kind.Group == templatev1.GroupName && n.Name == id)
	})...)
	q = unbinding(g, roots, bindings)
	q.Verb, q.Notes = "Delete", append(q.Notes, "The broker removes the service, with all its data.")
	return v.confirm("Delete "+v.name+"?", q)
}

func (v *visit) deleteInstance() error {
	instance := &sc.ServiceInstance{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: v.name}}
	if err := binding.Deprovision(v.ctx(), v.client, instance, v.abandons()); err != nil {
		return err
	}
	return v.goTo(v.base())
}
