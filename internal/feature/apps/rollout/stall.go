package rollout

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/domain/podstall"
)

// A stall is why a rollout does not get on. The first message of a kind stands until the kind
// changes, so that a problem that persists causes no more writes.
type stall = podstall.Stall

const patience = podstall.Patience

var stalled, podStall, describeExit = podstall.New, podstall.Of, podstall.DescribeExit

func (r *run) drainStall() stall {
	for i := range r.Pods {
		pod := &r.Pods[i]
		if r.isLeftover(pod, r.latest) && pod.DeletionTimestamp != nil && r.Now.Sub(pod.DeletionTimestamp.Time) > patience {
			return stalled("Terminating", "old pod %s is still there after its grace period; check its node and its finalizers", pod.Name)
		}
	}
	return stall{}
}

func (r *run) scaleStall() stall {
	if failure := replicaFailure(r.latest); failure != nil {
		return stalled("Create", "pods cannot be created: %s", failure.Message)
	}
	// Of several problems the recorded one stands, so the report does not flap between pods.
	var found stall
	for i := range r.Pods {
		if pod := &r.Pods[i]; metav1.IsControlledBy(pod, r.latest) && pod.DeletionTimestamp == nil && !ended(pod) {
			if why := podStall(pod, r.Now); why.Kind != "" && (found.Kind == "" || why.Kind == r.record.Stall.Kind) {
				found = why
			}
		}
	}
	return found
}

func replicaFailure(r *Revision) *corev1.ReplicationControllerCondition {
	for i, c := range r.Status.Conditions {
		if c.Type == corev1.ReplicationControllerReplicaFailure && c.Status == corev1.ConditionTrue {
			return &r.Status.Conditions[i]
		}
	}
	return nil
}
