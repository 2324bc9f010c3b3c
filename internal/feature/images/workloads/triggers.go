package workloads

import (
	"context"
	"errors"
	"fmt"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/trigger"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// triggerKinds are the kinds that can follow streams.
var triggerKinds = []client.Object{&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.CronJob{}}

// triggerController follows streams for one kind of workload, of which it caches only the metadata.
type triggerController struct {
	*Resolver

	empty  client.Object
	events *events.Recorder
}

// AddTriggerControllers makes workloads follow the streams in their image.openshift.io/triggers annotation.
func (r *Resolver) AddTriggerControllers(ctx context.Context, mgr manager.Manager, recorder *events.Recorder) error {
	annotated := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetAnnotations()[trigger.TriggerAnnotationKey] != "" })
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	for _, empty := range triggerKinds {
		kind, err := r.Client.GroupVersionKindFor(empty)
		if err != nil {
			return err
		}
		c := &triggerController{Resolver: r, empty: empty, events: recorder}
		partial, list := &metav1.PartialObjectMetadata{}, &metav1.PartialObjectMetadataList{}
		partial.SetGroupVersionKind(kind)
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := mgr.GetFieldIndexer().IndexField(ctx, partial, imagestream.ByStream, triggeringStreams); err != nil {
			return fmt.Errorf("indexing %s: %w", kind.Kind, err)
		}
		if err := builder.ControllerManagedBy(mgr).Named("image-trigger-"+strings.ToLower(kind.Kind)).
			For(empty, builder.OnlyMetadata, builder.WithPredicates(annotated, edited)).
			Watches(&imagev1.ImageStream{}, handler.EnqueueRequestsFromMapFunc(imagestream.Followers(mgr.GetCache(), list))).
			Complete(c); err != nil {
			return err
		}
	}
	return nil
}

func triggeringStreams(obj client.Object) (keys []string) {
	_, _, triggers, _ := trigger.CalculateAnnotationTriggers(obj, "") // Reconcile reports an error.
	for _, t := range triggers {
		keys = append(keys, tagOf(obj, t).Stream().String())
	}
	return keys
}

func (c *triggerController) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	obj, _ := c.empty.DeepCopyObject().(client.Object)
	if err := c.Client.Get(ctx, req.NamespacedName, obj); err != nil || obj.GetDeletionTimestamp() != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	if err := c.releaseImages(ctx, obj); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	wanted, _ := obj.DeepCopyObject().(client.Object)
	problems, err := c.applyTriggers(ctx, wanted)
	if err == nil && !equality.Semantic.DeepEqual(obj, wanted) {
		err = c.setImages(ctx, obj, wanted)
	}
	if err != nil || len(problems) == 0 {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	message := strings.Join(problems, "; ")
	c.events.Warning(obj, "ImageTriggerFailed", message)
	return reconcile.Result{}, errors.New(message) // Retried with back-off, since a missing role may be granted.
}

func (c *triggerController) releaseImages(ctx context.Context, obj client.Object) error {
	before, _ := obj.DeepCopyObject().(client.Object)
	if !imagestream.ReleaseImages(obj) {
		return nil
	}
	return c.Client.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// setImages sends an empty patch, and leaves the images to the webhook. A patch of the images would
// make the platform their field manager, and the next server-side apply would meet a conflict.
func (c *triggerController) setImages(ctx context.Context, obj, wanted client.Object) error {
	written, _ := obj.DeepCopyObject().(client.Object)
	err := c.Client.Patch(ctx, written, client.RawPatch(types.MergePatchType, []byte("{}")))
	if err != nil || written.GetGeneration() != obj.GetGeneration() {
		return err
	}

	// The webhook leaves the system's namespaces alone.
	return c.Client.Patch(ctx, wanted, client.StrategicMergeFrom(obj, client.MergeFromWithOptimisticLock{}))
}
