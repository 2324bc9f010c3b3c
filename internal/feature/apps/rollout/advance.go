package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/internal/domain/podstall"
	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/kube/corepod"
)

// run is the latest revision's rollout. It follows the strategy that the revision was made with,
// but the config's present number of replicas.
type run struct {
	*state
	strategy *appsv1.DeploymentStrategy
	record   Record
}

func (s *state) run() *run { return &run{s, &s.snapshot.Spec.Strategy, s.latest.Record()} }

// headStart returns a new revision as it would be once its rollout had started and asked for its
// first pods, which saves those writes.
func (s *state) headStart(rc *corev1.ReplicationController) *corev1.ReplicationController {
	for _, decide := range []func(*run) *Step{(*run).start, (*run).grow} {
		o := s.Observed
		o.Controllers = append(slices.Clip(o.Controllers), *rc)
		then := sorted(o)
		if then.snapshot == nil || then.latest.delegated() || then.run().hasUpdatePeriod() {
			break
		}
		step := decide(then.run())
		if step == nil || step.Verb != Update {
			break
		}
		rc, _ = step.Object.(*corev1.ReplicationController)
	}
	return rc
}

func (s *state) advance() *Step {
	if s.snapshot == nil {
		return s.fail(s.latest, s.unreadable.Error())
	}
	if s.latest.delegated() {
		return nil
	}
	r := s.run()
	if s.latest.Phase() != appsv1.DeploymentStatusRunning || !slices.Contains(r.stages(), r.record.Stage) {
		return r.start()
	}
	switch r.record.Stage {
	case stageDrain:
		return r.drain()
	case stageScale:
		return r.scale()
	case stageCustom:
		return r.runPod(r.customPod(), "custom deployer", appsv1.LifecycleHookFailurePolicyAbort)
	default:
		return r.hook()
	}
}

func (r *run) stages() []stage {
	if configs.IsCustom(r.strategy) {
		return []stage{stageCustom, stageScale}
	}
	hooks := configs.Hooks(r.strategy)
	return slices.DeleteFunc([]stage{stagePre, stageDrain, stageMid, stageScale, stagePost}, func(s stage) bool {
		if s == stageDrain {
			return r.strategy.Type != appsv1.DeploymentStrategyTypeRecreate
		}
		return s != stageScale && hooks[string(s)] == nil
	})
}

// start begins the rollout, or begins it again for a retry, once no earlier hook is running.
func (r *run) start() *Step {
	for _, pod := range r.helpers(r.latest) {
		if pod.DeletionTimestamp == nil {
			return remove(pod)
		}
	}
	if r.lingeringHelper() != nil {
		return nil
	}
	return r.latest.edit(func(d *draft) {
		d.setPhase(appsv1.DeploymentStatusRunning)
		d.Annotations[appsv1.DesiredReplicasAnnotation] = strconv.Itoa(int(r.Config.Spec.Replicas))
		for i := range d.Story {
			d.Story[i].Pod = "" // The pods of an earlier attempt are gone.
		}
		d.Record = Record{Stage: r.stages()[0], Started: r.Now, Progressed: r.Now, Story: d.Story}
		d.tell(r.Now, "Rolling out %s with the %s strategy (%s)", d.Name, r.strategy.Type, cmp.Or(r.latest.reason(), "retry"))
	})
}

// finishStage moves on to the next stage, or completes the rollout. The outcome, if any, joins the story.
func (r *run) finishStage(outcome string) *Step {
	stages := r.stages()
	later := stages[slices.Index(stages, r.record.Stage)+1:]
	return r.latest.edit(func(d *draft) {
		if outcome != "" {
			d.tell(r.Now, "%s", outcome)
		}
		if len(later) > 0 {
			d.Record = Record{Stage: later[0], Started: d.Started, Progressed: r.Now, Story: d.Story}
			return
		}
		d.Record = Record{Story: d.Story}
		d.tell(r.Now, verdictSuccess)
		d.setPhase(appsv1.DeploymentStatusComplete)
		delete(d.Annotations, appsv1.DesiredReplicasAnnotation)
	})
}

// wait is what a stage does when it is neither over nor has anything to do: it notes why, and
// watches the deadlines. The timeout is suspended while a hook is at work.
func (r *run) wait(why podstall.Stall, working bool) *Step {
	if why.Kind != "" && why.Kind != r.record.Stall.Kind {
		return r.latest.edit(func(d *draft) {
			d.Stall = why
			d.tell(r.Now, "Stalled: %s", why.Message)
		}).reporting(corev1.EventTypeWarning, "RolloutStalled", fmt.Sprintf("Rollout of %q is stalled: %s", r.latest.Name, why.Message))
	}
	var reason string
	timeout, deadline := configs.TimeoutSeconds(r.strategy), *r.strategy.ActiveDeadlineSeconds
	switch {
	case r.Now.Sub(r.record.Started) >= seconds(deadline):
		reason = fmt.Sprintf("not finished within the deadline of %ds", deadline)
	case !working && min(r.Now.Sub(r.record.Progressed), r.Now.Sub(r.pausedUntil())) >= seconds(timeout):
		reason = fmt.Sprintf("no progress for %ds", timeout)
	default:
		return nil
	}
	if r.record.Stall.Message != "" {
		reason += ": " + r.record.Stall.Message
	}
	return r.fail(r.latest, reason)
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

func (s *state) fail(r *Revision, reason string) *Step {
	return r.edit(func(d *draft) { s.markFailed(d, verdictFailed, reason) })
}

func (s *state) markFailed(d *draft, verdict, reason string) {
	d.setPhase(appsv1.DeploymentStatusFailed)
	d.Annotations[appsv1.DeploymentStatusReasonAnnotation] = reason
	d.Record = Record{Story: d.Story}
	d.tell(s.Now, "%s%s", verdict, reason)
}

// abandon ends the rollouts that were cancelled or superseded, and stops the hooks of failed ones.
// It waits for nothing, so a stuck rollout cannot hold up its own cancellation.
func (s *state) abandon() *Step {
	for _, r := range s.history {
		if !r.Finished() && (r.cancelled() || r != s.latest) {
			reason := cmp.Or(r.reason(), "cancelled")
			if !r.cancelled() {
				reason = "newer deployment was found running"
			}
			return r.edit(func(d *draft) {
				d.Annotations[appsv1.DeploymentCancelledAnnotation] = "true"
				s.markFailed(d, verdictCancelled, reason)
			})
		}
		if !r.Failed() {
			continue
		}
		for _, pod := range s.helpers(r) {
			if !corepod.Ended(pod) && pod.DeletionTimestamp == nil {
				return remove(pod)
			}
		}
	}
	return nil
}
