package apps

import (
	"slices"
	"sync"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

// ownWrites remembers the controller's last writes for each config. A cache that has yet to show one
// would have a step taken twice, which could take away too many pods.
type ownWrites struct{ byConfig sync.Map }

// lastWrites holds resource versions. One informer delivers all revisions in order, so one version covers them.
type lastWrites struct {
	config, revision string
	at               time.Time
	// unanswered is set after a write that may or may not have been made.
	unanswered bool
}

func (w *ownWrites) of(key client.ObjectKey) lastWrites {
	stored, _ := w.byConfig.Load(key)
	last, _ := stored.(lastWrites)
	return last
}

// note records a step that was taken on the strength of dc.
func (w *ownWrites) note(dc *appsv1.DeploymentConfig, step *rollout.Step) {
	key := client.ObjectKeyFromObject(dc)
	last := w.of(key)
	last.config, last.at = dc.ResourceVersion, time.Now()

	switch written := step.Object.(type) {
	case *appsv1.DeploymentConfig:
		last.config = written.ResourceVersion
	case *corev1.ReplicationController:
		if step.Verb != rollout.Delete {
			last.revision, last.unanswered = written.ResourceVersion, false
		}
	}
	w.byConfig.Store(key, last)
}

// unknown records a write that got no answer. The cache is not trusted until another write has been made.
func (w *ownWrites) unknown(key client.ObjectKey) {
	last := w.of(key)
	last.unanswered = true
	w.byConfig.Store(key, last)
}

func (w *ownWrites) forget(key client.ObjectKey) { w.byConfig.Delete(key) }

// shownIn reports whether an observation is no older than the writes.
func (last lastWrites) shownIn(o *rollout.Observed) bool {
	atLeast := func(version, written string) bool {
		order, err := resourceversion.CompareResourceVersion(version, written)
		return err == nil && order >= 0
	}
	hasRevision := func(rc corev1.ReplicationController) bool { return atLeast(rc.ResourceVersion, last.revision) }

	return !last.unanswered && (last.config == "" || atLeast(o.Config.ResourceVersion, last.config)) &&
		(last.revision == "" || slices.ContainsFunc(o.Controllers, hasRevision))
}
