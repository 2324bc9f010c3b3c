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
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
)

// Setup adds the controller of instances.
func Setup(ctx context.Context, mgr manager.Manager, env *operation.Env) error {
	loop := operation.NewLoop(env, &sc.ServiceInstanceList{}, func(loop *operation.Loop) operation.Subject {
		return &subject{loop: loop, inst: &sc.ServiceInstance{}}
	})
	b, err := loop.Builder(ctx, mgr, dependencies)
	if err != nil {
		return err
	}

	waiting := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
		return loop.Dependents(ctx, waitingKey(offering.Scope(changed.GetNamespace())))
	})
	for _, kind := range []client.Object{&sc.ClusterServiceBroker{}, &sc.ServiceBroker{}, &sc.ClusterServiceClass{}, &sc.ServiceClass{}} {
		b = b.Watches(kind, waiting)
	}
	for _, kind := range []client.Object{&sc.ClusterServicePlan{}, &sc.ServicePlan{}} {
		b = b.Watches(kind, waiting).Watches(kind, loop.EnqueueDependents(planKind))
	}
	return b.Watches(&sc.ServiceBinding{}, handler.EnqueueRequestsFromMapFunc(instanceOfDeleted)).Complete(loop)
}

func instanceOfDeleted(_ context.Context, binding client.Object) []reconcile.Request {
	if binding.GetDeletionTimestamp() == nil {
		return nil
	}
	key := client.ObjectKey{Namespace: binding.GetNamespace(), Name: binding.(*sc.ServiceBinding).Spec.InstanceRef.Name}
	return []reconcile.Request{{NamespacedName: key}}
}

const planKind = "Plan"

func waitingKey(scope offering.Scope) string { return "waiting " + string(scope) }

func dependencies(obj client.Object) []string {
	inst := obj.(*sc.ServiceInstance)
	scope := offering.ScopeOf(inst)
	_, plan := offering.Refs(inst)
	keys := []string{operation.IDKey(inst.Spec.ExternalID), operation.Key(planKind, scope.Key(plan))}
	if !status.Holds(&inst.Status.CommonStatus, sc.ConditionReady) || inst.Status.ReconciledGeneration != inst.Generation {
		keys = append(keys, waitingKey(scope))
	}
	for _, secret := range parameters.Sources(inst.Namespace, &inst.Spec.RequestSpec) {
		keys = append(keys, operation.Key(operation.Secret, secret))
	}
	return keys
}
