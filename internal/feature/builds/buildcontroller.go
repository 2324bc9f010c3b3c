package builds

import (
	"context"
	"fmt"
	"slices"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/feature/builds/buildpod"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
	"github.com/slipway-project/slipway/internal/kube/events"
)

const (
	// recheck is how often an unfinished build is looked at, in the cache, for a pod that is stuck.
	recheck = 15 * time.Second
	// cleanUpFor is how long after its end a build's ticket is sought. One that is missed is void, and goes with the build.
	cleanUpFor = time.Hour
)

// buildReconciler gives each build its pod when its turn has come, and ends it if the pod cannot report.
type buildReconciler struct {
	starter

	cache client.Reader
	opts  Options
}

// siblings returns the builds of a build's config, itself among them.
func (r *buildReconciler) siblings(ctx context.Context, build client.Object) ([]buildv1.Build, error) {
	if owner := ownerOf(build, buildspec.ConfigKind); owner != nil {
		return buildsOf(ctx, r.cache, build.GetNamespace(), owner.UID)
	}
	return nil, nil
}

// queuedWith returns the builds whose turn may depend on a build.
func (r *buildReconciler) queuedWith(ctx context.Context, build client.Object) []reconcile.Request {
	builds, err := r.siblings(ctx, build)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot find the builds that are waiting", "for", client.ObjectKeyFromObject(build))
	}

	var requests []reconcile.Request
	for i := range builds {
		if !buildspec.Finished(&builds[i]) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&builds[i])})
		}
	}
	return requests
}

func (r *buildReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	build := &buildv1.Build{}
	if err := r.cache.Get(ctx, req.NamespacedName, build); err != nil || records.Unreadable(build) || build.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	pod, err := podOf(ctx, r.cache, build)
	if err != nil {
		return reconcile.Result{}, err
	}

	r.tell(build)
	if buildspec.Finished(build) {
		return reconcile.Result{}, r.cleanUp(ctx, build, pod)
	}

	before := build.DeepCopy()
	if err = r.advance(ctx, build, pod); err == nil && !equality.Semantic.DeepEqual(build, before) {
		err = r.save(ctx, build)
	}
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: refusedPause}, nil // The cache is about to hear why.
	case err != nil:
		return reconcile.Result{}, err
	case build.Status.Phase == buildv1.BuildPhaseNew && build.Status.Reason != "":
		return reconcile.Result{RequeueAfter: retryPause(build)}, nil
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

// retryPause is short for a new build, which may only be ahead of its project's service account.
func retryPause(build *buildv1.Build) time.Duration {
	return min(max(time.Since(build.CreationTimestamp.Time)/4, 250*time.Millisecond), refusedPause)
}

// save fails with a conflict if the build has changed since it was read, so nothing is decided on a stale one.
func (r *buildReconciler) save(ctx context.Context, build *buildv1.Build) error {
	return r.writer.SubResource("details").Update(ctx, build)
}

// podOf returns a build's own pod, or nil.
func podOf(ctx context.Context, from client.Reader, build *buildv1.Build) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	err := from.Get(ctx, client.ObjectKey{Namespace: build.Namespace, Name: buildspec.PodName(build)}, pod)
	if err != nil || !metav1.IsControlledBy(pod, build) {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

// advance takes an unfinished build's next step, and changes the build to say so.
func (r *buildReconciler) advance(ctx context.Context, build *buildv1.Build, pod *corev1.Pod) error {
	siblings, err := r.siblings(ctx, build)
	if err != nil {
		return err
	}

	now, isNew := time.Now(), build.Status.Phase == buildv1.BuildPhaseNew
	switch {
	case build.Status.Cancelled:
		buildspec.Cancel(build, "", now)
		if pod != nil {
			return remove(ctx, r.writer, pod)
		}
		return nil
	case buildspec.Superseded(build, siblings):
		buildspec.Cancel(build, "A later build has taken its place, under the run policy SerialLatestOnly.", now)
		return nil
	case pod == nil && isNew && buildspec.Blocked(build, siblings):
		return nil
	case pod == nil && isNew:
		pod, err = r.launch(ctx, build)
	case pod == nil:
		if pod, err = podOf(ctx, r.live, build); pod == nil && err == nil {
			buildpod.Lost(build, now)
		}
	}

	if pod != nil {
		metav1.SetMetaDataAnnotation(&build.ObjectMeta, buildv1.BuildPodNameAnnotation, pod.Name)
		buildpod.Follow(build, pod, now)
	}
	return err
}

// cleanUp removes what a finished build no longer needs. Its pod stays for its log, unless that would never end.
func (r *buildReconciler) cleanUp(ctx context.Context, build *buildv1.Build, pod *corev1.Pod) error {
	r.opts.Uploads.Remove(build.Namespace, build.Annotations[buildspec.UploadAnnotation])

	if pod != nil && pod.DeletionTimestamp == nil {
		_, stuck := buildpod.Stuck(pod, time.Now())
		neverRan := build.Status.Reason == buildv1.StatusReasonFailedContainer
		if stuck || neverRan || build.Status.Phase == buildv1.BuildPhaseCancelled {
			if err := remove(ctx, r.writer, pod); err != nil {
				return err
			}
		}
	}

	if ended := build.Status.CompletionTimestamp; ended == nil || time.Since(ended.Time) > cleanUpFor {
		return nil
	}
	return client.IgnoreNotFound(r.writer.Delete(ctx, buildpod.Ticket(build)))
}

// tell records the events for all that a build's status says has happened.
func (r *buildReconciler) tell(build *buildv1.Build) {
	status, name := build.Status, build.Namespace+"/"+build.Name
	ran := slices.ContainsFunc(status.Conditions, func(c buildv1.BuildCondition) bool { return string(c.Type) == string(buildv1.BuildPhaseRunning) })
	if ran && status.StartTimestamp != nil {
		r.opts.Events.Tell(build, events.Outcome{Reason: "BuildStarted", Message: fmt.Sprintf("Build %s is now running", name), At: status.StartTimestamp.Time})
	}
	if !buildspec.Finished(build) || status.CompletionTimestamp == nil {
		return
	}

	outcome := events.Outcome{Reason: "BuildFailed", Message: fmt.Sprintf("Build %s failed: %s", name, status.Message), Failed: true}
	switch status.Phase {
	case buildv1.BuildPhaseComplete:
		outcome = events.Outcome{Reason: "BuildCompleted", Message: fmt.Sprintf("Build %s completed successfully", name)}
	case buildv1.BuildPhaseCancelled:
		outcome = events.Outcome{Reason: "BuildCancelled", Message: fmt.Sprintf("Build %s has been cancelled", name)}
	}
	outcome.At = status.CompletionTimestamp.Time
	r.opts.Events.Tell(build, outcome)
}
