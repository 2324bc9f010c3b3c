package binding

import (
	"context"
	"errors"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	bindings "github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/feature/catalog/operation"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// rollOut has the apps take up the credentials with this id. If that fails, the status says that it is still to do.
func (s *subject) rollOut(ctx context.Context, id string) error {
	waiting, err := bindings.RollOut(ctx, s.loop.Live, s.binding, id)
	for _, app := range waiting {
		s.loop.Events.Warning(s.binding, "RolloutWaiting", fmt.Sprintf("%s is paused or updates only on delete, so its pods still have the old credentials", app))
	}

	s.binding.Status.RolloutPending = err != nil
	if err != nil {
		return status.Problemf("RolloutFailed", "The Secret holds new credentials, but not every app has them yet: %v", err)
	}
	return nil
}

// releaseApps keeps the attached apps able to start without the Secret. One that refuses the change does not hold up the deletion.
func (s *subject) releaseApps(ctx context.Context) error {
	err := bindings.ReleaseAttached(ctx, s.loop.Live, s.binding)
	if err != nil && (backoff.Refused(err) || status.Abandoned(s.binding)) {
		s.loop.Events.Failure(s.binding, "AppStillBound", err.Error())
		return nil
	}
	return err
}

// An attacher gives a binding's attached apps its credentials: once they are there, and again when a
// rollback or a replaced manifest has taken them away.
type attacher struct {
	*operation.Loop
	mgr        manager.Manager
	controller controller.Controller

	mu      sync.Mutex
	watched map[string]bool
}

func setupAttacher(mgr manager.Manager, loop *operation.Loop) (err error) {
	a := &attacher{Loop: loop, mgr: mgr, watched: map[string]bool{}}
	attached := predicate.NewPredicateFuncs(func(b client.Object) bool { return b.GetAnnotations()[bindings.AppsAnnotation] != "" })

	a.controller, err = builder.ControllerManagedBy(mgr).Named("servicebinding-apps").For(&sc.ServiceBinding{}, builder.WithPredicates(attached)).Build(a)
	return err
}

func (a *attacher) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	b := &sc.ServiceBinding{}
	if err := a.Client.Get(ctx, req.NamespacedName, b); err != nil || b.DeletionTimestamp != nil || b.Status.ExternalID == "" {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	var failures []error
	for _, attachment := range bindings.Attachments(b) {
		given, err := bindings.Keep(ctx, a.Live, b, attachment)
		switch {
		case err != nil:
			a.Events.Warning(b, "AppNotBound", err.Error())
		case given:
			a.Events.Success(b, "AppBound", fmt.Sprintf("%s lacked the credentials, and now takes them as variables", attachment.App))
		}
		failures = append(failures, err, a.watch(attachment.App))
	}
	return reconcile.Result{}, errors.Join(failures...)
}

// watch follows the metadata of a kind of app, from when the first of that kind is attached.
func (a *attacher) watch(app bindings.App) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.watched[app.Kind] {
		return nil
	}

	kind := &metav1.PartialObjectMetadata{}
	kind.SetGroupVersionKind(app.GroupVersionKind())
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})

	err := a.controller.Watch(source.Kind[client.Object](a.mgr.GetCache(), kind, a.EnqueueDependents(app.Kind), edited))
	a.watched[app.Kind] = err == nil
	return err
}
