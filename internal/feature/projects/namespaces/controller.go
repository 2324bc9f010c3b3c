package namespaces

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/slipway-project/slipway/internal/domain/project"
)

// AddController has the Reconciler follow every namespace.
func (r *Reconciler) AddController(mgr manager.Manager) error {
	affected := handler.EnqueueRequestsFromMapFunc(r.affected)
	comesOrGoes := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }})
	isAuthority := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == project.ServiceCAConfigMap })

	b := builder.ControllerManagedBy(mgr).Named("namespaces").WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		WatchesRawSource(&source.Informer{Informer: r.informer, Handler: &handler.EnqueueRequestForObject{}}).
		WatchesMetadata(&corev1.ServiceAccount{}, affected, comesOrGoes).
		WatchesMetadata(&corev1.ConfigMap{}, affected, builder.WithPredicates(isAuthority)).
		Watches(r.Needs.PodSecurityKind, affected)
	for _, informer := range r.Policy.Informers() {
		b = b.WatchesRawSource(&source.Informer{Informer: informer, Handler: affected})
	}
	for _, kind := range r.Needs.usedBy {
		b = b.Watches(kind, affected, comesOrGoes)
	}
	return b.Complete(r)
}

// affected returns an object's namespace, or every namespace for an object that has none.
func (r *Reconciler) affected(_ context.Context, obj client.Object) []reconcile.Request {
	names := []string{obj.GetNamespace()}
	if obj.GetNamespace() == "" {
		names = r.informer.GetStore().ListKeys()
	}

	requests := make([]reconcile.Request, len(names))
	for i, name := range names {
		requests[i].NamespacedName = types.NamespacedName{Name: name}
	}
	return requests
}

// Reconcile implements reconcile.Reconciler. For a namespace that lacks nothing, it reads only caches.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if _, busy := r.creating.Load(req.Name); busy {
		return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
	}
	if err := r.Ready(ctx); err != nil {
		return reconcile.Result{}, err
	}

	ns, err := r.namespaces.Get(req.Name)
	if err == nil && ns.DeletionTimestamp == nil {
		err = r.reconcile(ctx, ns)
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		err = nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func (r *Reconciler) reconcile(ctx context.Context, ns *corev1.Namespace) error {
	stale, err := r.metadataStale(ctx, ns)
	if err == nil && stale {
		ns, err = r.syncMetadata(ctx, ns.Name)
	}
	if err != nil {
		return err
	}

	withAccounts, err := r.usesAccounts(ctx, ns)
	if err != nil {
		return err
	}
	return r.createMissing(ctx, objectsFor(ns, withAccounts))
}

func (r *Reconciler) metadataStale(ctx context.Context, ns *corev1.Namespace) (bool, error) {
	if ns.Labels[project.Label] == "" {
		return r.adopts(ns), nil
	}

	wanted := ns.DeepCopy()
	err := r.followPodSecurity(ctx, wanted)
	return !hasRanges(ns) || !equality.Semantic.DeepEqual(ns.ObjectMeta, wanted.ObjectMeta), err
}

func (r *Reconciler) usesAccounts(ctx context.Context, ns *corev1.Namespace) (bool, error) {
	if project.Is(ns) {
		return true, nil
	}

	for _, obj := range r.Needs.usedBy {
		kind, err := r.Client.GroupVersionKindFor(obj)
		if err != nil {
			return false, err
		}
		list, err := r.Client.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err != nil {
			return false, err
		}

		err = r.Cache.List(ctx, list.(client.ObjectList), client.InNamespace(ns.Name), client.Limit(1))
		if err != nil || meta.LenList(list) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
