package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/templating"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// create makes the objects that are missing. It first removes those that an interrupted attempt
// made from other parameters.
func (p *pass) create(ctx context.Context) error {
	objects, draw, err := p.expand(ctx)
	if err != nil {
		return err
	}
	making := fmt.Sprintf("making the template's objects (draw %s)", draw)
	resumed := templating.Condition(p.ti, templatev1.TemplateInstanceReady).Message == making && len(p.ti.Status.Objects) == len(objects)
	if !resumed {
		if err := p.remove(ctx); err != nil {
			return err
		}
		p.ti.Status.Objects = nil
		for _, obj := range objects {
			p.ti.Status.Objects = append(p.ti.Status.Objects, entry(obj))
		}
		p.setReady(corev1.ConditionFalse, reasonCreating, making)
		if err := p.save(ctx); err != nil {
			return err // No object may exist that the status does not name.
		}
	}

	for i, obj := range objects {
		made, err := p.ensure(ctx, obj, p.ti.Status.Objects[:i])
		if err != nil {
			if errors.As(err, new(final)) && !resumed {
				p.ti.Status.Objects = p.ti.Status.Objects[:i]
			}
			return err
		}
		p.ti.Status.Objects[i] = entry(made)
	}
	p.setReady(corev1.ConditionFalse, reasonWaiting, "waiting for the template's objects")
	return nil
}

// ensure creates an object, or finds that an earlier attempt has. One that the template has twice is refused.
func (p *pass) ensure(ctx context.Context, obj *unstructured.Unstructured, before []templatev1.TemplateInstanceObject) (*unstructured.Unstructured, error) {
	p.warnings.texts = nil
	err := p.requester.Create(ctx, obj)
	for _, text := range p.warnings.texts {
		p.events.Tell(p.ti, events.Outcome{Reason: "ObjectWarning", Message: p.quote(describe(obj) + ": " + text), Failed: true})
	}
	if err == nil {
		return obj, nil
	}
	if err = fmt.Errorf("creating %s: %w", describe(obj), err); !backoff.Refused(err) {
		return nil, err
	}

	// A quota, or a port that is taken, can refuse an object before its name does.
	found := stub(entry(obj).Ref)
	switch unread := p.requester.Get(ctx, client.ObjectKeyFromObject(found), found); {
	case unread != nil && !backoff.Refused(unread):
		return nil, err
	case unread != nil || !p.owns(found) || slices.Contains(before, entry(found)):
		return nil, final{err}
	case found.GetDeletionTimestamp() != nil:
		return nil, err
	}
	return found, nil
}

// expand returns the same objects, and the same name for that draw, as long as the parameters are the same.
func (p *pass) expand(ctx context.Context) (objects []*unstructured.Unstructured, draw string, err error) {
	template := p.ti.Spec.Template.DeepCopy()
	values, err := p.parameters(ctx)
	if err != nil {
		return nil, "", err
	}
	random, err := p.randomness(ctx, values)
	if err != nil {
		return nil, "", err
	}

	_ = templating.Set(template, values) // The Secret may serve other purposes too.
	var secret []int
	for i, parameter := range template.Parameters {
		if _, given := values[parameter.Name]; given || parameter.Value == "" {
			secret = append(secret, i)
		}
	}
	if errs := templating.Generate(template, random); len(errs) > 0 {
		return nil, "", final{errs.ToAggregate()}
	}
	all, err := templating.Objects(template)
	if err != nil {
		return nil, "", final{err}
	}

	for _, obj := range all {
		if obj.GetName() == "" && obj.GetGenerateName() != "" {
			obj.SetName(fmt.Sprintf("%.*s%s", names.MaxGeneratedNameLength, obj.GetGenerateName(), suffix(random)))
		}
		if err := p.claim(obj.Unstructured); err != nil {
			return nil, "", err
		}
		objects = append(objects, obj.Unstructured)
	}

	for _, i := range secret {
		value := template.Parameters[i].Value
		// The status shows the objects' names anyway, and a message needs them.
		if !slices.ContainsFunc(objects, func(obj *unstructured.Unstructured) bool { return strings.Contains(obj.GetName(), value) }) {
			p.secrets = append(p.secrets, value)
		}
	}
	return objects, suffix(random), nil
}

