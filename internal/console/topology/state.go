package topology

import (
	"cmp"
	"slices"
	"strings"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/slipway-project/slipway/internal/domain/podstall"
)

// A State is shown as a badge, in the colour of its tone.
type State struct{ Tone, Label, Message string }

// Good is the state of what works.
func Good(label, message string) State { return State{"good", label, message} }

// Busy is the state of what is on its way.
func Busy(label, message string) State { return State{"busy", label, message} }

// Bad is the state of what needs someone's help.
func Bad(label, message string) State { return State{"bad", label, message} }

// Idle is the state of what rests.
func Idle(label, message string) State { return State{"idle", label, message} }

// IsBad reports whether someone's help is needed.
func (s State) IsBad() bool { return s.Tone == "bad" }

// IsBusy reports whether the state will change by itself.
func (s State) IsBusy() bool { return s.Tone == "busy" }

// A Pod is a pod with its state.
type Pod struct {
	*corev1.Pod
	State    State
	Restarts int
}

// Crashing labels a pod whose container keeps ending.
const Crashing = "Crashing"

var stallLabels = map[string]string{
	"Schedule": "Unschedulable", "Pull": "Cannot pull", "Start": "Cannot start", "Crash": Crashing, "Probe": "Not ready",
}

// PodOf works out a pod's state.
func PodOf(pod *corev1.Pod, now time.Time) Pod {
	view := Pod{Pod: pod, State: podState(pod, now)}
	for _, c := range pod.Status.ContainerStatuses {
		view.Restarts += int(c.RestartCount)
	}
	return view
}

func podState(pod *corev1.Pod, now time.Time) State {
	switch {
	case pod.DeletionTimestamp != nil:
		return Idle("Stopping", "")
	case pod.Status.Phase == corev1.PodSucceeded:
		return Idle("Completed", "")
	case pod.Status.Phase == corev1.PodFailed:
		return Bad("Failed", cmp.Or(pod.Status.Message, failedContainer(pod)))
	case podutils.IsPodReady(pod):
		return Good("Ready", "")
	}

	why := podstall.Of(pod, now)
	if label, stuck := stallLabels[why.Kind]; stuck {
		return Bad(label, why.Message)
	}
	return Busy("Starting", why.Message)
}

func failedContainer(pod *corev1.Pod) string {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if exit := c.State.Terminated; exit != nil && exit.ExitCode != 0 {
			return "container " + c.Name + " ended with " + podstall.DescribeExit(exit)
		}
	}
	return ""
}

// ContainerState is the state of one container.
func ContainerState(status corev1.ContainerStatus) State {
	switch s := status.State; {
	case s.Running != nil && status.Ready:
		return Good("Running", "")
	case s.Running != nil:
		return Busy("Not ready", "")
	case s.Terminated != nil && s.Terminated.ExitCode == 0:
		return Idle("Completed", "")
	case s.Terminated != nil:
		return Bad("Failed", podstall.DescribeExit(s.Terminated))
	case s.Waiting == nil || s.Waiting.Reason == "ContainerCreating" || s.Waiting.Reason == "PodInitializing":
		return Busy("Waiting", "")
	}
	return Bad(status.State.Waiting.Reason, status.State.Waiting.Message)
}

// BuildState is the state of a build. That of a failed one holds the end of its log.
func BuildState(build *buildv1.Build) State {
	status := &build.Status
	switch status.Phase {
	case buildv1.BuildPhaseComplete:
		return Good("Complete", "")
	case buildv1.BuildPhaseCancelled:
		return Idle("Cancelled", "")
	case buildv1.BuildPhaseFailed, buildv1.BuildPhaseError:
		return Bad("Failed", strings.TrimSpace(cmp.Or(status.Message, string(status.Reason))+"\n"+status.LogSnippet))
	}

	switch {
	case status.Cancelled:
		return Busy("Cancelling", "")
	case status.Phase == buildv1.BuildPhaseRunning:
		return Busy("Running", "")
	}
	return Busy("Waiting", status.Message)
}
