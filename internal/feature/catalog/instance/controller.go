// Package instance provisions, updates and deprovisions service instances.
package instance

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/operation"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
)

// Setup adds the controller of instances.
func Setup(ctx context.Context, mgr manager.Manager, env *operation.Env) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &sc.ServiceInstance{}, operation.Index, dependencies); err != nil {
		return err
	}
	var loop *operation.Loop
	loop = operation.NewLoop(env, func() operation.Subject { return &subject{loop: loop, inst: &sc.ServiceInstance{}} })
	concerned := func(key func(client.Object) string) handler.EventHandler {
		return env.Concerned(func() client.ObjectList { return &sc.ServiceInstanceList{} }, key)
	}
	b := loop.Builder(mgr).
		WatchesMetadata(offering.SecretMetadata(), concerned(func(secret client.Object) string {
			return operation.SecretKey(secret.GetNamespace(), secret.GetName())
		})).
		Watches(&sc.ServiceBinding{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, binding client.Object) []reconcile.Request {
			if binding.GetDeletionTimestamp() == nil {
				return nil
			}
			key := client.ObjectKey{Namespace: binding.GetNamespace(), Name: binding.(*sc.ServiceBinding).Spec.InstanceRef.Name}
			return []reconcile.Request{{NamespacedName: key}}
		}))
	for _, kind := range []client.Object{
		&sc.ClusterServiceBroker{}, &sc.ServiceBroker{}, &sc.ClusterServiceClass{}, &sc.ServiceClass{}, &sc.ClusterServicePlan{}, &sc.ServicePlan{},
	} {
		b = b.Watches(kind, concerned(func(changed client.Object) string { return waitingKey(offering.Scope(changed.GetNamespace())) }))
		if _, isPlan := kind.(sc.Plan); isPlan {
			b = b.Watches(kind, concerned(func(plan client.Object) string { return planKey(client.ObjectKeyFromObject(plan)) }))
		}
	}
	return b.Complete(loop)
}

func waitingKey(scope offering.Scope) string { return "waiting " + string(scope) }

func planKey(plan client.ObjectKey) string { return "plan " + plan.String() }

func dependencies(obj client.Object) []string {
	inst := obj.(*sc.ServiceInstance)
	scope := offering.ScopeOf(inst)
	_, plan := offering.Refs(inst)
	keys := []string{operation.IDKey(inst.Spec.ExternalID), planKey(scope.Key(plan))}
	if !status.Holds(&inst.Status.CommonStatus, sc.ConditionReady) || inst.Status.ReconciledGeneration != inst.Generation {
		keys = append(keys, waitingKey(scope))
	}
	for _, source := range inst.Spec.ParametersFrom {
		keys = append(keys, operation.SecretKey(inst.Namespace, source.SecretKeyRef.Name))
	}
	return keys
}
