package console

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/console/form"
	"github.com/slipway-project/slipway/internal/console/topology"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/domain/ownership"
	"github.com/slipway-project/slipway/internal/domain/planschema"
)

// bindable gives the name by which bindings know each kind of app that they can be attached to.
var bindable = map[*topology.Kind]string{
	topology.Configs: binding.DeploymentConfig, topology.Deployments: binding.Deployment,
	topology.StatefulSets: binding.StatefulSet, topology.DaemonSets: binding.DaemonSet,
}

type bindingView struct {
	*sc.ServiceBinding
	State topology.State
	// Rotation tells of a rotation that is not over, or that changed nothing.
	Rotation string
	Apps     []*topology.App
	// Credentials are read, and sent to the browser, only when the visitor asks for them.
	Credentials map[string]string
	Problem     string
}

// bindings returns those of the visit's instance.
func (v *visit) bindings(apps []*topology.App) ([]bindingView, error) {
	bindings, err := binding.List(v.ctx(), v.client, v.project, v.name)
	var views []bindingView
	for _, b := range bindings {
		view := bindingView{ServiceBinding: b, State: catalogState(b, &b.Status.CommonStatus)}
		view.Apps = slices.DeleteFunc(slices.Clone(apps), func(a *topology.App) bool { return !binding.Holds(b, a, a.Template) })
		if c := meta.FindStatusCondition(b.Status.Conditions, sc.ConditionRotated); c != nil && c.Status == metav1.ConditionFalse {
			view.Rotation = c.Message
		}

		if v.r.Form.Get("reveal") == b.Name {
			secret := &corev1.Secret{}
			if err := v.get(binding.SecretName(b), secret); err != nil {
				view.Problem = err.Error()
			}
			view.Credentials = entriesOf(secret)
		}
		views = append(views, view)
	}
	return views, err
}

// askedBinding returns the instance's binding that the request names.
func (v *visit) askedBinding() (*sc.ServiceBinding, error) {
	b := &sc.ServiceBinding{}
	if name := v.r.Form.Get("binding"); name != "" {
		if err := v.get(name, b); err != nil {
			return nil, err
		}
	}
	if b.Spec.InstanceRef.Name != v.name {
		return nil, v.notFound()
	}
	return b, nil
}

// appForm asks which app gets a new binding.
func appForm(apps []*topology.App) *form.Form {
	field := &form.Field{
		ID: "app", Title: "Give the credentials to", Control: form.Select,
		Help: "The app gets them as environment variables, and rolls out. With no app, they are only put in a Secret.",
	}
	for _, a := range apps {
		if bindable[a.Kind] != "" && a.ServerOf == nil {
			field.Choices = append(field.Choices, form.Choice{Key: a.ID(), Label: a.GetName()})
		}
	}
	return form.Of(field)
}

// bind makes a binding, and attaches it to the app with an ID, if there is one.
func (v *visit) bind(values map[string]any, apps []*topology.App, id string) error {
	var app binding.App
	if i := slices.IndexFunc(apps, func(a *topology.App) bool { return a.ID() == id }); i >= 0 {
		app = binding.App{Kind: bindable[apps[i].Kind], Name: apps[i].GetName()}
	}
	name, err := binding.FreeName(v.ctx(), v.client, v.project, v.name, app.Name)
	if err != nil {
		return err
	}

	b := &sc.ServiceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: name}}
	b.Spec.InstanceRef.Name = v.name
	if err := planschema.Create(v.ctx(), v.client, b, planschema.Values{Secret: values}); err != nil || app.Name == "" {
		return err
	}
	if err := binding.Attach(v.ctx(), v.client, b, app, ""); err != nil {
		return errors.Join(err, binding.Unbind(v.ctx(), v.client, b, false))
	}
	return nil
}

func (v *visit) bindInstance() error {
	instance, apps, err := v.thisInstance()
	if err != nil {
		return err
	}
	if instance.asked.Plan == nil {
		return badRequest("The instance's plan is no longer offered.")
	}

	parameters, target := v.bindForm(instance.asked), appForm(apps)
	values := parameters.Read(v.r.PostForm)
	if target.Fill(v.r.PostForm); !parameters.OK() || !target.OK() {
		return badRequest("Nothing was bound. Correct the fields that are marked.")
	}
	return v.bind(values, apps, target.Get("app"))
}

// correctBinding sends a binding again with other parameters.
func (v *visit) correctBinding() error {
	instance, _, err := v.thisInstance()
	if err != nil {
		return err
	}
	b, err := v.askedBinding()
	if err != nil {
		return err
	}
	if instance.asked.Plan == nil {
		return badRequest("The instance's plan is no longer offered.")
	}

	f := v.bindForm(instance.asked)
	if len(f.Fields) == 0 {
		f = form.RawFor("b", instance.asked.PlanSpec().ServiceBindingCreateParameterSchema)
	}
	if err := v.prefill(f, b); err != nil {
		return err
	}

	back := v.base() + "/instances/" + v.name
	p := formPage{Icon: "service", Intro: "The broker is asked again, with these parameters.", Verb: "Bind again", Back: back, Form: f}
	return v.serveForm("Correct "+b.Name, p, func() error {
		entered := f.Read(v.r.PostForm)
		if !f.OK() {
			return nil
		}
		err := planschema.Update(v.ctx(), v.client, b, func(values *planschema.Values) error {
			b.Spec.RotateRequests++
			store(values, entered, true)
			return nil
		})
		if err != nil {
			return err
		}
		return v.goTo(back)
	})
}

func (v *visit) rotate() error {
	b, err := v.askedBinding()
	if err != nil {
		return err
	}
	return binding.Rotate(v.ctx(), v.client, b, nil)
}

// unbinding lists what goes with some bindings and other roots.
func unbinding(g *ownership.Graph, roots []*ownership.Node, bindings []bindingView) (q question) {
	for _, b := range bindings {
		roots = slices.Concat(roots, nodesWhere(g, func(n *ownership.Node) bool { return n.UID == b.UID }))

		var names []string
		for _, a := range b.Apps {
			names = append(names, a.GetName())
		}
		if len(names) > 0 {
			q.Notes = append(q.Notes, "The credentials of "+b.Name+" are taken from "+strings.Join(names, ", ")+
				". An app that takes the whole Secret rolls out again without it. Any other use of it is yours to remove.")
		}
	}
	q.Gone = goneWith(g, roots)
	return q
}

func (v *visit) confirmUnbinding() error {
	_, apps, err := v.survey()
	if err != nil {
		return err
	}
	bindings, err := v.bindings(apps)
	if err != nil {
		return err
	}
	bindings = slices.DeleteFunc(bindings, func(b bindingView) bool { return b.Name != v.r.Form.Get("binding") })
	if len(bindings) == 0 {
		return v.notFound()
	}
	g, err := v.graph()
	if err != nil {
		return err
	}

	q := unbinding(g, nil, bindings)
	if q.Verb = "Unbind"; v.abandons() {
		q.Verb, q.Notes = "Abandon", append(q.Notes, "The broker is not told, so any credentials that it gave stay valid.")
	}
	return v.confirm(q.Verb+" "+bindings[0].Name+"?", q)
}

func (v *visit) unbind() error {
	b, err := v.askedBinding()
	if err != nil {
		return err
	}
	return binding.Unbind(v.ctx(), v.client, b, v.abandons())
}
