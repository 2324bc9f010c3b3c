package apps

import (
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

// statusThrottle spaces out the status writes of a rollout that is under way. Every pod
// changes the counts several times, and writing each would hold up the next step.
type statusThrottle struct {
	// recent holds the UIDs of the configs whose status was written within the last tick.
	recent *cache.Expiring
}

// next is rollout.Next, but for a write of counts alone that can wait for the next tick.
func (t statusThrottle) next(o *rollout.Observed) *rollout.Step {
	step := rollout.Next(*o)
	if step == nil || step.Verb != rollout.UpdateStatus || !rollout.Busy(*o) {
		return step
	}
	_, recent := t.recent.Get(o.Config.UID)
	if dc, ok := step.Object.(*appsv1.DeploymentConfig); ok && recent && sameStage(o.Config.Status, dc.Status) {
		return nil
	}
	return step
}

func (t statusThrottle) took(o *rollout.Observed, step *rollout.Step) {
	if step.Verb == rollout.UpdateStatus {
		t.recent.Set(o.Config.UID, nil, tick)
	}
}

func sameStage(a, b appsv1.DeploymentConfigStatus) bool {
	return a.LatestVersion == b.LatestVersion && a.ObservedGeneration == b.ObservedGeneration &&
		slices.EqualFunc(a.Conditions, b.Conditions, func(a, b appsv1.DeploymentCondition) bool {
			return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason
		})
}
