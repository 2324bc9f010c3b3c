package apps

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
)

// byConfig indexes replication controllers and pods by the names of the configs that they concern.
const byConfig = "deploymentConfig"

func streamsOfConfig(obj client.Object) []string {
	var streams []string
	if dc, ok := obj.(*appsv1.DeploymentConfig); ok {
		for _, trigger := range configs.ImageTriggers(dc) {
			streams = append(streams, imagestream.TagOf(dc.Namespace, trigger.From).Stream().String())
		}
	}
	return streams
}

func configsOfController(rc client.Object) []string {
	var names []string
	if name := rc.GetLabels()[rollout.ConfigLabel]; name != "" {
		names = append(names, name)
	}
	if owner := metav1.GetControllerOf(rc); owner != nil && owner.Kind == rollout.Kind.Kind {
		names = append(names, owner.Name)
	}
	return slices.Compact(names)
}

func configsOfPod(pod client.Object) []string {
	revision := pod.GetLabels()[appsv1.DeployerPodForDeploymentLabel]
	if dash := strings.LastIndex(revision, "-"); dash > 0 {
		return []string{revision[:dash]}
	}
	if name := pod.GetLabels()[appsutil.DeploymentConfigLabel]; name != "" {
		return []string{name}
	}
	return nil
}

// observer gathers what a rollout's decisions rest on, from the cache or from the API server.
type observer struct {
	cache client.Reader
	// live, if set, is asked instead of the cache.
	live   client.Reader
	images imagestream.Resolver
}

// observe returns nil if there is no config to act on. Objects from the cache are not copied.
func (b observer) observe(ctx context.Context, key client.ObjectKey) (*rollout.Observed, error) {
	dc, controllers, err := b.configAndControllers(ctx, key)
	if err != nil || records.Unreadable(dc) {
		return nil, client.IgnoreNotFound(err)
	}
	o := &rollout.Observed{Now: time.Now().UTC(), Config: dc, Controllers: controllers}
	if o.Images, err = resolveImages(ctx, b.images, dc); err != nil {
		return nil, err
	}
	if o.Pods, err = b.pods(ctx, o); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return o, nil
}

// configAndControllers returns a config and the controllers that concern it.
func (b observer) configAndControllers(ctx context.Context, key client.ObjectKey) (*appsv1.DeploymentConfig, []corev1.ReplicationController, error) {
	var cached, live corev1.ReplicationControllerList
	err := b.cache.List(ctx, &cached, client.InNamespace(key.Namespace), client.MatchingFields{byConfig: key.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, nil, fmt.Errorf("listing replication controllers: %w", err)
	}
	dc := &appsv1.DeploymentConfig{}
	if b.live == nil {
		return dc, cached.Items, b.cache.Get(ctx, key, dc)
	}

	// Controllers are read before the config. The other way round, a config that still looked alive
	// could adopt what its own deletion had just orphaned.
	if err := b.live.List(ctx, &live, client.InNamespace(key.Namespace), client.MatchingLabels{rollout.ConfigLabel: key.Name}); err != nil {
		return nil, nil, fmt.Errorf("listing replication controllers: %w", err)
	}
	// Only the cache can find a controller that has lost its label but not its owner.
	for _, rc := range cached.Items {
		if rc.Labels[rollout.ConfigLabel] != key.Name &&
			!slices.ContainsFunc(live.Items, func(l corev1.ReplicationController) bool { return l.UID == rc.UID }) {
			live.Items = append(live.Items, rc)
		}
	}
	return dc, live.Items, b.live.Get(ctx, key, dc)
}

func (b observer) pods(ctx context.Context, o *rollout.Observed) ([]corev1.Pod, error) {
	dc := o.Config
	var incomplete []string
	for _, r := range rollout.History(dc, o.Controllers) {
		if !r.Complete() {
			incomplete = append(incomplete, r.Name)
		}
	}
	if len(incomplete) == 0 {
		return nil, nil
	}
	var app, helpers corev1.PodList
	if b.live == nil || !rollout.PodsMatter(*o) {
		err := b.cache.List(ctx, &app, client.InNamespace(dc.Namespace), client.MatchingFields{byConfig: dc.Name}, client.UnsafeDisableDeepCopy)
		return app.Items, err
	}
	if err := b.live.List(ctx, &app, client.InNamespace(dc.Namespace), client.MatchingLabels{appsutil.DeploymentConfigLabel: dc.Name}); err != nil {
		return nil, err
	}
	ofRevisions, err := labels.NewRequirement(appsv1.DeployerPodForDeploymentLabel, selection.In, incomplete)
	if err != nil {
		return nil, err
	}
	err = b.live.List(ctx, &helpers, client.InNamespace(dc.Namespace), client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*ofRevisions)})
	return append(app.Items, helpers.Items...), err
}
