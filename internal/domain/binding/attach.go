package binding

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/kube/object"
)

const (
	// AppsAnnotation, on a binding, lists its attached apps, as in "deployment.apps/web,deployment.apps/api=DB_".
	// What follows an equals sign is the prefix of the variables.
	AppsAnnotation = "slipway.io/bound-to"
	// labelDomain starts the label on an attached app. A label, unlike an annotation, outlasts a Deployment's rollback.
	labelDomain = "bound.slipway.io/"
)

// keyOf returns the key of a label or an annotation that is about one binding.
func keyOf(domain string, b *sc.ServiceBinding) string {
	if len(b.Name) > validation.DNS1123LabelMaxLength {
		return fmt.Sprintf("%s%.40s-%.8x", domain, b.Name, sha256.Sum256([]byte(b.Name)))
	}
	return domain + b.Name
}

func labelled(b *sc.ServiceBinding, app metav1.Object) bool {
	return app.GetLabels()[keyOf(labelDomain, b)] == "true"
}

func label(b *sc.ServiceBinding, app metav1.Object) {
	app.SetLabels(labels.Merge(app.GetLabels(), labels.Set{keyOf(labelDomain, b): "true"}))
}

// An Attachment is an app that a binding names.
type Attachment struct {
	App    App
	Prefix string
}

// Attachments returns the apps that a binding names. Some may be gone.
func Attachments(b *sc.ServiceBinding) (all []Attachment) {
	for entry := range strings.SplitSeq(b.Annotations[AppsAnnotation], ",") {
		named, prefix, _ := strings.Cut(entry, "=")
		_, name, _ := strings.Cut(named, "/")
		for _, kind := range Kinds {
			if app := (App{kind, name}); name != "" && app.String() == named {
				all = append(all, Attachment{app, prefix})
			}
		}
	}
	return all
}

// record takes one app off the binding's list, and puts others on it.
func record(ctx context.Context, c client.Client, b *sc.ServiceBinding, remove App, add ...Attachment) error {
	return object.Edit(ctx, c, b, func() error {
		var entries []string
		for _, a := range append(slices.DeleteFunc(Attachments(b), func(a Attachment) bool { return a.App == remove }), add...) {
			entries = append(entries, strings.TrimSuffix(a.App.String()+"="+a.Prefix, "="))
		}
		slices.Sort(entries)

		delete(b.Annotations, AppsAnnotation)
		if len(entries) > 0 {
			metav1.SetMetaDataAnnotation(&b.ObjectMeta, AppsAnnotation, strings.Join(slices.Compact(entries), ","))
		}
		return nil
	})
}

// CheckPrefix fails if the names of variables cannot start with prefix.
func CheckPrefix(prefix string) error {
	if prefix != "" && len(validation.IsEnvVarName(prefix)) > 0 {
		return fmt.Errorf("the prefix %q must be made of letters, digits, '_', '-' and '.', and cannot start with a digit", prefix)
	}
	return nil
}

// Attach gives an app the binding's credentials as variables, which rolls it out. Pods cannot start
// without the Secret, so if that is not there yet, the platform changes the app once it is.
func Attach(ctx context.Context, c client.Client, b *sc.ServiceBinding, app App, prefix string) error {
	if err := CheckPrefix(prefix); err != nil {
		return err
	}
	if _, err := get(ctx, c, b.Namespace, app); err != nil {
		return err
	}

	// The binding names the app first, so no app has a Secret that the binding knows nothing of.
	if err := record(ctx, c, b, app, Attachment{app, prefix}); err != nil {
		return err
	}
	if b.DeletionTimestamp != nil {
		return fmt.Errorf("binding %q is being deleted", b.Name)
	}

	_, _, err := change(ctx, c, b.Namespace, app, func(w workload) {
		label(b, w)
		if _, taken := prefixOf(w.template, SecretName(b)); taken || b.Status.ExternalID != "" {
			give(w.template, SecretName(b), prefix)
		}
	})
	return err
}

// Keep gives an attached app the credentials if it lacks them, and reports whether it did.
func Keep(ctx context.Context, c client.Client, b *sc.ServiceBinding, a Attachment) (bool, error) {
	_, changed, err := change(ctx, c, b.Namespace, a.App, func(w workload) {
		if _, taken := prefixOf(w.template, SecretName(b)); !taken && labelled(b, w) {
			give(w.template, SecretName(b), a.Prefix)
		}
	})
	if absent(err) {
		return false, nil
	}
	return changed, err
}

// Detach takes the credentials out of one app's environment, and leaves the binding to its other apps.
func Detach(ctx context.Context, c client.Client, b *sc.ServiceBinding, app App) error {
	if err := release(ctx, c, b, app); err != nil {
		return err
	}
	return record(ctx, c, b, app)
}

// ReleaseAttached takes the credentials from the attached apps of a binding that is going.
func ReleaseAttached(ctx context.Context, c client.Client, b *sc.ServiceBinding) error {
	for _, a := range Attachments(b) {
		_, _, err := change(ctx, c, b.Namespace, a.App, func(w workload) {
			if labelled(b, w) {
				strip(b, w)
			}
		})
		if err != nil && !absent(err) {
			return err
		}
	}
	return nil
}

func release(ctx context.Context, c client.Client, b *sc.ServiceBinding, app App) error {
	_, _, err := change(ctx, c, b.Namespace, app, func(w workload) { strip(b, w) })
	if absent(err) {
		return nil
	}
	return err
}

func strip(b *sc.ServiceBinding, w workload) {
	delete(w.GetLabels(), keyOf(labelDomain, b))
	takeAway(w.template, SecretName(b))
}

// Holds reports whether an app is bound: its pods read the Secret, or will once that is there.
func Holds(b *sc.ServiceBinding, app metav1.Object, template *corev1.PodTemplateSpec) bool {
	named := slices.ContainsFunc(Attachments(b), func(a Attachment) bool { return a.App.Name == app.GetName() })
	return named && labelled(b, app) || template != nil && (copies(template, SecretName(b)) || len(mounts(template, SecretName(b))) > 0)
}

// Apps returns the apps that are bound.
func Apps(ctx context.Context, c client.Reader, b *sc.ServiceBinding) ([]App, error) {
	all, err := workloads(ctx, c, b.Namespace)

	var apps []App
	for _, w := range all {
		if Holds(b, w, w.template) {
			apps = append(apps, w.app)
		}
	}
	return apps, err
}

// Move hands the bindings of one app to another that takes its place with a copy of its pod template.
// The first keeps its template, and so goes on serving. Move can be repeated.
func Move(ctx context.Context, c client.Client, namespace string, from, to App) error {
	bindings, err := List(ctx, c, namespace, "")
	if err != nil && !absent(err) {
		return err
	}

	for _, b := range bindings {
		attached := Attachments(b)
		i := slices.IndexFunc(attached, func(a Attachment) bool { return a.App == from })
		if i < 0 {
			continue
		}

		moved := Attachment{to, attached[i].Prefix}
		_, _, err := change(ctx, c, namespace, to, func(w workload) {
			if prefix, taken := prefixOf(w.template, SecretName(b)); taken {
				moved.Prefix = prefix
				label(b, w)
			}
		})
		if err != nil {
			return err
		}
		if err := record(ctx, c, b, from, moved); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
