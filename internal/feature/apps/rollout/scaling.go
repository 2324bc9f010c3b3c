package rollout

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/kube/corepod"
)

// bounds are what a strategy promises while pods move from one revision to another.
type bounds struct {
	desired int32
	// floor is the fewest available pods, and ceiling the most pods.
	floor, ceiling int32
	// exclusive means that two revisions never run at once.
	exclusive bool
}

func boundsOf(strategy *appsv1.DeploymentStrategy, desired int32) bounds {
	surge, unavailable := desired, int32(0)
	switch strategy.Type {
	case appsv1.DeploymentStrategyTypeRecreate:
		return bounds{desired: desired, ceiling: desired, exclusive: true}
	case appsv1.DeploymentStrategyTypeRolling:
		// Validation has ruled out an error.
		surge, unavailable, _ = appsutil.ResolveFenceposts(strategy.RollingParams.MaxSurge, strategy.RollingParams.MaxUnavailable, desired)
	default:
	}
	return bounds{desired: desired, floor: max(0, desired-unavailable), ceiling: desired + min(max(0, surge), math.MaxInt32-desired)}
}

// others returns the revisions besides target that have pods or are meant to, oldest first.
func (s *state) others(target *Revision) []*Revision {
	return slices.DeleteFunc(slices.Clone(s.history), func(r *Revision) bool {
		return r == target || r.replicas() == 0 && r.Status.Replicas == 0
	})
}

// shrink takes away as many pods as the floor allows from a revision other than target, and those
// that target has too many. Without a target, every pod goes.
func (s *state) shrink(target *Revision, b bounds) *Step {
	if target != nil && target.replicas() > b.desired {
		return target.scale(b.desired)
	}
	others := slices.DeleteFunc(s.others(target), func(r *Revision) bool { return r.replicas() == 0 })
	if len(others) == 0 {
		return nil
	}
	if target == nil || b.floor == 0 {
		return others[0].scale(0)
	}
	// Unavailable pods of a revision that worked may yet recover, so they count towards the floor
	// until the target's pods take their place.
	spare, spareAvailable := target.available()-b.floor, target.available()-b.floor
	for _, r := range others {
		spare += r.replicas()
		spareAvailable += r.available()
	}
	if slices.ContainsFunc(append(others, target), func(r *Revision) bool { return !r.counted() && r.available() > 0 }) {
		return nil
	}
	for _, r := range others {
		cut := r.replicas() - r.available()
		if !r.Failed() {
			cut = min(cut, spare)
		}
		if cut > 0 {
			return r.scale(r.replicas() - cut)
		}
	}
	if cut := min(others[0].available(), spareAvailable, spare); cut > 0 {
		return others[0].scale(others[0].replicas() - cut)
	}
	return nil
}

// room is how many pods can be added under the ceiling. Pods that are about to be deleted still count.
func (s *state) room(b bounds) int32 {
	room := b.ceiling
	for _, r := range s.history {
		room -= max(r.replicas(), s.undeleted(r))
	}
	return room
}

// undeleted counts a revision's pods that are not being deleted. The pods show a deletion
// one round of Kubernetes' controller sooner than the revision's status does.
func (s *state) undeleted(r *Revision) int32 {
	var seen, staying int32
	for i := range s.Pods {
		if pod := &s.Pods[i]; metav1.IsControlledBy(pod, r) && !corepod.Ended(pod) {
			seen++
			if pod.DeletionTimestamp == nil {
				staying++
			}
		}
	}

	if seen < r.Status.Replicas { // The view of the pods is behind, or ahead by more than it can tell.
		return r.Status.Replicas
	}
	return min(staying, r.Status.Replicas)
}

// growth is how many pods target can get now.
func (s *state) growth(target *Revision, b bounds) int32 {
	if b.exclusive && s.leftover(target) > 0 {
		return 0
	}
	return max(0, min(b.desired-target.replicas(), s.room(b)))
}

// leftover counts the app's pods that are not target's and may still be running, among them the
// terminating ones and those of a config that this one replaced.
func (s *state) leftover(target *Revision) int32 {
	var promised, seen int32
	for _, r := range s.history {
		if r != target && (r.replicas() > 0 || r.Status.Replicas > 0 || !r.counted()) {
			promised += max(r.replicas(), r.Status.Replicas, 1)
		}
	}
	for i := range s.Pods {
		if s.isLeftover(&s.Pods[i], target) {
			seen++
		}
	}
	return max(promised, seen)
}

func (s *state) isLeftover(pod *corev1.Pod, target *Revision) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "ReplicationController" && owner.UID != target.UID && !corepod.Ended(pod) &&
		pod.Labels[appsutil.DeploymentConfigLabel] == s.Config.Name && pod.Annotations[appsv1.DeploymentConfigAnnotation] == s.Config.Name
}

