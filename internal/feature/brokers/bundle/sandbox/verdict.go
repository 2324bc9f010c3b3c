package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
	"github.com/slipway-project/slipway/osb"
)

const (
	progressAnnotation  = "apb_last_operation"
	dashboardAnnotation = "apb_dashboard_url"
	exitNoSuchAction    = 8
	// pullPatience gives the kubelet time to try a failed pull again.
	pullPatience = 30 * time.Second
)

// A Verdict is what a pod's status comes to.
type Verdict struct {
	State osb.State
	// Message is the progress, or the cause of the failure. It may hold secrets.
	Message string
	// Started is false if the bundle has certainly not run. Exited is true if it is known to have stopped.
	Started, Exited bool
	DashboardURL    string
}

// Judge says how the action in a pod stands, some time after it was begun. Only an exit code of zero is a success.
func Judge(pod *corev1.Pod, age time.Duration, limits config.Sandbox) Verdict {
	if pod == nil {
		return Verdict{State: osb.Failed, Message: "the bundle's pod was deleted before it had finished", Started: true}
	}
	var state corev1.ContainerState
	if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == container }); i >= 0 {
		state = pod.Status.ContainerStatuses[i].State
	}
	end := state.Terminated
	v := Verdict{State: osb.Failed, Started: state.Running != nil || (end != nil && end.Reason != "StartError"), Exited: end != nil}
	problem, patience := obstacle(pod, state.Waiting)
	switch {
	case end != nil && end.ExitCode == 0:
		v.State, v.DashboardURL = osb.Succeeded, pod.Annotations[dashboardAnnotation]
	case pod.Status.Reason == "DeadlineExceeded", end == nil && age >= limits.ActionTimeout.Duration:
		v.Message = fmt.Sprintf("the bundle did not finish within %s", limits.ActionTimeout.Duration)
	case end != nil:
		v.Message = explainExit(end)
	case pod.Status.Phase == corev1.PodFailed:
		v.Started, v.Message = true, strings.TrimSpace("the bundle's pod failed: "+pod.Status.Reason+" "+pod.Status.Message)
	case v.Started:
		v.State, v.Message = osb.InProgress, pod.Annotations[progressAnnotation]
	case age >= min(patience, limits.StartTimeout.Duration) && problem != "":
		v.Message = "the bundle's pod cannot start: " + problem
	case age >= limits.StartTimeout.Duration:
		v.Message = fmt.Sprintf("the bundle's pod did not start within %s", limits.StartTimeout.Duration)
	case problem != "":
		v.State, v.Message = osb.InProgress, "The bundle's pod cannot start yet: "+problem
	default:
		v.State, v.Message = osb.InProgress, pod.Annotations[progressAnnotation]
	}
	return v
}

func explainExit(end *corev1.ContainerStateTerminated) string {
	switch message := strings.TrimSpace(end.Message); {
	case message != "":
		return message
	case end.ExitCode == exitNoSuchAction:
		return "the bundle does not have this action (exit code 8)"
	case end.Reason == "OOMKilled":
		return "the bundle ran out of memory"
	}
	return fmt.Sprintf("the bundle failed with exit code %d", end.ExitCode)
}

// obstacle says what keeps a pod from starting, and how long that is worth waiting out.
func obstacle(pod *corev1.Pod, waiting *corev1.ContainerStateWaiting) (problem string, patience time.Duration) {
	const forever = 1<<63 - 1
	if waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
		if waiting.Reason != "InvalidImageName" && waiting.Reason != "ErrImageNeverPull" {
			patience = pullPatience
		}
		return waiting.Reason + ": " + waiting.Message, patience
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Reason + ": " + c.Message, forever
		}
	}
	return "", forever
}
