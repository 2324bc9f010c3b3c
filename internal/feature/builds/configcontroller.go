package builds

import (
	"cmp"
	"context"
	"slices"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// refusedPause is how long something that was refused, as by a quota or for want of a role, waits to be tried again.
const refusedPause = 5 * time.Second

// configReconciler fires a config's triggers, and trims its history.
type configReconciler struct {
	starter

	cache  client.Reader
	events *events.Recorder
}

func (r *configReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	config := &buildv1.BuildConfig{}
	if err := r.cache.Get(ctx, req.NamespacedName, config); err != nil || records.Unreadable(config) || config.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	builds, err := buildsOf(ctx, r.cache, config.Namespace, config.UID)
	if err != nil {
		return reconcile.Result{}, err
	}

	// A build is recorded before it can be trimmed, since until then it is the only proof that its trigger has fired.
	if len(builds) > 0 {
		latest := slices.MaxFunc(builds, func(a, b buildv1.Build) int { return cmp.Compare(buildspec.Number(&a), buildspec.Number(&b)) })
		if err := r.record(ctx, config, &latest); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	for _, build := range buildspec.Excess(config, builds) {
		if err := remove(ctx, r.writer, build); err != nil {
			return reconcile.Result{}, err
		}
	}
	return r.fire(ctx, config)
}

// fire lets the cache say whether a trigger is due, but builds only on what the API server says.
func (r *configReconciler) fire(ctx context.Context, cached *buildv1.BuildConfig) (reconcile.Result, error) {
	images, resolver := buildspec.TagImages{}, imagestream.Resolver{Cache: r.cache, Live: r.live}
	for _, trigger := range buildspec.ImageTriggers(cached) {
		image, err := resolver.Image(ctx, trigger.Tag)
		if err != nil {
			return reconcile.Result{}, err
		}
		images[trigger.Tag] = image
	}
	if buildspec.Due(cached, images) == nil {
		return reconcile.Result{}, nil
	}

	config := &buildv1.BuildConfig{}
	err := r.live.Get(ctx, client.ObjectKeyFromObject(cached), config)
	if err == nil {
		_, err = r.start(ctx, config, r.triggered)
	}
	if !refused(err) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	r.events.Warning(config, "BuildConfigInstantiateFailed", "A trigger cannot start a build: "+err.Error())
	if apierrors.IsForbidden(err) {
		return reconcile.Result{RequeueAfter: refusedPause}, nil
	}
	return reconcile.Result{}, nil // Only a change of the config or of a stream can help, and both are watched.
}

// remove deletes this very object, and not a later one of its name.
func remove(ctx context.Context, writer client.Writer, obj client.Object) error {
	err := writer.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
