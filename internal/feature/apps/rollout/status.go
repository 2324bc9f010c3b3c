package rollout

import (
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// report brings the config's status up to date.
func (s *state) report() *Step {
	status := appsv1.DeploymentConfigStatus{
		LatestVersion:      s.Config.Status.LatestVersion,
		Details:            s.Config.Status.Details,
		ObservedGeneration: s.Config.Generation,
	}
	var wanted int32
	for _, r := range s.history {
		wanted += r.replicas()
		status.Replicas += r.Status.Replicas
		status.ReadyReplicas += r.Status.ReadyReplicas
		status.AvailableReplicas += r.Status.AvailableReplicas
	}
	status.UnavailableReplicas = max(0, wanted-status.AvailableReplicas)
	if s.latest != nil {
		status.UpdatedReplicas = s.latest.Status.Replicas
	}
	for _, c := range []*appsv1.DeploymentCondition{s.availability(status.AvailableReplicas), s.progressing(), s.replicaFailure()} {
		if c != nil {
			status.Conditions = append(status.Conditions, s.stamped(*c))
		}
	}
	if equality.Semantic.DeepEqual(status, s.Config.Status) {
		return nil
	}
	step := update(s.Config, func(dc *appsv1.DeploymentConfig) { dc.Status = status })
	step.Verb = UpdateStatus
	return step
}

// stamped gives a condition its times, which move only when the condition does.
func (s *state) stamped(c appsv1.DeploymentCondition) appsv1.DeploymentCondition {
	c.LastUpdateTime, c.LastTransitionTime = metav1.NewTime(s.Now), metav1.NewTime(s.Now)
	if old := appsutil.GetDeploymentCondition(s.Config.Status, c.Type); old != nil && old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
		if old.Reason == c.Reason && old.Message == c.Message {
			c.LastUpdateTime = old.LastUpdateTime
		}
	}
	return c
}

func (s *state) availability(available int32) *appsv1.DeploymentCondition {
	if available > 0 && available >= s.Config.Spec.Replicas-appsutil.MaxUnavailable(s.Config) {
		return &appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue,
			Reason: "MinimumReplicasAvailable", Message: "Deployment config has minimum availability."}
	}
	return &appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse,
		Reason: "MinimumReplicasUnavailable", Message: "Deployment config does not have minimum availability."}
}

// progressing is what `oc rollout status` goes by.
func (s *state) progressing() *appsv1.DeploymentCondition {
	is := func(status corev1.ConditionStatus, reason appsv1.DeploymentConditionReason, format string, args ...any) *appsv1.DeploymentCondition {
		return &appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: status, Reason: string(reason), Message: fmt.Sprintf(format, args...)}
	}
	const pending = "RolloutPending"
	latest, name := s.latest, appsutil.LatestDeploymentNameForConfig(s.Config)
	missing := latest == nil && s.Config.Status.LatestVersion > 0
	switch {
	case s.Config.Spec.Paused && (missing || s.cause() != nil):
		return is(corev1.ConditionUnknown, appsv1.DeploymentConfigPausedReason, "the config is paused, and has changes to roll out")
	case s.missingImage() != "":
		return is(corev1.ConditionUnknown, "WaitingForImage", "%s", s.missingImage())
	case missing && s.Refusals[name] != "":
		return is(corev1.ConditionFalse, appsv1.ReplicationControllerCreateErrorReason, "cannot create replication controller %q: %s", name, s.Refusals[name])
	case missing:
		return is(corev1.ConditionUnknown, pending, "waiting for the earlier replication controller %q to be deleted", name)
	case latest == nil:
		return nil
	case latest.Complete():
		return is(corev1.ConditionTrue, appsv1.NewReplicationControllerAvailableReason, "replication controller %q successfully rolled out", name)
	case latest.Failed() && latest.cancelled():
		return is(corev1.ConditionFalse, appsv1.RolloutCancelledReason, "rollout of replication controller %q was cancelled", name)
	case latest.Failed():
		return is(corev1.ConditionFalse, appsv1.ProgressDeadlineExceededReason, "replication controller %q has failed progressing: %s", name, latest.reason())
	case latest.Phase() != appsv1.DeploymentStatusRunning && s.lingeringHelper() != nil:
		return is(corev1.ConditionUnknown, pending, "waiting for pod %s of an earlier rollout to stop", s.lingeringHelper().Name)
	case latest.Phase() != appsv1.DeploymentStatusRunning:
		return is(corev1.ConditionTrue, appsv1.NewReplicationControllerCreatedReason, "created new replication controller %q", name)
	}
	record := latest.Record()
	switch {
	case record.Stall.Message != "":
		return is(corev1.ConditionTrue, appsv1.ReplicationControllerUpdatedReason, "replication controller %q is stalled: %s", name, record.Stall.Message)
	case slices.Contains([]stage{stagePre, stageMid, stagePost}, record.Stage):
		return is(corev1.ConditionTrue, appsv1.ReplicationControllerUpdatedReason, "replication controller %q is running its %s hook", name, record.Stage)
	}
	return is(corev1.ConditionTrue, appsv1.ReplicationControllerUpdatedReason, "replication controller %q is progressing", name)
}

func (s *state) replicaFailure() *appsv1.DeploymentCondition {
	for _, r := range slices.Backward(s.history) {
		if c := replicaFailure(r); c != nil {
			return &appsv1.DeploymentCondition{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Reason: c.Reason, Message: c.Message}
		}
	}
	return nil
}
