package bundle

import (
	"context"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
)

const sweepInterval = time.Minute

// A sweeper sweeps up after crashes, and lets go of a deleted project for which no deprovision will come.
type sweeper struct {
	*Broker
	platform Platform
}

func (s *sweeper) setup(mgr manager.Manager, own cache.Cache) error {
	err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		retained := false
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if !retained {
				err := s.retainAll(ctx)
				if retained = err == nil; !retained && ctx.Err() == nil {
					log.FromContext(ctx).Error(err, "Cannot keep the images of bundles")
				}
			}
			if err := s.sandboxes.Sweep(ctx, s.records); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot sweep up sandboxes")
			}
		}, sweepInterval)
		return nil
	}))
	if err != nil {
		return err
	}
	held := predicate.NewTypedPredicateFuncs(func(b *rbacv1.RoleBinding) bool { return b.DeletionTimestamp != nil && sandbox.IsCleaner(b) })
	return builder.ControllerManagedBy(mgr).Named("bundle-cleaners").
		WatchesRawSource(source.Kind(own, &rbacv1.RoleBinding{}, &handler.TypedEnqueueRequestForObject[*rbacv1.RoleBinding]{}, held)).
		Complete(s)
}

func (s *sweeper) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	cleaner := &rbacv1.RoleBinding{}
	if err := s.Client.Get(ctx, req.NamespacedName, cleaner); err != nil || cleaner.DeletionTimestamp == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	inst, err := s.records.Get(ctx, cleaner.Labels[sandbox.InstanceLabel])
	phase := sandbox.Gone
	if err == nil && !inst.Gone && inst.Project == cleaner.Namespace {
		phase, err = s.sandboxes.ProjectPhase(ctx, inst)
	}
	needed := phase == sandbox.Terminating
	if err == nil && needed && !inst.Sandbox.Active() {
		needed, err = s.platform.HasInstances(ctx, inst.Project)
	}
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case needed:
		return reconcile.Result{RequeueAfter: recheck}, nil
	case phase == sandbox.Live: // It was deleted by hand, and the project could not be cleaned up without it.
		return reconcile.Result{}, s.sandboxes.KeepCleaner(ctx, inst, cleaner.RoleRef.Name)
	}
	return reconcile.Result{}, s.sandboxes.Release(ctx, cleaner)
}
