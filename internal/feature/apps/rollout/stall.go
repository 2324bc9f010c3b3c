package rollout

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/domain/podstall"
	"github.com/slipway-project/slipway/internal/kube/corepod"
)

func (r *run) drainStall() podstall.Stall {
	for i := range r.Pods {
		pod := &r.Pods[i]
		if r.isLeftover(pod, r.latest) && pod.DeletionTimestamp != nil && r.Now.Sub(pod.DeletionTimestamp.Time) > podstall.Patience {
			return podstall.New("Terminating", "old pod %s is still there after its grace period; check its node and its finalizers", pod.Name)
		}
	}
	return podstall.Stall{}
}

func (r *run) scaleStall() podstall.Stall {
	if failure := replicaFailure(r.latest); failure != nil {
		return podstall.New("Create", "pods cannot be created: %s", failure.Message)
	}
	// Of several problems the recorded one stands, so the report does not flap between pods.
	var found podstall.Stall
	for i := range r.Pods {
		if pod := &r.Pods[i]; metav1.IsControlledBy(pod, r.latest) && pod.DeletionTimestamp == nil && !corepod.Ended(pod) {
			if why := podstall.Of(pod, r.Now); why.Kind != "" && (found.Kind == "" || why.Kind == r.record.Stall.Kind) {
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
