// Package rollout decides, without touching the cluster, the next write that brings a deployment
// config's revisions in line with it.
//
// It remembers nothing: whatever a rollout must know later is written to its replication controller
// by the very step that it concerns, so the caller may stop and start again between any two steps.
package rollout

import (
	"fmt"
	"slices"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/apps/configs"
)

// Observed is all that a decision rests on. Deciding changes none of it.
type Observed struct {
	Now    time.Time
	Config *appsv1.DeploymentConfig
	// Controllers carry the config's name in ConfigLabel, or are owned by it.
	Controllers []corev1.ReplicationController
	// Pods are the app's pods and those of hooks and custom deployers. They matter only while
	// some revision is not complete.
	Pods []corev1.Pod
	// Images is what the tags of the config's triggers point to, or "".
	Images map[imagestream.Tag]string
	// Refusals holds the API server's reasons for refusing steps, by Step.Key.
	Refusals map[string]string
}

// state is an observation, sorted for deciding.
type state struct {
	Observed
	history []*Revision
	// latest is the revision of status.latestVersion, and active the newest complete one. Either may be nil.
	latest, active *Revision
	// snapshot is the config that latest was made from, or nil, with the reason in unreadable.
	snapshot   *appsv1.DeploymentConfig
	unreadable error
}

// Next returns the next write, or nil if there is nothing to do for now.
func Next(o Observed) *Step {
	if o.Config.DeletionTimestamp != nil {
		return nil // The garbage collector has the revisions now.
	}
	s := sorted(o)
	// Each may take for granted that those before it have nothing left to do. In particular the
	// status comes last, so it never describes a spec that has yet to be acted on.
	for _, decide := range []func() *Step{s.claim, s.catchUp, s.setImages, s.trigger, s.abandon, s.create, s.roll, s.prune, s.report} {
		if step := decide(); step != nil {
			return step
		}
	}
	return nil
}

// Busy reports whether time alone can bring a next step: a pause ends, or a deadline passes.
func Busy(o Observed) bool {
	return o.Config.DeletionTimestamp == nil &&
		slices.ContainsFunc(History(o.Config, o.Controllers), func(r *Revision) bool { return !r.Finished() })
}

// PodsMatter reports whether a step may rest on Observed.Pods. A rolling update without hooks goes
// by its controllers' counts, and looks at pods only to say why it has stalled.
func PodsMatter(o Observed) bool {
	matter := func(dc *appsv1.DeploymentConfig) bool {
		strategy := &dc.Spec.Strategy
		return strategy.Type != appsv1.DeploymentStrategyTypeRolling || configs.IsCustom(strategy) || len(configs.Hooks(strategy)) > 0
	}
	return matter(o.Config) || slices.ContainsFunc(History(o.Config, o.Controllers), func(r *Revision) bool {
		if r.Complete() {
			return false
		}
		made, err := r.Config()
		return err != nil || matter(made)
	})
}

func sorted(o Observed) *state {
	s := &state{Observed: o, history: History(o.Config, o.Controllers)}
	for _, r := range s.history {
		if r.Complete() {
			s.active = r
		}
		if r.Number == o.Config.Status.LatestVersion {
			s.latest = r
			s.snapshot, s.unreadable = r.Config()
		}
	}
	return s
}

// claim adopts the revisions that an earlier config of this name left behind, and lets go of
// controllers whose label was taken away.
func (s *state) claim() *Step {
	for i := range s.Controllers {
		rc := &s.Controllers[i]
		switch {
		case metav1.GetControllerOf(rc) == nil && belongs(s.Config, rc):
			return update(rc, func(rc *corev1.ReplicationController) {
				rc.OwnerReferences = append(rc.OwnerReferences, *metav1.NewControllerRef(s.Config, Kind))
			}).reporting(corev1.EventTypeNormal, "ReplicationControllerAdopted", fmt.Sprintf("Adopted replication controller %q", rc.Name))
		case metav1.IsControlledBy(rc, s.Config) && rc.Labels[ConfigLabel] != s.Config.Name:
			return update(rc, func(rc *corev1.ReplicationController) {
				rc.OwnerReferences = slices.DeleteFunc(rc.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == s.Config.UID })
			})
		}
	}
	return nil
}

// catchUp goes on from the highest adopted revision.
func (s *state) catchUp() *Step {
	if len(s.history) == 0 {
		return nil
	}
	highest := s.history[len(s.history)-1]
	if highest.Number <= s.Config.Status.LatestVersion {
		return nil
	}
	return s.setVersion(highest.Number, nil)
}

// setVersion moves the config to another version. What the status said of the last one goes in the
// same write, so that nobody takes that version's success for this one's.
func (s *state) setVersion(version int64, details *appsv1.DeploymentDetails) *Step {
	step := update(s.Config, func(dc *appsv1.DeploymentConfig) { SetVersion(dc, version, details) })
	step.Verb = UpdateStatus
	return step
}

// SetVersion makes version the config's latest, and forgets how the one before it fared.
func SetVersion(dc *appsv1.DeploymentConfig, version int64, details *appsv1.DeploymentDetails) {
	dc.Status.LatestVersion, dc.Status.Details, dc.Status.UpdatedReplicas = version, details, 0
	appsutil.RemoveDeploymentCondition(&dc.Status, appsv1.DeploymentProgressing)
}

// create makes the latest revision if it is missing.
func (s *state) create() *Step {
	if s.latest != nil || s.Config.Status.LatestVersion == 0 || s.Config.Spec.Paused || s.missingImage() != "" || s.nameInUse() {
		return nil
	}
	rc, err := NewController(s.Config)
	if err != nil || s.Refusals[rc.Name] != "" {
		return nil // The status reports a refusal.
	}
	if !PodsMatter(s.Observed) {
		rc = s.headStart(rc)
	}
	return (&Step{Verb: Create, Object: rc, Key: rc.Name}).reporting(corev1.EventTypeNormal, "DeploymentCreated",
		fmt.Sprintf("Created new replication controller %q for version %d", rc.Name, s.Config.Status.LatestVersion))
}

// nameInUse reports whether the latest revision's name is held by a controller on its way out,
// such as one of the config that this one replaced.
func (s *state) nameInUse() bool {
	name := appsutil.LatestDeploymentNameForConfig(s.Config)
	return slices.ContainsFunc(s.Controllers, func(rc corev1.ReplicationController) bool {
		owner := metav1.GetControllerOf(&rc)
		replaced := owner != nil && owner.Kind == Kind.Kind && owner.Name == s.Config.Name && owner.UID != s.Config.UID
		return rc.Name == name && (replaced || rc.DeletionTimestamp != nil)
	})
}

// roll takes the latest rollout further, or else gives the pods to the active revision.
func (s *state) roll() *Step {
	if s.latest != nil && !s.latest.Finished() {
		return s.advance()
	}
	return s.settle()
}

// prune deletes the oldest revision beyond the history limit, if it has no pods.
func (s *state) prune() *Step {
	limit := s.Config.Spec.RevisionHistoryLimit
	if limit == nil || s.latest == nil || !s.latest.Finished() {
		return nil
	}
	keptFrom := s.latest
	if s.active != nil {
		keptFrom = s.active
	}
	older := s.history[:slices.Index(s.history, keptFrom)]
	for _, r := range older[:max(0, len(older)-int(*limit))] {
		if r.replicas() == 0 && r.Status.Replicas == 0 {
			return remove(r.ReplicationController)
		}
	}
	return nil
}
