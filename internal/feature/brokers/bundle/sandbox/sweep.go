package sandbox

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
)

// Sweep removes the sandboxes, rights and policies that no record accounts for. A record is written
// before its objects are made and is read after they are listed, so none that is wanted can be taken.
func (s Sandboxes) Sweep(ctx context.Context, records record.Store) error {
	var failures []error
	for _, list := range []client.ObjectList{&rbacv1.RoleBindingList{}, &networkingv1.NetworkPolicyList{}, &corev1.NamespaceList{}} {
		err := s.Client.List(ctx, list, client.MatchingLabels{BrokerLabel: s.Settings.Namespace}, client.HasLabels{podLabel, InstanceLabel})
		if err == nil {
			err = meta.EachListItem(list, func(obj runtime.Object) error {
				failures = append(failures, s.sweep(ctx, records, obj.(client.Object)))
				return nil
			})
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (s Sandboxes) sweep(ctx context.Context, records record.Store, obj client.Object) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	inst, err := records.Get(ctx, obj.GetLabels()[InstanceLabel])
	if err != nil {
		return err
	}
	if box := inst.Sandbox; box != nil && box.Pod == obj.GetLabels()[podLabel] && (box.Active() || obj.GetNamespace() == "") {
		return nil
	}
	return client.IgnoreNotFound(s.Client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}))
}
