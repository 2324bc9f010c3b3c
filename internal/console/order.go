package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/console/form"
	"github.com/slipway-project/slipway/internal/console/topology"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
)

// An order is the form for a new instance, or for another plan or other settings of an existing one.
type order struct {
	Service *service
	// Plan is the chosen one of Plans.
	Plan  plan
	Plans []plan
	// Current names the plan that an existing instance has.
	Current string
	// Name is nil for an existing instance.
	Name *form.Field
	Form *form.Form
	// BindForm and AppForm are nil unless the new instance can be bound.
	BindForm, AppForm *form.Form
	Bind              bool
	// Verb labels the button. It is empty for a visitor who may only look.
	Verb, Hint string
}

// choose picks the plan that the request names, or else the one named usual, or else the first.
func (o *order) choose(v *visit, usual string) error {
	asked := v.r.Form.Get("plan")
	o.Plan = planNamed(o.Plans, cmp.Or(asked, usual))
	if o.Plan.Plan != nil {
		return nil
	}

	if asked != "" || len(o.Plans) == 0 {
		return badRequest("That plan is not offered, or the service cannot change to it.")
	}
	o.Plan = o.Plans[0]
	return nil
}

func suggestName(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return strings.Join(words[:min(len(words), 3)], "-")
}

func (v *visit) order() error {
	services, err := v.services()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(services, func(s *service) bool { return string(s.GetUID()) == v.name })
	if i < 0 {
		return v.notFound()
	}
	s := services[i]
	o := &order{Service: s, Plans: s.Plans, Bind: true, Hint: "All that you enter is kept in a Secret."}
	if err := o.choose(v, ""); err != nil {
		return err
	}

	o.Name = &form.Field{ID: "name", Title: "Name", Control: form.Text, Required: true, Value: suggestName(s.DisplayName)}
	o.Form = v.createForm(o.Plan)
	if v.requireAbility("order") == nil {
		o.Verb = "Order " + s.DisplayName
	}
	_, apps, err := v.survey()
	if err != nil {
		return err
	}
	if planschema.Bindable(s.Class, o.Plan.Plan) {
		o.BindForm, o.AppForm = v.bindForm(o.Plan), appForm(apps)
	}

	if v.sent() {
		if err := v.place(o, apps); err != nil || v.answered {
			return err
		}
	}
	return v.show("order", s.DisplayName, o)
}

// place makes the instance, and its binding if one is asked for. Unless it answers, the form is shown again.
func (v *visit) place(o *order, apps []*topology.App) error {
	sent := v.r.PostForm
	o.Name.Value, o.Bind = strings.TrimSpace(sent.Get("name")), o.BindForm != nil && sent.Get("bind") != ""
	if len(validation.IsDNS1123Label(o.Name.Value)) > 0 {
		o.Name.Problem = nameRule
	}
	values := o.Form.Read(sent)
	var bindValues map[string]any
	if o.Bind {
		bindValues = o.BindForm.Read(sent)
		o.AppForm.Fill(sent)
	}
	v.status = http.StatusUnprocessableEntity
	if o.Name.Problem != "" || !o.Form.OK() || o.Bind && (!o.BindForm.OK() || !o.AppForm.OK()) {
		return nil
	}

	instance := &sc.ServiceInstance{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: o.Name.Value}}
	if ref := &instance.Spec.PlanReference; o.Service.GetNamespace() == "" {
		ref.ClusterServiceClassName, ref.ClusterServicePlanName = o.Service.GetName(), o.Plan.GetName()
	} else {
		ref.ServiceClassName, ref.ServicePlanName = o.Service.GetName(), o.Plan.GetName()
	}
	switch err := planschema.Create(v.ctx(), v.client, instance, planschema.Values{Secret: values}); {
	case apierrors.IsAlreadyExists(err):
		o.Name.Problem = "This project already has a service of this name."
		return nil
	case err != nil:
		v.refuse(err)
		return nil
	}

	v.name, v.address = instance.Name, v.base()+"/instances/"+instance.Name
	if o.Bind {
		if err := v.bind(bindValues, apps, o.AppForm.Get("app")); err != nil {
			v.refuse(fmt.Errorf("%s is ordered, but could not be bound: %w", v.name, err))
			return v.instancePage()
		}
	}
	return v.goTo(v.address)
}

// changeOrder changes the plan or the settings of an instance, or corrects an order that has failed.
func (v *visit) changeOrder() error {
	instance, _, err := v.thisInstance()
	if err != nil {
		return err
	}
	o := &order{Service: instance.Service, Plans: instance.possiblePlans()}
	_, usual := offering.Refs(instance.ServiceInstance)
	if err := o.choose(v, usual); err != nil {
		return err
	}

	o.Form, o.Verb, o.Hint = v.createForm(o.Plan), "Order again", "All that you enter is kept in a Secret."
	if instance.provisioned() {
		o.Form, o.Verb, o.Hint = v.updateForm(o.Plan), "Change to "+o.Plan.DisplayName, "One that you leave empty keeps its value."
		if inForce := instance.inForce(); inForce.Plan != nil {
			o.Current = inForce.GetName()
		}
		if o.Current == o.Plan.GetName() {
			o.Verb = "Save"
		}
	}
	if err := v.prefill(o.Form, instance.ServiceInstance); err != nil {
		return err
	}

	if v.sent() {
		v.status = http.StatusUnprocessableEntity
		if entered := o.Form.Read(v.r.PostForm); o.Form.OK() {
			err := v.reorder(instance, o.Plan, entered)
			if err == nil {
				return v.goTo(v.base(), "instances", v.name)
			}
			v.refuse(err)
		}
	}
	return v.show("order", "Change "+v.name, o)
}

func (v *visit) reorder(instance instanceView, p plan, entered map[string]any) error {
	return planschema.Update(v.ctx(), v.client, instance.ServiceInstance, func(values *planschema.Values) error {
		planschema.SetPlan(&instance.Spec.PlanReference, p.Plan)
		if instance.State.IsBad() {
			instance.Spec.UpdateRequests++
		}
		store(values, entered, !instance.provisioned())
		return nil
	})
}

// prefill shows the parameters that an instance or a binding has now. Those that come from a Secret of the
// user's own cannot be given twice, so their fields are left out.
func (v *visit) prefill(f *form.Form, obj client.Object) error {
	values, err := planschema.Read(v.ctx(), v.client, obj)
	if err != nil {
		return err
	}
	f.StartFrom(values.All())

	others, err := planschema.OtherSources(v.ctx(), v.client, obj)
	for _, from := range others {
		secret := &corev1.Secret{}
		if err := v.get(from.SecretKeyRef.Name, secret); client.IgnoreNotFound(err) != nil {
			return err
		}
		for name := range planschema.Decode(secret.Data[from.SecretKeyRef.Key]) {
			f.Drop(name)
		}
	}
	return err
}

// store puts what was entered among the secret values. Nothing tells the console which of them are harmless, so
// only a value that was plain already, and is unchanged, stays plain. With replace, what was not entered goes.
func store(values *planschema.Values, entered map[string]any, replace bool) {
	if replace {
		notEntered := func(name string, _ any) bool { _, given := entered[name]; return !given }
		maps.DeleteFunc(values.Plain, notEntered)
		maps.DeleteFunc(values.Secret, notEntered)
	}
	for name, value := range entered {
		if old, plain := values.Plain[name]; !plain || !planschema.Same(old, value) {
			delete(values.Plain, name)
			values.Secret[name] = value
		}
	}
}
