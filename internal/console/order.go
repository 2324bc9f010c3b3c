package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// An order is the form for a new instance, or for another plan of an existing one.
type order struct {
	Service *service
	// Plan is the chosen one of Plans.
	Plan  plan
	Plans []plan
	// Current names the plan of an existing instance.
	Current string
	// Name is nil for an existing instance.
	Name           *field
	Form, BindForm *form
	Bindable, Bind bool
	Apps           appChoice
}

func (v *visit) newOrder() (*order, error) {
	services, err := v.services()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(services, func(s *service) bool { return string(s.GetUID()) == v.name })
	if i < 0 {
		return nil, v.notFound()
	}
	s := services[i]
	p, found := s.plan(v.r.FormValue("plan"))
	if !found {
		return nil, v.notFound()
	}
	o := &order{
		Service: s, Plan: p, Plans: s.Plans, Form: p.createForm(), BindForm: p.bindForm(), Bindable: s.binds(p), Bind: true,
		Name: &field{ID: "name", Title: "Name", Control: "text", Required: true, Value: suggestName(s.DisplayName)},
	}
	apps, err := v.apps()
	o.Apps = appChoice{apps, v.r.PostFormValue("app")}
	return o, err
}

func suggestName(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return strings.Join(words[:min(len(words), 3)], "-")
}

func (v *visit) orderPage() error {
	o, err := v.newOrder()
	if err != nil {
		return err
	}
	return v.show("order", o.Service.DisplayName, o)
}

func (o *order) instance(project string) *sc.ServiceInstance {
	instance := &sc.ServiceInstance{ObjectMeta: metav1.ObjectMeta{Namespace: project, Name: o.Name.Value}}
	if ref := &instance.Spec.PlanReference; o.Service.GetNamespace() == "" {
		ref.ClusterServiceClassName, ref.ClusterServicePlanName = o.Service.GetName(), o.Plan.GetName()
	} else {
		ref.ServiceClassName, ref.ServicePlanName = o.Service.GetName(), o.Plan.GetName()
	}
	return instance
}

func (v *visit) order() error {
	o, err := v.newOrder()
	if err != nil {
		return err
	}
	o.Name.Value, o.Bind = strings.TrimSpace(v.r.PostFormValue("name")), o.Bindable && v.r.PostFormValue("bind") != ""
	if len(validation.IsDNS1123Label(o.Name.Value)) > 0 {
		o.Name.Problem = nameRule
	}
	values, ok := o.Form.read(v.r.PostForm)
	var bindValues parameters
	bindOK := true
	if o.Bind {
		bindValues, bindOK = o.BindForm.read(v.r.PostForm)
	}
	v.status = http.StatusUnprocessableEntity
	if !ok || !bindOK || o.Name.Problem != "" {
		return v.show("order", o.Service.DisplayName, o)
	}
	instance := o.instance(v.project)
	if err := v.request(instance, &instance.Spec.RequestSpec, values); err != nil {
		if apierrors.IsAlreadyExists(err) {
			o.Name.Problem = "This project already has a service of this name."
		} else {
			v.refuse(err)
		}
		return v.show("order", o.Service.DisplayName, o)
	}
	v.name = instance.Name
	if o.Bind {
		if err := v.bind(bindValues); err != nil {
			v.refuse(fmt.Errorf("%s is ordered, but could not be bound: %w", v.name, err))
			v.address = v.base() + "/instances/" + v.name
			return v.instancePage()
		}
	}
	return v.goTo(v.base(), "instances", v.name)
}

// request creates an instance or a binding. Its passwords go into a Secret that it owns, where
// those who may only view the project cannot read them.
func (v *visit) request(obj client.Object, spec *sc.RequestSpec, p parameters) error {
	ctx := v.r.Context()
	plain, plainErr := json.Marshal(p.plain)
	hidden, hiddenErr := json.Marshal(p.secret)
	if err := errors.Join(plainErr, hiddenErr); err != nil {
		return err
	}
	if len(p.plain) > 0 {
		spec.Parameters = &runtime.RawExtension{Raw: plain}
	}
	if len(p.secret) == 0 {
		return v.client.Create(ctx, obj)
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: v.project, GenerateName: obj.GetName() + "-parameters-"},
		Data:       map[string][]byte{"parameters": hidden},
	}
	if err := v.client.Create(ctx, secret); err != nil {
		return err
	}
	spec.ParametersFrom = []sc.ParametersFromSource{{SecretKeyRef: sc.SecretKeyReference{Name: secret.Name, Key: "parameters"}}}
	if err := v.client.Create(ctx, obj); err != nil {
		return errors.Join(err, v.client.Delete(ctx, secret))
	}
	unowned := client.MergeFrom(secret.DeepCopy())
	if err := controllerutil.SetOwnerReference(obj, secret, v.Scheme); err != nil {
		return err
	}
	return v.client.Patch(ctx, secret, unowned)
}

// planChange offers the parameters that can be updated, with the values that they have now.
func (v *visit) planChange() (*sc.ServiceInstance, *order, error) {
	instance, s, current, err := v.instance()
	if err != nil {
		return nil, nil, err
	}
	if s == nil {
		return nil, nil, apierrors.NewBadRequest("the instance's service is no longer offered")
	}
	p, found := s.plan(v.r.FormValue("plan"))
	if !found {
		return nil, nil, v.notFound()
	}
	o := &order{Service: s, Plan: p, Plans: s.Plans}
	if current.Plan != nil {
		o.Current = current.GetName()
		if !s.leaves(current) {
			o.Plans = []plan{current}
		}
		if !s.leaves(current) || v.r.FormValue("plan") == "" {
			o.Plan = current
		}
	}
	o.Form = o.Plan.updateForm()
	o.Form.startFrom(settingsOf(instance.Spec.Parameters))
	return instance, o, nil
}

func (v *visit) planPage() error {
	_, o, err := v.planChange()
	if err != nil {
		return err
	}
	return v.show("order", "Change "+v.name, o)
}

func (v *visit) changePlan() error {
	instance, o, err := v.planChange()
	if err != nil {
		return err
	}
	v.status = http.StatusUnprocessableEntity
	if values, ok := o.Form.read(v.r.PostForm); ok {
		err := v.patch(instance, func() error { return setPlan(&instance.Spec, o.Plan, values.plain) })
		if err == nil {
			return v.goTo(v.base(), "instances", v.name)
		}
		v.refuse(err)
	}
	return v.show("order", "Change "+v.name, o)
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
	for name, value := range rawValues(spec.Parameters) {
		all[name] = value
	}
	maps.Copy(all, values)
	raw, err := json.Marshal(all)
	spec.Parameters = &runtime.RawExtension{Raw: raw}
	return err
}
