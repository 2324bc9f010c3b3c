package apps

import (
	"context"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

// refresh reads a config and its revisions in use by their names, all at once. A list can take a
// tenth of a second, which kube-apiserver spends making sure of its own cache.
//
// The names come from our cache. That knows all revisions if it knows the latest, since it learns
// of them in order. If it does not, or if any is not the config's own, refresh returns no config.
func (b observer) refresh(ctx context.Context, key client.ObjectKey, cached []corev1.ReplicationController) (*appsv1.DeploymentConfig, []corev1.ReplicationController) {
	var known appsv1.DeploymentConfig
	if b.listing || b.cache.Get(ctx, key, &known, client.UnsafeDisableDeepCopy) != nil || !whole(&known, cached) {
		return nil, nil
	}
	var reads errgroup.Group
	dc, controllers, inUse := &appsv1.DeploymentConfig{}, slices.Clone(cached), rollout.InUse(&known, cached)
	reads.Go(func() error { return b.live.Get(ctx, key, dc) })
	for i := range cached {
		if slices.Contains(inUse, cached[i].Name) {
			controllers[i] = corev1.ReplicationController{}
			reads.Go(func() error { return b.live.Get(ctx, client.ObjectKeyFromObject(&cached[i]), &controllers[i]) })
		}
	}
	if reads.Wait() != nil || !whole(dc, controllers) {
		return nil, nil
	}
	return dc, controllers
}

// whole reports whether the controllers are all revisions of the config, and end with its latest.
func whole(dc *appsv1.DeploymentConfig, controllers []corev1.ReplicationController) bool {
	history := rollout.History(dc, controllers)
	return len(history) > 0 && len(history) == len(controllers) && history[len(history)-1].Number == dc.Status.LatestVersion
}
