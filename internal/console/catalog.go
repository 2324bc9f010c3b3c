package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// display is what brokers customarily put in the metadata of a class or a plan.
type display struct {
	DisplayName, LongDescription, DocumentationURL string
	Bullets                                        []string
	Schemas                                        struct {
		Instance struct {
			Create struct {
				Layout []any `json:"openshift_form_definition"`
			}
		} `json:"service_instance"`
	}
}

func displayOf(o *sc.OfferingSpec) (d display) {
	if o.ExternalMetadata != nil {
		_ = json.Unmarshal(o.ExternalMetadata.Raw, &d) // Metadata has no fixed form, and all of it is optional.
	}
	d.DisplayName = cmp.Or(d.DisplayName, o.ExternalName)
	return d
}

type service struct {
	sc.Class
	display
	Plans []plan
}

type plan struct {
	sc.Plan
	display
}

func (s *service) plan(name string) (plan, bool) {
	for _, p := range s.Plans {
		if p.GetName() == name || name == "" {
			return p, true
		}
	}
	return plan{}, false
}

func (s *service) binds(p plan) bool {
	if own := p.PlanSpec().Bindable; own != nil {
		return *own
	}
	return s.ClassSpec().Bindable
}

// services returns what the project can order, from the cluster's brokers and its own.
func (v *visit) services() ([]*service, error) {
	var (
		clusterClasses sc.ClusterServiceClassList
		clusterPlans   sc.ClusterServicePlanList
		classes        sc.ServiceClassList
		plans          sc.ServicePlanList
	)
	if err := v.list(&classes, &plans, &clusterClasses, &clusterPlans); err != nil {
		return nil, err
	}
	byKey := map[client.ObjectKey]*service{}
	addClass := func(c sc.Class) {
		byKey[client.ObjectKeyFromObject(c)] = &service{Class: c, display: displayOf(c.OfferingSpec())}
	}
	addPlan := func(p sc.Plan) {
		if s := byKey[client.ObjectKey{Namespace: p.GetNamespace(), Name: p.ClassName()}]; s != nil && !p.OfferingStatus().RemovedFromBrokerCatalog {
			s.Plans = append(s.Plans, plan{p, displayOf(p.OfferingSpec())})
		}
	}
	for i := range clusterClasses.Items {
		addClass(&clusterClasses.Items[i])
	}
	for i := range classes.Items {
		addClass(&classes.Items[i])
	}
	for i := range clusterPlans.Items {
		addPlan(&clusterPlans.Items[i])
	}
	for i := range plans.Items {
		addPlan(&plans.Items[i])
	}
	services := slices.DeleteFunc(slices.Collect(maps.Values(byKey)), func(s *service) bool {
		slices.SortFunc(s.Plans, func(a, b plan) int { return cmp.Compare(a.PlanSpec().ExternalName, b.PlanSpec().ExternalName) })
		return s.OfferingStatus().RemovedFromBrokerCatalog || len(s.Plans) == 0
	})
	slices.SortFunc(services, func(a, b *service) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.DisplayName), strings.ToLower(b.DisplayName)), cmp.Compare(a.GetUID(), b.GetUID()))
	})
	return services, nil
}

func (v *visit) catalog() error {
	services, err := v.services()
	if err != nil {
		return err
	}
	query, category := v.r.FormValue("q"), v.r.FormValue("category")
	counts := map[string]int{}
	services = slices.DeleteFunc(services, func(s *service) bool {
		spec := s.ClassSpec()
		for _, tag := range spec.Tags {
			counts[tag]++
		}
		text := strings.ToLower(strings.Join(append([]string{s.DisplayName, spec.ExternalName, spec.Description}, spec.Tags...), " "))
		return category != "" && !slices.Contains(spec.Tags, category) ||
			slices.ContainsFunc(strings.Fields(strings.ToLower(query)), func(word string) bool { return !strings.Contains(text, word) })
	})
	categories := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	return v.show(http.StatusOK, "catalog", "Catalog", struct {
		Services        []*service
		Categories      []string
		Query, Category string
	}{services, categories[:min(len(categories), 12)], query, category})
}

// An order is the form for a new instance, or for another plan of an existing one.
type order struct {
	Service        *service
	Plan           plan
	Name           *field
	Form, BindForm *form
	Bindable, Bind bool
	Apps           []*app
	Problem        string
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
		Service: s, Plan: p, Bindable: s.binds(p), Bind: true,
		Name:     &field{ID: "name", Title: "Name", Control: "text", Required: true, Value: strings.ToLower(s.ClassSpec().ExternalName)},
		Form:     newForm("p", p.PlanSpec().InstanceCreateParameterSchema, p.Schemas.Instance.Create.Layout),
		BindForm: newForm("b", p.PlanSpec().ServiceBindingCreateParameterSchema, nil),
	}
	o.Apps, err = v.apps()
	return o, err
}

func (v *visit) orderPage() error {
	o, err := v.newOrder()
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "order", o.Service.DisplayName, o)
}

func (v *visit) order() error {
	o, err := v.newOrder()
	if err != nil {
		return err
	}
	o.Name.Value, o.Bind = strings.TrimSpace(v.r.PostFormValue("name")), v.r.PostFormValue("bind") != ""
	if len(validation.IsDNS1123Label(o.Name.Value)) > 0 {
		o.Name.Problem = "Use at most 63 lower-case letters, digits and dashes."
	}
	values, ok := o.Form.read(v.r.PostForm)
	var bindValues parameters
	bindOK := true
	if o.Bind {
		bindValues, bindOK = o.BindForm.read(v.r.PostForm)
	}
	if ok && bindOK && o.Name.Problem == "" {
		instance := &sc.ServiceInstance{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: o.Name.Value}}
		if ref := &instance.Spec.PlanReference; o.Service.GetNamespace() == "" {
			ref.ClusterServiceClassName, ref.ClusterServicePlanName = o.Service.GetName(), o.Plan.GetName()
		} else {
			ref.ServiceClassName, ref.ServicePlanName = o.Service.GetName(), o.Plan.GetName()
		}
		if err := v.request(instance, &instance.Spec.RequestSpec, values); err != nil {
			o.Problem = err.Error()
			return v.show(http.StatusUnprocessableEntity, "order", o.Service.DisplayName, o)
		}
		if o.Bind {
			if err := v.bind(instance.Name, bindValues); err != nil {
				return fmt.Errorf("%s is ordered, but could not be bound: %w", instance.Name, err)
			}
		}
		return v.goTo("/projects", v.project, "instances", instance.Name)
	}
	return v.show(http.StatusUnprocessableEntity, "order", o.Service.DisplayName, o)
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
