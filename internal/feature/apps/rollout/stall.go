package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/feature/apps/configs"
)

// A stall is why a rollout does not get on. The first message of a kind stands until the kind
// changes, so that a problem that persists causes no more writes.
type stall struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

const (
	// patience is how long a pod may take over ordinary things before it is reported.
	patience = 30 * time.Second
	// maxMessage bounds what is quoted from elsewhere.
	maxMessage = 600
)

func stalled(kind, format string, args ...any) stall {
	message := fmt.Sprintf(format, args...)
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	return stall{kind, message}
}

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

func podStall(pod *corev1.Pod, now time.Time) stall {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return stalled("Schedule", "pod %s cannot be scheduled: %s", pod.Name, c.Message)
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c := configs.Container(&pod.Spec, status.Name); c != nil && !status.Ready {
			if why := containerStall(pod.Name, c, &status, now); why.Kind != "" {
				return why
			}
		}
	}
	if pod.Status.Phase == corev1.PodPending && now.Sub(pod.CreationTimestamp.Time) > patience {
		return stalled("Pending", "pod %s has not started yet; see why with: oc describe pod %[1]s", pod.Name)
	}
	return stall{}
}

func containerStall(pod string, c *corev1.Container, status *corev1.ContainerStatus, now time.Time) stall {
	if waiting := status.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			return stalled("Pull", "cannot pull image %q: %s", c.Image, waiting.Message)
		case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
			return stalled("Start", "container %q cannot start: %s", c.Name, waiting.Message)
		}
	}
	if exit := status.LastTerminationState.Terminated; exit != nil {
		return stalled("Crash", "container %q is in a crash loop (%s); see its output with: oc logs %s -c %[1]s", c.Name, describeExit(exit), pod)
	}
	probe, name := c.ReadinessProbe, "readiness"
	if c.StartupProbe != nil && (status.Started == nil || !*status.Started) {
		probe, name = c.StartupProbe, "startup"
	}
	if running := status.State.Running; running != nil && probe != nil {
		allowed := seconds(int64(probe.InitialDelaySeconds) + int64(probe.PeriodSeconds)*int64(probe.FailureThreshold))
		if now.Sub(running.StartedAt.Time) > allowed {
			return stalled("Probe", "container %q does not pass its %s probe; see why with: oc describe pod %s", c.Name, name, pod)
		}
	}
	return stall{}
}

func describeExit(exit *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("exit code %d", exit.ExitCode)
	if exit.Reason != "" && exit.Reason != "Error" && exit.Reason != "Completed" {
		text += ", " + exit.Reason
	}
	if exit.Reason == "StartError" {
		text += ": " + exit.Message
	}
	return text
}
