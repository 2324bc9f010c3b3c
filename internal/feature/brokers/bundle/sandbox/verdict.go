package sandbox

import (
	"fmt"
	"regexp"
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
	// pullPatience gives the kubelet time to try a failed pull again.
	pullPatience = 30 * time.Second

	exitNoSuchAction = 8
	// exitTryAgain is EX_TEMPFAIL, with which a bundle asks to be run again.
	exitTryAgain = 75
	// These are the codes of a process that SIGKILL or SIGTERM ended.
	exitKilled, exitTerminated = 137, 143
)

// overloaded is how the node says that it, or a registry, was too busy or away.
var overloaded = regexp.MustCompile(`(?i)deadline ?exceeded|timeout|timed out|context canceled|unavailable|too many requests|bad gateway|internal server error|` +
	`connection refused|connection reset|\bEOF\b|failed to reserve`)

// A Verdict is what a pod's status comes to.
type Verdict struct {
	State osb.State
	// Message is the progress, or the cause of the failure. It may hold secrets.
	Message string
	// Started is false if the bundle has certainly not run. Exited is true if it is known to have stopped.
	Started, Exited bool
	// Interrupted is true for a failure that is the cluster's, and says nothing of the bundle or the request.
	Interrupted  bool
	DashboardURL string
}

// Judge says how the action in a pod stands, some time after it was begun. Only an exit code of zero is a success.
func Judge(pod *corev1.Pod, age time.Duration, limits config.Sandbox) Verdict {
	const deleted = "the bundle's pod was deleted before it had finished"
	if pod == nil {
		return Verdict{State: osb.Failed, Message: deleted, Started: true, Interrupted: true}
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
	case pod.DeletionTimestamp != nil:
		v.Started, v.Interrupted, v.Message = true, true, deleted
	case pod.Status.Reason == "DeadlineExceeded", end == nil && age >= limits.ActionTimeout.Duration:
		v.Message = fmt.Sprintf("the bundle did not finish within %s", limits.ActionTimeout.Duration)
	case pod.Status.Phase == corev1.PodFailed && (end == nil || pod.Status.Reason != ""): // It was evicted, or its node was shut down.
		v.Started, v.Interrupted, v.Message = true, true, strings.TrimSpace("the bundle's pod failed: "+pod.Status.Reason+" "+pod.Status.Message)
	case end != nil:
		v.Message, v.Interrupted = explainExit(end)
	case v.Started:
		v.State, v.Message = osb.InProgress, pod.Annotations[progressAnnotation]
	case age >= min(patience, limits.StartTimeout.Duration) && problem != "":
		v.Message, v.Interrupted = "the bundle's pod cannot start: "+problem, state.Waiting == nil || overloaded.MatchString(problem)
	case age >= limits.StartTimeout.Duration:
		v.Message, v.Interrupted = fmt.Sprintf("the bundle's pod did not start within %s", limits.StartTimeout.Duration), true
	case problem != "":
		v.State, v.Message = osb.InProgress, "The bundle's pod cannot start yet: "+problem
	default:
		v.State, v.Message = osb.InProgress, pod.Annotations[progressAnnotation]
	}
	return v
}

func explainExit(end *corev1.ContainerStateTerminated) (message string, interrupted bool) {
	message = strings.TrimSpace(end.Message)
	switch {
	case end.Reason == "OOMKilled":
		return "the bundle ran out of memory", false
	case end.Reason == "Unknown" || end.Reason == "ContainerStatusUnknown":
		return "the bundle's node stopped before it had finished", true
	case end.ExitCode == exitKilled || end.ExitCode == exitTerminated:
		return fmt.Sprintf("the bundle was stopped before it had finished (exit code %d)", end.ExitCode), true
	case end.Reason == "StartError":
		return "the bundle's pod cannot start: " + message, overloaded.MatchString(message)
	case message == "" && end.ExitCode == exitNoSuchAction:
		message = "the bundle does not have this action (exit code 8)"
	case message == "":
		message = fmt.Sprintf("the bundle failed with exit code %d", end.ExitCode)
	}
	return message, end.ExitCode == exitTryAgain
}

// obstacle says what keeps a pod from starting, and how long that is worth waiting out.
func obstacle(pod *corev1.Pod, waiting *corev1.ContainerStateWaiting) (problem string, patience time.Duration) {
	const forever = 1<<63 - 1
	if waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
		switch problem = waiting.Reason + ": " + waiting.Message; {
		case waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull":
			return problem, 0
		case overloaded.MatchString(problem):
			return problem, forever
		}
		return problem, pullPatience
	}

	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Reason + ": " + c.Message, forever
		}
	}
	return "", forever
}
