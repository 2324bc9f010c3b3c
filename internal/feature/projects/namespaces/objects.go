package namespaces

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/project"
)

// accounts are the service accounts of every project. Kubernetes makes "default" too, but only after a while.
var accounts = []string{"builder", "default", "deployer"}

// objectsFor lists the objects that a namespace needs. To give every project something more, add it here.
func objectsFor(ns *corev1.Namespace, withAccounts bool) []client.Object {
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: ns.Name, Name: name} }
	bind := func(role string, subject rbacv1.Subject) client.Object {
		return &rbacv1.RoleBinding{
			ObjectMeta: named(role + "s"),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{subject},
		}
	}
	account := func(name string) rbacv1.Subject {
		return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: ns.Name, Name: name}
	}

	var objects []client.Object
	if ns.Labels[project.Label] != "" {
		authority := &corev1.ConfigMap{ObjectMeta: named(project.ServiceCAConfigMap)}
		authority.Annotations = map[string]string{"service.beta.openshift.io/inject-cabundle": "true"}
		objects = append(objects, authority)
	}
	if !withAccounts {
		return objects
	}

	for _, name := range accounts {
		objects = append(objects, &corev1.ServiceAccount{ObjectMeta: named(name)})
	}
	return append(objects,
		bind("system:image-puller", rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: serviceaccount.MakeNamespaceGroupName(ns.Name)}),
		bind("system:image-builder", account("builder")),
		bind("system:image-tagger", account("deployer")),
		bind("system:deployer", account("deployer")),
	)
}

// createMissing leaves the objects that exist as they are, so their owners may edit them.
func (r *Reconciler) createMissing(ctx context.Context, objects []client.Object) error {
	var group errgroup.Group
	for _, obj := range objects {
		if r.cached(ctx, obj) {
			continue
		}
		group.Go(func() error {
			if err := r.Client.Create(ctx, obj); client.IgnoreAlreadyExists(err) != nil {
				return fmt.Errorf("creating %s in %s: %w", obj.GetName(), obj.GetNamespace(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (r *Reconciler) cached(ctx context.Context, obj client.Object) bool {
	if _, binding := obj.(*rbacv1.RoleBinding); binding {
		_, err := r.bindings.RoleBindings(obj.GetNamespace()).Get(obj.GetName())
		return err == nil
	}

	kind, err := r.Client.GroupVersionKindFor(obj)
	found := &metav1.PartialObjectMetadata{}
	found.SetGroupVersionKind(kind)
	return err == nil && r.Cache.Get(ctx, client.ObjectKeyFromObject(obj), found) == nil
}
