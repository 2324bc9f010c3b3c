package apps

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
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
	// stepsPerTurn keeps one config from holding a worker.
	stepsPerTurn = 20
)

// reconciler observes a config, asks package rollout for the next step, and takes it.
type reconciler struct {
	cached, live observer
	client       client.Client
	config       *rest.Config
	events       *events.Recorder
	throttle     statusThrottle
}

// AddController adds the controller that rolls out deployment configs.
func AddController(ctx context.Context, mgr manager.Manager, recorder *events.Recorder) error {
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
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
		Watches(&imagev1.ImageStream{}, handler.EnqueueRequestsFromMapFunc(r.triggeredBy)).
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

func (r *reconciler) triggeredBy(ctx context.Context, stream client.Object) []reconcile.Request {
	var list appsv1.DeploymentConfigList
	err := r.cached.cache.List(ctx, &list, client.MatchingFields{byStream: client.ObjectKeyFromObject(stream).String()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot find the configs that an image stream triggers", "stream", client.ObjectKeyFromObject(stream))
	}
	requests := make([]reconcile.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}

// Reconcile lets the cache say whether there is anything to do, but does it only on what the API
// server says: a step that rested on a stale view of another object could take away too many pods.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	o, err := r.cached.observe(ctx, req.NamespacedName)
	if r.tell(o); o == nil || r.throttle.next(o) == nil {
		return revisit(o), err
	}
	refusals, live := map[string]string{}, r.live
	o = nil
	for range stepsPerTurn {
		if o == nil {
			if o, err = live.observe(ctx, req.NamespacedName); o == nil {
				return reconcile.Result{}, err
			}
			o.Refusals = refusals
			r.tell(o) // One turn can make several revisions.
		}
		step := r.throttle.next(o)
		if step == nil {
			return revisit(o), nil
		}
		// The cache would go on naming a revision that has been pruned.
		live.listing = live.listing || step.Verb == rollout.Delete
		switch err := r.take(ctx, o.Config, step); {
		case err == nil:
			r.throttle.took(o, step)
			r.report(o.Config, step.Event)
			o = withResult(o, step)
		case step.Key != "" && refused(err):
			refusals[step.Key] = err.Error()
		case apierrors.IsConflict(err), apierrors.IsNotFound(err):
			o = nil
		default:
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil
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

// refused tells an answer of "no" from a failure to get an answer.
func refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err) {
		return false
	}
	return status.Status().Code < http.StatusInternalServerError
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
		return r.client.Patch(ctx, obj, client.MergeFromWithOptions(step.Before, client.MergeFromWithOptimisticLock{}))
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
	if rc, ok := step.Object.(*corev1.ReplicationController); ok && step.Verb == rollout.Create && !rollout.PodsMatter(*o) {
		o.Controllers = append(o.Controllers, *rc)
		return o
	}
	if step.Verb == rollout.Create || step.Verb == rollout.Delete {
		return nil
	}
	switch written := step.Object.(type) {
	case *appsv1.DeploymentConfig:
		o.Config = written
	case *corev1.ReplicationController:
		for i := range o.Controllers {
			if o.Controllers[i].UID == written.UID {
				o.Controllers[i] = *written
			}
		}
	default:
		return nil
	}
	return o
}

func (r *reconciler) report(dc *appsv1.DeploymentConfig, e rollout.Event) {
	switch e.Kind {
	case rollout.Progress:
		r.events.Progress(dc, e.Reason, e.Message)
	case rollout.Warning:
		r.events.Warning(dc, e.Reason, e.Message)
	}
}

// tell reports outcomes from the revisions' records, so none is lost with a reply or in a crash.
func (r *reconciler) tell(o *rollout.Observed) {
	if o == nil {
		return
	}
	for _, outcome := range rollout.Outcomes(*o) {
		r.events.Tell(o.Config, outcome)
	}
}
