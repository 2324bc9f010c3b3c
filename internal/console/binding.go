package console

import (
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/retry"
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

// bind makes a binding and, if the form names an app, puts the credentials in its environment.
func (v *visit) bind(instance string, values parameters) error {
	apps, err := v.apps()
	if err != nil {
		return err
	}
	chosen := v.r.PostFormValue("app")
	i := slices.IndexFunc(apps, func(a *app) bool { return a.ID() == chosen })
	if chosen != "" && i < 0 {
		return apierrors.NewBadRequest("the app no longer exists")
	}
	b := &sc.ServiceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: instance + "-" + rand.String(5)}}
	b.Spec.InstanceRef.Name = instance
	if err := v.request(b, &b.Spec.RequestSpec, values); err != nil || i < 0 {
		return err
	}
	return v.changeEnvFrom(chosen, func(sources []corev1.EnvFromSource) []corev1.EnvFromSource {
		return append(sources, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secretOf(b)}}})
	})
}

func (v *visit) changeEnvFrom(id string, change func([]corev1.EnvFromSource) []corev1.EnvFromSource) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		apps, err := v.apps()
		for _, a := range apps {
			if a.ID() != id {
				continue
			}
			before, _ := a.DeepCopyObject().(client.Object)
			for i := range a.Template.Spec.Containers {
				c := &a.Template.Spec.Containers[i]
				c.EnvFrom = change(c.EnvFrom)
			}
			return v.client.Patch(v.r.Context(), a.Object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
		}
		return err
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
	f := newForm("b", p.PlanSpec().ServiceBindingCreateParameterSchema, nil)
	values, ok := f.read(v.r.PostForm)
	if !ok {
		return v.showInstance(http.StatusUnprocessableEntity, f)
	}
	if err := v.bind(v.name, values); err != nil {
		return err
	}
	return v.goTo("/projects", v.project, "instances", v.name)
}

func (v *visit) unbind() error {
	if err := v.removeBindings(func(b bindingView) bool { return b.Name == v.r.PostFormValue("binding") }); err != nil {
		return err
	}
	return v.goTo("/projects", v.project, "instances", v.name)
}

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
			without := func(sources []corev1.EnvFromSource) []corev1.EnvFromSource {
				return slices.DeleteFunc(sources, takes(b.Secret))
			}
			if err := v.changeEnvFrom(a.ID(), without); err != nil {
				return err
			}
		}
		if err := v.client.Delete(v.r.Context(), b.ServiceBinding); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return err
}
