package apps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
	"github.com/slipway-project/slipway/internal/kube/events"
)

const (
	// tick is how often an unfinished rollout is looked at, in the cache, for its deadlines.
	tick = time.Second
	// refusedPause is how long a step that the API server refused waits to be tried again.
	refusedPause = 3 * time.Second
)

// reconciler observes a config, asks package rollout for the next step, and takes it.
type reconciler struct {
	cached, live observer
	client       client.Client
	config       *rest.Config
	events       *events.Recorder
	throttle     statusThrottle
	writes       ownWrites
}

// AddController adds the controller that rolls out deployment configs.
func AddController(ctx context.Context, mgr manager.Manager, recorder *events.Recorder) error {
	indexer := mgr.GetFieldIndexer()
	if err := errors.Join(
		indexer.IndexField(ctx, &appsv1.DeploymentConfig{}, imagestream.ByStream, streamsOfConfig),
		indexer.IndexField(ctx, &corev1.ReplicationController{}, byConfig, configsOfController),
		indexer.IndexField(ctx, &corev1.Pod{}, byConfig, configsOfPod),
	); err != nil {
		return fmt.Errorf("indexing the cache: %w", err)
	}
	r := &reconciler{
		cached:   observer{cache: mgr.GetCache(), images: imagestream.Resolver{Cache: mgr.GetCache(), Live: mgr.GetAPIReader()}},
		live:     observer{cache: mgr.GetCache(), live: mgr.GetAPIReader(), images: imagestream.Resolver{Live: mgr.GetAPIReader()}},
		client:   mgr.GetClient(),
		config:   mgr.GetConfig(),
		events:   recorder,
		throttle: statusThrottle{cache.NewExpiring()},
	}
	return builder.ControllerManagedBy(mgr).
		For(&appsv1.DeploymentConfig{}).
		Watches(&corev1.ReplicationController{}, enqueue(configsOfController)).
		Watches(&corev1.Pod{}, enqueue(configsOfPod)).
		Watches(&imagev1.ImageStream{}, handler.EnqueueRequestsFromMapFunc(imagestream.Followers(mgr.GetCache(), &appsv1.DeploymentConfigList{}))).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 8,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 10*time.Second),
		}).
		Complete(r)
}

func enqueue(configNames func(client.Object) []string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
		var requests []reconcile.Request
		for _, name := range configNames(obj) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}})
		}
		return requests
	})
}

// Reconcile lets the cache say whether there is anything to do, and then gives the config a turn.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	o, err := r.cached.observe(ctx, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if o == nil {
		r.writes.forget(req.NamespacedName)
		return reconcile.Result{}, nil
	}

	r.tell(o)
	if r.throttle.next(o) == nil {
		return revisit(o), nil
	}

	t := &turn{reconciler: r, key: req.NamespacedName, refusals: map[string]string{}}
	switch last := r.writes.of(req.NamespacedName); {
	case last.shownIn(o):
		t.seen = o
	case time.Since(last.at) < tick: // The write's own event will bring the next turn sooner than a list would answer.
		return reconcile.Result{RequeueAfter: tick}, nil
	}
	return t.run(ctx)
}

func revisit(o *rollout.Observed) reconcile.Result {
	switch {
	case o != nil && len(o.Refusals) > 0:
		return reconcile.Result{RequeueAfter: refusedPause}
	case o != nil && rollout.Busy(*o):
		return reconcile.Result{RequeueAfter: tick}
	}
	return reconcile.Result{}
}

// take makes a step's write, and leaves the result in step.Object.
func (r *reconciler) take(ctx context.Context, dc *appsv1.DeploymentConfig, step *rollout.Step) error {
	if err := r.setTags(ctx, dc.Namespace, step.Tags); err != nil {
		return err
	}
	switch obj := step.Object; step.Verb {
	case rollout.Create:
		return r.client.Create(ctx, obj)
	case rollout.Update:
		// A patch keeps the fields of a newer Kubernetes that these types do not know.
		patch := client.MergeFromWithOptions(step.Before, client.MergeFromWithOptimisticLock{})
		if _, toConfig := obj.(*appsv1.DeploymentConfig); toConfig {
			return r.client.Patch(ctx, obj, patch, client.FieldOwner(triggerManager))
		}
		return r.client.Patch(ctx, obj, patch)
	case rollout.UpdateStatus:
		return r.client.Status().Update(ctx, obj)
	case rollout.Delete:
		// A replication controller would orphan its pods by default.
		return r.client.Delete(ctx, obj, client.PropagationPolicy(metav1.DeletePropagationBackground),
			client.Preconditions{UID: ptr.To(obj.GetUID()), ResourceVersion: ptr.To(obj.GetResourceVersion())})
	}
	return fmt.Errorf("unknown verb %d", step.Verb)
}

// withResult returns the observation as it is after a step, or nil if it must be made anew.
func withResult(o *rollout.Observed, step *rollout.Step) *rollout.Observed {
	if dc, ok := step.Object.(*appsv1.DeploymentConfig); ok {
		o.Config = dc
		return o
	}

	written, ok := step.Object.(*corev1.ReplicationController)
	if !ok || step.Verb != rollout.Update && rollout.PodsMatter(*o) {
		return nil
	}

	// The slice is copied because the step, and the revisions that were read from it, point into it.
	o.Controllers = slices.DeleteFunc(slices.Clone(o.Controllers), func(rc corev1.ReplicationController) bool { return rc.UID == written.UID })
	if step.Verb != rollout.Delete {
		o.Controllers = append(o.Controllers, *written)
	}
	return o
}

func (r *reconciler) report(dc *appsv1.DeploymentConfig, e rollout.Event) {
	switch e.Type {
	case corev1.EventTypeNormal:
		r.events.Progress(dc, e.Reason, e.Message)
	case corev1.EventTypeWarning:
		r.events.Warning(dc, e.Reason, e.Message)
	}
}

// tell reports outcomes from the revisions' records, so none is lost with a reply or in a crash.
func (r *reconciler) tell(o *rollout.Observed) {
	for _, outcome := range rollout.Outcomes(*o) {
		r.events.Tell(o.Config, outcome)
	}
}
