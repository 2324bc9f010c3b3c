// Package binding is the one way in which the CLI, the console and the catalog give a binding's
// credentials to apps, replace them and take them away.
//
// An app is bound if its pods read the binding's Secret. One that was bound with Attach is also named
// on the binding and carries a label, and the platform keeps it bound. It takes both marks, so the
// right to write bindings alone gives no way to change an app.
package binding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// InstanceLabel marks a workload as a part of a service, and not an app. Its value is the instance's externalID.
const InstanceLabel = "slipway.io/service-instance"

// SecretName returns the name of the Secret that holds a binding's credentials.
func SecretName(b *sc.ServiceBinding) string { return cmp.Or(b.Spec.SecretName, b.Name) }

// List returns the bindings of an instance, or for no instance all of the project's.
func List(ctx context.Context, c client.Reader, namespace, instance string) ([]*sc.ServiceBinding, error) {
	var list sc.ServiceBindingList
	if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, err
	}

	var bindings []*sc.ServiceBinding
	for i := range list.Items {
		if b := &list.Items[i]; instance == "" || b.Spec.InstanceRef.Name == instance {
			bindings = append(bindings, b)
		}
	}
	return bindings, nil
}

// FreeName returns a name for a new binding that says what it binds: db-web, or else db-web-2 and so
// on. The app may be empty. Neither a binding nor a Secret has the name yet.
func FreeName(ctx context.Context, c client.Reader, namespace, instance, app string) (string, error) {
	bindings, err := List(ctx, c, namespace, "")
	if err != nil {
		return "", err
	}
	base := instance
	if app != "" {
		base += "-" + app
	}

	for n, name := 1, base; ; n, name = n+1, fmt.Sprintf("%s-%d", base, n+1) {
		if slices.ContainsFunc(bindings, func(b *sc.ServiceBinding) bool { return b.Name == name || SecretName(b) == name }) {
			continue
		}
		if exists, err := secretExists(ctx, c, namespace, name); err != nil || !exists {
			return name, err
		}
	}
}

// Rotate asks for new credentials. An overlap, if one is given, holds from now on. The platform
// rolls out the apps that take the credentials as variables.
func Rotate(ctx context.Context, c client.Client, b *sc.ServiceBinding, overlap *metav1.Duration) error {
	return object.Edit(ctx, c, b, func() error {
		if b.DeletionTimestamp != nil {
			return fmt.Errorf("binding %q is being deleted", b.Name)
		}

		b.Spec.RotateRequests++
		b.Spec.RotationOverlap = cmp.Or(overlap, b.Spec.RotationOverlap)
		return nil
	})
}

// Retry has the last request of an instance or a binding, or its deletion, sent again now.
func Retry(ctx context.Context, c client.Client, obj client.Object) error {
	return object.Edit(ctx, c, obj, func() error {
		switch obj := obj.(type) {
		case *sc.ServiceInstance:
			obj.Spec.UpdateRequests++
		case *sc.ServiceBinding:
			obj.Spec.RotateRequests++
		default:
			return errors.New("only an instance or a binding can be tried again")
		}
		return nil
	})
}

// Unbind deletes a binding. It first takes the Secret out of the environment of all apps, whose pods
// could not start without it. An abandoned binding goes without a call to its broker.
func Unbind(ctx context.Context, c client.Client, b *sc.ServiceBinding, abandon bool) error {
	apps, err := Apps(ctx, c, b)
	if err != nil {
		return err
	}
	for _, app := range apps {
		if err := release(ctx, c, b, app); err != nil {
			return err
		}
	}
	return Delete(ctx, c, b, abandon)
}

// Deprovision deletes an instance and its bindings.
func Deprovision(ctx context.Context, c client.Client, instance *sc.ServiceInstance, abandon bool) error {
	bindings, err := List(ctx, c, instance.Namespace, instance.Name)
	if err != nil {
		return err
	}
	for _, b := range bindings {
		if err := Unbind(ctx, c, b, abandon); err != nil {
			return err
		}
	}
	return Delete(ctx, c, instance, abandon)
}

// Delete begins the deletion of an instance, a binding or a broker, and marks obj as being deleted.
func Delete(ctx context.Context, c client.Client, obj client.Object, abandon bool) error {
	var same client.Preconditions
	if uid := obj.GetUID(); uid != "" {
		same.UID = &uid
	}

	var err error
	if abandon {
		err = object.Edit(ctx, c, obj, func() error {
			obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{sc.AbandonAnnotation: "true"}))
			return nil
		})
	}
	if err == nil {
		err = c.Delete(ctx, obj, same)
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}

	if obj.GetDeletionTimestamp() == nil {
		obj.SetDeletionTimestamp(new(metav1.Now()))
	}
	return nil
}