// parameters reads the Secret. It may be made just after the instance, so its absence is not final.
func (p *pass) parameters(ctx context.Context) (map[string]string, error) {
	if p.ti.Spec.Secret == nil {
		return nil, nil
	}
	var secret corev1.Secret
	if err := p.requester.Get(ctx, client.ObjectKey{Namespace: p.ti.Namespace, Name: p.ti.Spec.Secret.Name}, &secret); err != nil {
		if err = fmt.Errorf("reading the parameters: %w", err); apierrors.IsNotFound(err) {
			p.setReady(corev1.ConditionFalse, reasonCreating, fmt.Sprintf("waiting for the Secret %q, which holds the parameters", p.ti.Spec.Secret.Name))
		} else if backoff.Refused(err) {
			err = final{err}
		}
		return nil, err
	}
	values := map[string]string{}
	for key, value := range secret.Data {
		values[key] = string(value)
	}
	return values, nil
}

// claim settles an object's namespace, and marks it as the instance's.
func (p *pass) claim(obj *unstructured.Unstructured) error {
	namespaced, err := p.requester.IsObjectNamespaced(obj)
	switch {
	case meta.IsNoMatchError(err):
		return final{fmt.Errorf("this cluster has no kind %s in %s", obj.GetKind(), obj.GetAPIVersion())}
	case err != nil:
		return err
	case !namespaced:
		obj.SetNamespace("")
	case obj.GetNamespace() == "":
		obj.SetNamespace(p.ti.Namespace)
	}
	if obj.GetName() == "" {
		return final{fmt.Errorf("a %s of the template has no name", obj.GetKind())}
	}
	// Templates that were exported from a cluster still have these.
	obj.SetUID("")
	obj.SetResourceVersion("")
	if labels, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "labels"); labels == nil {
		unstructured.RemoveNestedField(obj.Object, "metadata", "labels")
	}
	if err := unstructured.SetNestedField(obj.Object, string(p.ti.UID), "metadata", "labels", templatev1.TemplateInstanceOwner); err != nil {
		return final{fmt.Errorf("the labels of %s must be a map", describe(obj))}
	}
	// With an owner, the object goes even if the requester has lost the right to delete it.
	if obj.GetNamespace() == p.ti.Namespace {
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), metav1.OwnerReference{
			APIVersion: templatev1.GroupVersion.String(), Kind: "TemplateInstance", Name: p.ti.Name, UID: p.ti.UID,
		}))
	}
	return nil
}

func (p *pass) owns(obj *unstructured.Unstructured) bool {
	return obj.GetLabels()[templatev1.TemplateInstanceOwner] == string(p.ti.UID)
}

// remove deletes the objects that the status names, the last one first.
func (p *pass) remove(ctx context.Context) error {
	for _, made := range slices.Backward(p.ti.Status.Objects) {
		obj := stub(made.Ref)
		err := p.delete(ctx, obj)
		switch {
		case err == nil || apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		case apierrors.IsConflict(err): // Another object has the name now.
		case !backoff.Refused(err):
			return fmt.Errorf("deleting %s: %w", describe(obj), err)
		case obj.GetNamespace() != p.ti.Namespace:
			p.events.Failure(p.ti, "LeftBehind", fmt.Sprintf("%s could not be deleted: %v", describe(obj), err))
		}
	}
	return nil
}

func (p *pass) delete(ctx context.Context, obj *unstructured.Unstructured) error {
	if obj.GetUID() == "" { // It was intended, and may or may not have been made.
		if err := p.requester.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil || !p.owns(obj) {
			return err
		}
	}
	return p.requester.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
}

func entry(obj *unstructured.Unstructured) templatev1.TemplateInstanceObject {
	return templatev1.TemplateInstanceObject{Ref: corev1.ObjectReference{
		APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}}
}

func stub(ref corev1.ObjectReference) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(ref.GroupVersionKind())
	obj.SetNamespace(ref.Namespace)
	obj.SetName(ref.Name)
	obj.SetUID(ref.UID)
	return obj
}

func describe(obj *unstructured.Unstructured) string {
	return fmt.Sprintf("%s %q", obj.GetKind(), obj.GetName())
}
