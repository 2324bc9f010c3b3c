package sandbox

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
)

// Nothing can be created in a project that is being deleted, not even the RoleBinding without which a
// deprovision fails at its first task. So each instance has a cleaner there: a RoleBinding with no
// subjects, which a finalizer holds until the project's instances are gone.
const CleanerFinalizer = "slipway.internal/bundle-cleanup"

// IsCleaner reports whether a RoleBinding is an instance's cleaner.
func IsCleaner(binding client.Object) bool {
	return controllerutil.ContainsFinalizer(binding, CleanerFinalizer)
}

func cleanerKey(inst *record.Instance) client.ObjectKey {
	return client.ObjectKey{Namespace: inst.Project, Name: "cleanup-" + record.Key(inst.ID)}
}

// cleaner returns an instance's cleaner, or nil.
func (s Sandboxes) cleaner(ctx context.Context, inst *record.Instance) (*rbacv1.RoleBinding, error) {
	binding := &rbacv1.RoleBinding{}
	if err := s.Client.Get(ctx, cleanerKey(inst), binding); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return binding, nil
}

// KeepCleaner gives an instance a cleaner with the role, in place of one that has another or was deleted.
func (s Sandboxes) KeepCleaner(ctx context.Context, inst *record.Instance, role string) error {
	old, err := s.cleaner(ctx, inst)
	if err != nil || (old != nil && old.DeletionTimestamp == nil && old.RoleRef == clusterRole(role)) {
		return err
	}
	if old != nil {
		if err := s.Release(ctx, old); err != nil {
			return err
		}
	}
	key := cleanerKey(inst)
	return s.Client.Create(ctx, &rbacv1.RoleBinding{RoleRef: clusterRole(role), ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, Labels: s.labels(inst), Finalizers: []string{CleanerFinalizer},
	}})
}

func (s Sandboxes) setCleaner(ctx context.Context, inst *record.Instance, subjects []rbacv1.Subject) error {
	binding, err := s.cleaner(ctx, inst)
	if binding == nil || slices.Equal(binding.Subjects, subjects) {
		return err
	}
	binding.Subjects = subjects
	return client.IgnoreNotFound(s.Client.Update(ctx, binding))
}

// DropCleaner removes the cleaner of an instance that is gone.
func (s Sandboxes) DropCleaner(ctx context.Context, inst *record.Instance) error {
	binding, err := s.cleaner(ctx, inst)
	if binding == nil {
		return err
	}
	return s.Release(ctx, binding)
}

// Release removes a cleaner.
func (s Sandboxes) Release(ctx context.Context, cleaner *rbacv1.RoleBinding) error {
	if controllerutil.RemoveFinalizer(cleaner, CleanerFinalizer) {
		if err := s.Client.Update(ctx, cleaner); apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(s.Client.Delete(ctx, cleaner))
}