// settle gives the active revision the config's replicas and the others none. After a failure this
// is the way back, and it keeps the same promises as the way there.
func (s *state) settle() *Step {
	desired := s.Config.Spec.Replicas
	if s.Config.Spec.Test {
		desired = 0
	}
	b := boundsOf(&s.Config.Spec.Strategy, desired)
	step := s.shrink(s.active, b)
	if step == nil && s.active != nil {
		if n := s.growth(s.active, b); n > 0 {
			step = s.active.scale(s.active.replicas() + n)
		}
	}
	if step == nil {
		return nil
	}
	rc, _ := step.Object.(*corev1.ReplicationController)
	return step.reporting(corev1.EventTypeNormal, "ReplicationControllerScaled", fmt.Sprintf("Scaled replication controller %q to %d", rc.Name, *rc.Spec.Replicas))
}

// drain stops every other revision.
func (r *run) drain() *Step {
	if step := r.shrink(r.latest, bounds{desired: r.Config.Spec.Replicas}); step != nil {
		return step
	}
	left := r.leftover(r.latest)
	if left == 0 {
		return r.finishStage("")
	}
	if step := r.noteProgress(left, fmt.Sprintf("Waiting for old pods to stop: %d left", left)); step != nil {
		return step
	}
	return r.wait(r.drainStall(), false)
}

// scale moves the pods to the latest revision.
func (r *run) scale() *Step {
	b, latest := boundsOf(r.strategy, r.Config.Spec.Replicas), r.latest
	if desired := strconv.Itoa(int(b.desired)); latest.Annotations[appsv1.DesiredReplicasAnnotation] != desired {
		return latest.edit(func(d *draft) {
			d.Annotations[appsv1.DesiredReplicasAnnotation], d.Remaining = desired, nil
		})
	}
	var old int32 // Counted twice: asking for a pod's removal is progress, and so is its going.
	leaving := false
	for _, other := range r.others(latest) {
		old += other.replicas() + other.Status.Replicas
		leaving = leaving || other.Status.Replicas > other.replicas()
	}
	if old == 0 && latest.replicas() == b.desired && latest.counted() && latest.Status.Replicas == b.desired && latest.available() == b.desired {
		return r.finishStage(fmt.Sprintf("%d of %d new pods are available", b.desired, b.desired))
	}
	if !r.Now.Before(r.pausedUntil()) {
		if step := r.shrink(latest, b); step != nil {
			return step
		}
		if step := r.growActive(b); step != nil {
			return step
		}
		// A rollout that gets only one step a period waits for all the room that it has made.
		if step := r.grow(); step != nil && (!leaving || !r.hasUpdatePeriod()) {
			return step
		}
	}
	remaining := b.desired - latest.replicas() + b.desired - latest.available() + old
	// Each such write would get in the way of Kubernetes' own, and no timeout is shorter.
	if r.record.Stall.Kind != "" || r.Now.Sub(r.record.Progressed) >= time.Second {
		if step := r.noteProgress(remaining, ""); step != nil {
			return step
		}
	}
	return r.wait(r.scaleStall(), false)
}

// grow gives the latest revision the pods that there is room for.
func (r *run) grow() *Step {
	n := r.growth(r.latest, boundsOf(r.strategy, r.Config.Spec.Replicas))
	if n == 0 {
		return nil
	}
	return r.latest.edit(func(d *draft) {
		d.scale(r.latest.replicas() + n)
		d.Raised = r.Now
		d.tell(r.Now, "Scaling %s up to %d", d.Name, *d.Spec.Replicas)
	})
}

// growActive gives pods to the revision that is serving when the config is scaled up while its
// rollout is stalled: the new revision could not use them.
func (r *run) growActive(b bounds) *Step {
	if r.record.Stall.Kind == "" || r.active == nil || r.active.replicas() == 0 {
		return nil
	}
	short := b.floor - r.latest.available()
	for _, other := range r.others(r.latest) {
		short -= other.replicas()
	}
	if n := min(short, r.room(b)); n > 0 {
		return r.active.scale(r.active.replicas() + n)
	}
	return nil
}

// noteProgress restarts the timeout if less remains to be done than ever before in this stage.
func (r *run) noteProgress(remaining int32, line string) *Step {
	if least := r.record.Remaining; least != nil && *least <= remaining {
		return nil
	}
	return r.latest.edit(func(d *draft) {
		if line != "" && d.Remaining == nil {
			d.tell(r.Now, "%s", line)
		}
		d.Remaining = &remaining
		d.progress(r.Now)
	})
}

// hasUpdatePeriod reports whether the user asked for a slow rollout. The default period of a second asks for nothing.
func (r *run) hasUpdatePeriod() bool {
	return r.strategy.Type == appsv1.DeploymentStrategyTypeRolling && *r.strategy.RollingParams.UpdatePeriodSeconds > 1
}

func (r *run) pausedUntil() time.Time {
	if !r.hasUpdatePeriod() {
		return time.Time{}
	}
	return r.record.Raised.Add(seconds(*r.strategy.RollingParams.UpdatePeriodSeconds))
}
