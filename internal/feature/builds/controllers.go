package builds

import (
	"context"
	"errors"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/builds/builderimage"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/feature/builds/disk"
	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/internal/kube/events"
)

const (
	// byConfig indexes builds by their config's UID.
	byConfig = "builds.config"

	sweepPeriod = 10 * time.Minute
	// uploadGrace is how long an upload is kept without a build that needs it.
	uploadGrace = 10 * time.Minute
)

// Options configure the controllers.
type Options struct {
	Events *events.Recorder
	// Images names the images of the pod of a build whose strategy is from base.
	Images func(base string) (builderimage.Names, error)
	// RegistryCA returns the authority of the registry's certificate.
	RegistryCA func() ([]byte, error)

	Uploads disk.Uploads
	Cache   disk.Cache
}

// AddControllers adds the controller that fires triggers and trims histories, and the one that runs builds.
func AddControllers(ctx context.Context, mgr manager.Manager, opts Options) error {
	indexer, cache := mgr.GetFieldIndexer(), mgr.GetCache()
	if err := errors.Join(
		indexer.IndexField(ctx, &buildv1.Build{}, byConfig, configUID),
		indexer.IndexField(ctx, &buildv1.Build{}, imagestream.ByStream, awaitedStreams),
		indexer.IndexField(ctx, &buildv1.BuildConfig{}, imagestream.ByStream, awaitedStreams),
	); err != nil {
		return err
	}

	start := starter{live: mgr.GetAPIReader(), writer: mgr.GetClient(), authorizer: authz.Reviewer{Client: mgr.GetClient()}}
	configs, runner := &configReconciler{start, cache, opts.Events}, &buildReconciler{start, cache, opts}
	return errors.Join(
		builder.ControllerManagedBy(mgr).For(&buildv1.BuildConfig{}).WithOptions(controllerOptions()).
			Owns(&buildv1.Build{}).
			Watches(&imagev1.ImageStream{}, handler.EnqueueRequestsFromMapFunc(imagestream.Followers(cache, &buildv1.BuildConfigList{}))).
			Complete(configs),
		builder.ControllerManagedBy(mgr).For(&buildv1.Build{}).WithOptions(controllerOptions()).
			Watches(&buildv1.Build{}, handler.EnqueueRequestsFromMapFunc(runner.queuedWith)).
			Owns(&corev1.Pod{}).
			Watches(&imagev1.ImageStream{}, handler.EnqueueRequestsFromMapFunc(imagestream.Followers(cache, &buildv1.BuildList{}))).
			Complete(runner),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			wait.UntilWithContext(ctx, func(ctx context.Context) { sweep(ctx, cache, opts) }, sweepPeriod)
			return nil
		})),
	)
}

func controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: 4,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 10*time.Second),
	}
}

// ownerOf returns an object's controller if that is of the given kind.
func ownerOf(obj client.Object, kind schema.GroupVersionKind) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && owner.Kind == kind.Kind && owner.APIVersion == kind.GroupVersion().String() {
		return owner
	}
	return nil
}

func configUID(build client.Object) []string {
	if owner := ownerOf(build, buildspec.ConfigKind); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

// awaitedStreams returns the streams that a config or a new build may be waiting for.
func awaitedStreams(obj client.Object) []string {
	var refs []*corev1.ObjectReference
	var streams []string
	switch o := obj.(type) {
	case *buildv1.BuildConfig:
		refs = buildspec.Images(&o.Spec.CommonSpec)
		for _, trigger := range buildspec.ImageTriggers(o) {
			streams = append(streams, trigger.Tag.Stream().String())
		}
	case *buildv1.Build:
		if o.Status.Phase == buildv1.BuildPhaseNew {
			refs = append(buildspec.Images(&o.Spec.CommonSpec), o.Spec.Output.To)
		}
	}

	for _, ref := range refs {
		if ref != nil && ref.Kind == imagestream.KindTag {
			streams = append(streams, imagestream.TagOf(obj.GetNamespace(), *ref).Stream().String())
		}
	}
	return streams
}

// buildsOf returns the cached builds of a config. They must not be changed.
func buildsOf(ctx context.Context, cache client.Reader, namespace string, config types.UID) ([]buildv1.Build, error) {
	var list buildv1.BuildList
	err := cache.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{byConfig: string(config)}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// sweep removes what deleted builds and crashes have left on disk, and what the cache has kept for too long.
func sweep(ctx context.Context, cache client.Reader, opts Options) {
	var list buildv1.BuildList
	if err := cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot sweep the uploads of builds")
		return
	}

	needed := map[string]bool{}
	for i := range list.Items {
		if build := &list.Items[i]; !buildspec.Finished(build) {
			needed[build.Annotations[buildspec.UploadAnnotation]] = true
		}
	}
	opts.Uploads.Sweep(time.Now().Add(-uploadGrace), func(id string) bool { return needed[id] })
	opts.Cache.Trim()
}
