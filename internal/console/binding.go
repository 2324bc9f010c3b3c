package console

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

type bindingView struct {
	*sc.ServiceBinding
	State  state
	Secret string
	Apps   []*app
	// Credentials are read, and sent to the browser, only when the visitor asks for them.
	Credentials map[string]string
	Problem     string
}

func secretOf(b *sc.ServiceBinding) string { return cmp.Or(b.Spec.SecretName, b.Name) }

// bindings returns those of the visit's instance.
func (v *visit) bindings(apps []*app) ([]bindingView, error) {
	var list sc.ServiceBindingList
	err := v.list(&list)
	var views []bindingView
	for i := range list.Items {
		b := &list.Items[i]
		if b.Spec.InstanceRef.Name != v.name {
			continue
		}
		view := bindingView{ServiceBinding: b, State: catalogState(b, &b.Status.CommonStatus), Secret: secretOf(b)}
		view.Apps = slices.DeleteFunc(slices.Clone(apps), func(a *app) bool { return !a.uses(view.Secret) })
		if secret := (&corev1.Secret{}); v.r.FormValue("reveal") == b.Name {
			if err := v.get(view.Secret, secret); err != nil {
				view.Problem = err.Error()
			}
			view.Credentials = map[string]string{}
			for key, value := range secret.Data {
				view.Credentials[key] = string(value)
			}
		}
		views = append(views, view)
	}
	return views, err
}

// appChoice is the control that says which app gets a new binding.
type appChoice struct {
	Apps   []*app
	Chosen string
}

// bind makes a binding and, if the form names an app, puts the credentials in its environment.
func (v *visit) bind(values parameters) error {
	var target *app
	if kind, name, chosen := strings.Cut(v.r.PostFormValue("app"), "/"); chosen {
		var err error
		if target, err = v.app(kind, name); err != nil {
			return err
		}
	}
	b := &sc.ServiceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: v.name + "-" + rand.String(5)}}
	b.Spec.InstanceRef.Name = v.name
	if err := v.request(b, &b.Spec.RequestSpec, values); err != nil || target == nil {
		return err
	}
	secret := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secretOf(b)}}
	return v.changeContainers(target, func(c *corev1.Container) { c.EnvFrom = append(c.EnvFrom, corev1.EnvFromSource{SecretRef: secret}) })
}

func (v *visit) changeContainers(a *app, change func(*corev1.Container)) error {
	return v.changeApp(a.Kind, a.GetName(), func(a *app) error {
		for i := range a.Template.Spec.Containers {
			change(&a.Template.Spec.Containers[i])
		}
		return nil
	})
}

func (v *visit) bindInstance() error {
	_, _, p, err := v.instance()
	if err != nil {
		return err
	}
	if err := v.r.ParseForm(); err != nil || p.Plan == nil {
		return apierrors.NewBadRequest("the instance's plan is no longer offered, or the form is damaged")
	}
	values, ok := p.bindForm().read(v.r.PostForm)
	if !ok {
		return apierrors.NewBadRequest("Nothing was bound. Correct the fields that are marked.")
	}
	return v.bind(values)
}

func (d *deletion) addBinding(b bindingView) {
	d.Gone = append(d.Gone, "Binding "+b.Name+", and its Secret "+b.Secret)
	for _, a := range b.Apps {
		d.Gone = append(d.Gone, "The credentials in app "+a.GetName())
		d.Warning = "Apps that take the whole Secret roll out again without it. Any other use of it is yours to remove."
	}
}

func (v *visit) asked(b bindingView) bool { return b.Name == v.r.FormValue("binding") }

func (v *visit) confirmUnbinding() error {
	apps, err := v.apps()
	if err != nil {
		return err
	}
	bindings, err := v.bindings(apps)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(bindings, v.asked)
	if i < 0 {
		return v.notFound()
	}
	d := deletion{Verb: "Unbind"}
	d.addBinding(bindings[i])
	return v.confirm("Unbind "+bindings[i].Name+"?", d)
}

func (v *visit) unbind() error { return v.removeBindings(v.asked) }

// removeBindings first takes their Secrets out of the apps, whose pods could not start without them.
func (v *visit) removeBindings(which func(bindingView) bool) error {
	apps, err := v.apps()
	if err != nil {
		return err
	}
	bindings, err := v.bindings(apps)
	for _, b := range bindings {
		if !which(b) {
			continue
		}
		for _, a := range b.Apps {
			if err := v.changeContainers(a, func(c *corev1.Container) { c.EnvFrom = slices.DeleteFunc(c.EnvFrom, takes(b.Secret)) }); err != nil {
				return err
			}
		}
		if err := v.client.Delete(v.r.Context(), b.ServiceBinding); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return err
}
