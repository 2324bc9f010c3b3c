// Package unidle scales up the workloads of a Service that `oc idle` has stopped, once it has traffic.
// Package idling describes how it hears of that.
package unidle

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/slipway-project/slipway/internal/domain/idling"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/internal/kube/object"
)

const (
	// wakingLimit is how long traffic is held for a Service whose pods do not become ready.
	wakingLimit = 2 * time.Minute
	// settleTime lets the router and kube-proxy hear of a ready pod before traffic is no longer held.
	settleTime = 2 * time.Second
)

// workloads are the kinds that are woken.
var workloads = []schema.GroupKind{
	{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "ReplicaSet"}, {Group: "apps", Kind: "StatefulSet"},
	{Group: "apps.openshift.io", Kind: "DeploymentConfig"}, {Kind: "ReplicationController"},
}

type controller struct {
	services, needs client.Reader
	live            client.Client
	events          *events.Recorder
	// readyAt is when a waking Service was first seen with a ready pod.
	readyAt map[client.ObjectKey]time.Time
}

// AddController wakes idle Services.
func AddController(mgr manager.Manager, live client.Client, recorder *events.Recorder) error {
	needs, err := cache.New(mgr.GetConfig(), cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), DefaultFieldSelector: fields.OneTermEqualSelector("reason", idling.NeedPodsReason),
	})
	if err != nil {
		return err
	}
	if err := mgr.Add(needs); err != nil {
		return err
	}

	held := predicate.NewPredicateFuncs(func(obj client.Object) bool {
		service, ok := obj.(*corev1.Service)
		return ok && idling.Held(service)
	})
	itsService := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, event *corev1.Event) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: event.Namespace, Name: event.InvolvedObject.Name}}}
	})
	return builder.ControllerManagedBy(mgr).Named("unidle").
		For(&corev1.Service{}, builder.WithPredicates(held)).
		WatchesRawSource(source.Kind(needs, &corev1.Event{}, itsService)).
		Complete(&controller{services: mgr.GetClient(), needs: needs, live: live, events: recorder, readyAt: map[client.ObjectKey]time.Time{}})
}

func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	service := &corev1.Service{}
	if err := c.services.Get(ctx, request.NamespacedName, service); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if idling.Held(service) && !idling.Idle(service) {
		return c.finishWaking(ctx, service)
	}

	delete(c.readyAt, request.NamespacedName)
	if !idling.Idle(service) {
		return reconcile.Result{}, nil
	}
	if err := c.needs.Get(ctx, client.ObjectKey{Namespace: service.Namespace, Name: idling.EventName(service)}, &corev1.Event{}); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{}, c.wake(ctx, service)
}

// wake scales first and clears the annotations last, so that it resumes after a crash.
func (c *controller) wake(ctx context.Context, service *corev1.Service) error {
	var targets []idling.Target
	if err := json.Unmarshal([]byte(service.Annotations[idling.UnidleTargetAnnotation]), &targets); err != nil {
		c.events.Warning(service, "CannotWake", fmt.Sprintf("the annotation %s cannot be read: %v", idling.UnidleTargetAnnotation, err))
		return nil
	}

	for _, target := range targets {
		kind := schema.GroupKind{Group: target.Group, Kind: target.Kind}
		if version, err := schema.ParseGroupVersion(target.APIVersion); err == nil && kind.Group == "" {
			kind.Group = version.Group
		}
		if !slices.Contains(workloads, kind) {
			c.events.Warning(service, "CannotWake", fmt.Sprintf("%s %s is not a kind that can be woken; scale it up by hand", kind, target.Name))
			continue
		}

		key := client.ObjectKey{Namespace: service.Namespace, Name: target.Name}
		err := backoff.OnConflict(func() error { return c.scaleUp(ctx, kind, key, max(target.Replicas, 1)) })
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("waking %s %s: %w", kind, key, err)
		}
	}

	return c.annotate(ctx, service, func(annotations map[string]string) {
		delete(annotations, idling.IdledAtAnnotation)
		delete(annotations, idling.UnidleTargetAnnotation)
		annotations[idling.WakingAnnotation] = time.Now().UTC().Format(time.RFC3339)
	})
}

// scaleUp leaves the replicas of a workload that someone has scaled up meanwhile.
func (c *controller) scaleUp(ctx context.Context, kind schema.GroupKind, key client.ObjectKey, replicas int32) error {
	workload := &unstructured.Unstructured{}
	workload.SetGroupVersionKind(kind.WithVersion("v1"))
	if err := c.live.Get(ctx, key, workload); err != nil {
		return err
	}
	patch := object.LockedPatch(workload)

	unstructured.RemoveNestedField(workload.Object, "metadata", "annotations", idling.IdledAtAnnotation)
	unstructured.RemoveNestedField(workload.Object, "metadata", "annotations", idling.PreviousScaleAnnotation)
	if current, _, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas"); current == 0 {
		if err := unstructured.SetNestedField(workload.Object, int64(replicas), "spec", "replicas"); err != nil {
			return err
		}
	}
	return c.live.Patch(ctx, workload, patch)
}

func (c *controller) finishWaking(ctx context.Context, service *corev1.Service) (reconcile.Result, error) {
	key := client.ObjectKeyFromObject(service)
	if c.readyAt[key].IsZero() {
		ready, err := c.hasReadyPod(ctx, service)
		if err != nil {
			return reconcile.Result{}, err
		}
		if ready {
			c.readyAt[key] = time.Now()
		}
	}

	since, _ := time.Parse(time.RFC3339, service.Annotations[idling.WakingAnnotation])
	settled := !c.readyAt[key].IsZero() && time.Since(c.readyAt[key]) >= settleTime
	if !settled && time.Since(since).Abs() < wakingLimit {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}

	delete(c.readyAt, key)
	return reconcile.Result{}, c.annotate(ctx, service, func(annotations map[string]string) { delete(annotations, idling.WakingAnnotation) })
}

func (c *controller) hasReadyPod(ctx context.Context, service *corev1.Service) (bool, error) {
	var list discoveryv1.EndpointSliceList
	err := c.live.List(ctx, &list, client.InNamespace(service.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service.Name})
	return slices.ContainsFunc(list.Items, func(slice discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
	}), err
}

// annotate ignores a conflict, since the newer Service brings another pass.
func (c *controller) annotate(ctx context.Context, service *corev1.Service, edit func(map[string]string)) error {
	patch := object.LockedPatch(service)
	edit(service.Annotations)
	if err := c.live.Patch(ctx, service, patch); !apierrors.IsConflict(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}
