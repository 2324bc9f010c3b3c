package buildpod

import (
	"encoding/json"
	"fmt"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/domain/podstall"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/kube/corepod"
)

// startTimeout is how long the kubelet may go on trying to start a container.
const startTimeout = 2 * time.Minute

// Stuck returns why one of a pod's containers will not start, once the kubelet has tried for long enough.
func Stuck(pod *corev1.Pod, now time.Time) (stall podstall.Stall, stuck bool) {
	stall = podstall.Of(pod, now)
	started := pod.Status.StartTime
	return stall, (stall.Kind == "Pull" || stall.Kind == "Start") && started != nil && now.Sub(started.Time) > startTimeout
}

// Follow moves an unfinished build to what its pod's status says. The gate reports much sooner than
// the kubelet does, so this matters only when it could not.
func Follow(build *buildv1.Build, pod *corev1.Pod, now time.Time) {
	fail := func(reason buildv1.StatusReason, format string, args ...any) {
		buildspec.SetPhase(build, buildv1.BuildPhaseFailed, reason, fmt.Sprintf(format, args...), now)
	}
	gate, steps := exitOf(pod, buildjob.GateContainer), exitOf(pod, buildjob.BuildContainer)
	stall, stuck := Stuck(pod, now)

	var report buildjob.Report
	switch {
	case gate != nil && json.Unmarshal([]byte(gate.Message), &report) == nil && report.Done:
		buildspec.ApplyReport(build, report, now)
	case pod.Status.Reason == "DeadlineExceeded":
		fail(buildv1.StatusReasonGenericBuildFailed, "The build did not end within its completionDeadlineSeconds.")
	case pod.Status.Reason == "Evicted":
		fail(buildv1.StatusReasonBuildPodEvicted, "The build's pod was evicted: %s", pod.Status.Message)
	case outOfMemory(gate) || outOfMemory(steps):
		fail(buildv1.StatusReasonOutOfMemoryKilled, "The build ran out of memory; raise its resources.limits.memory.")
	case pod.DeletionTimestamp != nil:
		Lost(build, now)
	case stuck && stall.Kind == "Pull":
		fail(buildv1.StatusReasonPullBuilderImageFailed, "The node %s", stall.Message)
	case stuck:
		fail(buildv1.StatusReasonFailedContainer, "The %s", stall.Message)
	case steps != nil && gate == nil && (steps.Reason == "StartError" || now.Sub(steps.FinishedAt.Time) > startTimeout):
		// The gate would wait for it for ever.
		fail(buildv1.StatusReasonFailedContainer, "The build's container did not start (%s).", podstall.DescribeExit(steps))
	case corepod.Ended(pod):
		fail(buildv1.StatusReasonGenericBuildFailed, "The build's pod ended without a result%s; see: oc logs %s --all-containers", describeEnd(pod, steps), pod.Name)
	case build.Status.Phase != buildv1.BuildPhaseRunning:
		buildspec.SetPhase(build, buildv1.BuildPhasePending, "", stall.Message, now)
	}
}

// Lost ends a build whose pod has been deleted.
func Lost(build *buildv1.Build, now time.Time) {
	buildspec.SetPhase(build, buildv1.BuildPhaseError, buildv1.StatusReasonBuildPodDeleted, "The build's pod was deleted before the build ended.", now)
}

func exitOf(pod *corev1.Pod, container string) *corev1.ContainerStateTerminated {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status.State.Terminated
		}
	}
	return nil
}

func outOfMemory(exit *corev1.ContainerStateTerminated) bool {
	return exit != nil && exit.Reason == "OOMKilled"
}

func describeEnd(pod *corev1.Pod, steps *corev1.ContainerStateTerminated) string {
	switch {
	case pod.Status.Message != "":
		return " (" + pod.Status.Message + ")"
	case steps != nil:
		return " (" + podstall.DescribeExit(steps) + ")"
	}
	return ""
}
