// Package podstall says why a pod does not become ready, in the words that both rollouts and the console use.
package podstall

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A Stall is a reason for which something does not get on. The zero value means that there is none.
type Stall struct {
	// Kind is one word. Those of a pod are Schedule, Pull, Start, Crash, Probe and Pending.
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

const (
	// Patience is how long a pod may take over ordinary things before it is reported.
	Patience = 30 * time.Second
	// maxMessage bounds what is quoted from elsewhere.
	maxMessage = 600
)

// New returns a stall whose message has a bounded length.
func New(kind, format string, args ...any) Stall {
	message := fmt.Sprintf(format, args...)
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	return Stall{kind, message}
}

// Of returns why a pod is not ready, if there is a reason to tell yet.
func Of(pod *corev1.Pod, now time.Time) Stall {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return New("Schedule", "pod %s cannot be scheduled: %s", pod.Name, c.Message)
		}
	}

	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name })
		if i < 0 || status.Ready {
			continue
		}
		if why := ofContainer(pod.Name, &containers[i], &status, now); why.Kind != "" {
			return why
		}
	}

	if pod.Status.Phase == corev1.PodPending && now.Sub(pod.CreationTimestamp.Time) > Patience {
		return New("Pending", "pod %s has not started yet; see why with: oc describe pod %[1]s", pod.Name)
	}
	return Stall{}
}

func ofContainer(pod string, c *corev1.Container, status *corev1.ContainerStatus, now time.Time) Stall {
	if waiting := status.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			return New("Pull", "cannot pull image %q: %s", c.Image, waiting.Message)
		case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
			return New("Start", "container %q cannot start: %s", c.Name, waiting.Message)
		}
	}
	if exit := status.LastTerminationState.Terminated; exit != nil {
		return New("Crash", "container %q is in a crash loop (%s); see its output with: oc logs %s -c %[1]s", c.Name, DescribeExit(exit), pod)
	}

	probe, name := c.ReadinessProbe, "readiness"
	if c.StartupProbe != nil && (status.Started == nil || !*status.Started) {
		probe, name = c.StartupProbe, "startup"
	}
	if running := status.State.Running; running != nil && probe != nil {
		allowed := time.Duration(int64(probe.InitialDelaySeconds)+int64(probe.PeriodSeconds)*int64(probe.FailureThreshold)) * time.Second
		if now.Sub(running.StartedAt.Time) > allowed {
			return New("Probe", "container %q does not pass its %s probe; see why with: oc describe pod %s", c.Name, name, pod)
		}
	}
	return Stall{}
}

// DescribeExit words how a container ended.
func DescribeExit(exit *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("exit code %d", exit.ExitCode)
	if exit.Reason != "" && exit.Reason != "Error" && exit.Reason != "Completed" {
		text += ", " + exit.Reason
	}
	if exit.Reason == "StartError" {
		text += ": " + exit.Message
	}
	return text
}
