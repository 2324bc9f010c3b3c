package offer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// retryInterval is how soon a registry that could not be read is tried again.
const retryInterval = 30 * time.Second

// A Controller scans each registry when its image streams or the settings change, and at intervals.
// A request is the name of a registry, so a slow one holds up no other; the empty name is the settings.
type Controller struct {
	Scanner
	Events *events.Recorder
	// Changed is called after each scan.
	Changed func()

	queue  workqueue.TypedRateLimitingInterface[string]
	config atomic.Pointer[config.Config]
	told   sync.Map // what was last said about each request
}

// Setup adds the controller to a manager. The cache holds the ConfigMaps of the broker's namespace.
func (c *Controller) Setup(mgr manager.Manager, settings cache.Cache) error {
	configMaps := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
	review := handler.TypedEnqueueRequestsFromMapFunc(func(context.Context, client.Object) []string { return []string{""} })
	// What is deleted by hand, a class or the status, comes back with the scans that follow a review.
	matters := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == config.Name })
	matters.DeleteFunc = nil
	b := builder.TypedControllerManagedBy[string](mgr).Named("bundle-registries").
		WithOptions(controller.TypedOptions[string]{MaxConcurrentReconciles: 8}).
		WatchesRawSource(ctrlsource.TypedFunc[string](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[string]) error {
			c.queue = queue
			queue.Add("")
			return nil
		})).
		WatchesRawSource(ctrlsource.TypedKind[client.Object](settings, configMaps, review, matters))
	// Without the API of image streams the other registries still work.
	if _, err := mgr.GetRESTMapper().RESTMapping(imagev1.GroupVersion.WithKind("ImageStream").GroupKind()); !meta.IsNoMatchError(err) {
		b = b.WatchesMetadata(&imagev1.ImageStream{}, handler.TypedEnqueueRequestsFromMapFunc(c.registriesOf))
	}
	return b.Complete(c)
}

func (c *Controller) registriesOf(_ context.Context, stream client.Object) (names []string) {
	if cfg := c.config.Load(); cfg != nil {
		for _, r := range cfg.Registries {
			if r.Type == config.ImageStreams && slices.Contains(r.Namespaces, stream.GetNamespace()) {
				names = append(names, r.Name)
			}
		}
	}
	return names
}

// Reconcile scans one registry.
func (c *Controller) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	if name == "" {
		return reconcile.Result{}, c.review(ctx)
	}
	cfg := c.config.Load()
	defer c.Changed()
	report, err := c.Scan(ctx, cfg, name)
	if err != nil || cfg.Registry(name) == nil {
		return reconcile.Result{}, err
	}
	var lines []string
	next := cfg.Broker.RefreshInterval.Duration
	if report.Error != "" {
		lines, next = append(lines, fmt.Sprintf("Registry %s: %s", name, report.Error)), min(next, retryInterval)
	}
	for _, s := range report.Skipped[:min(len(report.Skipped), 5)] {
		lines = append(lines, fmt.Sprintf("Skipped %s: %s", s.Image, s.Reason))
	}
	c.tell(ctx, name, "BundleSkipped", strings.Join(lines, "\n"))
	return reconcile.Result{RequeueAfter: next}, nil
}

// review takes up new settings, and has every registry scanned that is in them or was.
func (c *Controller) review(ctx context.Context) error {
	problems, err := c.Settings.Review(ctx)
	if err != nil {
		return err
	}
	c.tell(ctx, "", "ConfigProblem", problems)
	cfg, err := c.Settings.Load(ctx)
	if err != nil {
		return err
	}
	c.config.Store(cfg)
	status, statusErr := c.Settings.Status(ctx)
	stored, listErr := c.Bundles.List(ctx)
	names := Reports(status)
	for _, r := range cfg.Registries {
		names[r.Name] = Report{}
	}
	for _, b := range stored {
		names[b.Registry] = Report{}
	}
	for name := range names {
		c.queue.Add(name)
	}
	return errors.Join(statusErr, listErr)
}

// tell puts news in the log, and in an event on the settings.
func (c *Controller) tell(ctx context.Context, request, reason, message string) {
	if before, _ := c.told.Swap(request, message); message == "" || before == message {
		return
	}
	log.FromContext(ctx).Info(message)
	settings := &corev1.ConfigMap{}
	if c.Settings.Client.Get(ctx, client.ObjectKey{Namespace: c.Settings.Namespace, Name: config.Name}, settings) == nil {
		c.Events.Warning(settings, reason, message)
	}
}

// Health says what is wrong with the settings, or with a registry that has fail_on_error.
func Health(ctx context.Context, settings config.Store) error {
	cfg, err := settings.Load(ctx)
	if err != nil {
		return err
	}
	status, err := settings.Status(ctx)
	problems, reports := []error{err, settings.Invalid(ctx)}, Reports(status)
	for _, r := range cfg.Registries {
		if r.FailOnError && reports[r.Name].Error != "" {
			problems = append(problems, fmt.Errorf("registry %s: %s", r.Name, reports[r.Name].Error))
		}
	}
	return errors.Join(problems...)
}
