package images

import (
	"context"
	"fmt"

	imagev1 "github.com/openshift/api/image/v1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Furnish lets a project's service accounts pull its images, its builder push, and its deployer tag.
func Furnish(ctx context.Context, c client.Client, namespace string) error {
	return createAll(ctx, c, bindings(namespace))
}

func bindings(namespace string) []client.Object {
	bind := func(role string, subject rbacv1.Subject) client.Object {
		return &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: role + "s"},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{subject},
		}
	}
	return []client.Object{
		bind("system:image-puller", rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: serviceaccount.MakeNamespaceGroupName(namespace)}),
		bind("system:image-builder", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: "builder"}),
		bind("system:image-tagger", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: "deployer"}),
	}
}

func createAll(ctx context.Context, c client.Client, objects []client.Object) error {
	var group errgroup.Group
	for _, obj := range objects {
		group.Go(func() error {
			if err := c.Create(ctx, obj); client.IgnoreAlreadyExists(err) != nil {
				return fmt.Errorf("creating %s in %s: %w", obj.GetName(), obj.GetNamespace(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// AddFurnishController furnishes the namespaces that were not made as projects,
// once they hold a stream. The rest of a cluster's namespaces are left as they are.
func AddFurnishController(mgr manager.Manager) error {
	toNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, stream client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: stream.GetNamespace()}}}
	})
	onCreate := predicate.Funcs{
		UpdateFunc: func(event.UpdateEvent) bool { return false },
		DeleteFunc: func(event.DeleteEvent) bool { return false },
	}
	return builder.ControllerManagedBy(mgr).Named("image-roles").
		Watches(&imagev1.ImageStream{}, toNamespace, builder.WithPredicates(onCreate)).
		Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			objects := bindings(req.Name)
			for _, name := range []string{"builder", "deployer"} {
				objects = append(objects, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: req.Name, Name: name}})
			}
			err := createAll(ctx, mgr.GetClient(), objects)
			if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
				err = nil
			}
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}))
}
