package buildpod

import (
	"testing"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/feature/builds/builderimage"
)

func TestAPodThatCannotReportStillEndsItsBuild(t *testing.T) {
	start := metav1.Unix(1000, 0)
	exited := func(reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason, Message: message, FinishedAt: start}}
	}
	running, unpulled := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}

	for name, c := range map[string]struct {
		phase       corev1.PodPhase
		reason      string
		gate, steps corev1.ContainerState
		after       time.Duration
		want        string
	}{
		"running":           {corev1.PodRunning, "", running, running, time.Hour, "Running "},
		"report left":       {corev1.PodFailed, "", exited("", `{"Done": true, "Failure": {"Reason": "DockerBuildFailed"}}`), exited("", ""), 0, "Failed DockerBuildFailed"},
		"a step's forgery":  {corev1.PodSucceeded, "", exited("", ""), exited("", `{"Done": true}`), 0, "Failed GenericBuildFailed"},
		"out of memory":     {corev1.PodRunning, "", running, exited("OOMKilled", ""), 0, "Failed OutOfMemoryKilled"},
		"evicted":           {corev1.PodFailed, "Evicted", exited("", ""), exited("", ""), 0, "Failed BuildPodEvicted"},
		"pull being tried":  {corev1.PodPending, "", running, unpulled, time.Minute, "Running "},
		"pull given up":     {corev1.PodPending, "", running, unpulled, time.Hour, "Failed PullBuilderImageFailed"},
		"gate about to end": {corev1.PodRunning, "", running, exited("Error", ""), time.Second, "Running "},
		"gate left waiting": {corev1.PodRunning, "", running, exited("Error", ""), time.Hour, "Failed FailedContainer"},
	} {
		build := &buildv1.Build{Status: buildv1.BuildStatus{Phase: buildv1.BuildPhaseRunning}}
		pod := New(build, builderimage.Names{}, nil)
		pod.Status = corev1.PodStatus{Phase: c.phase, Reason: c.reason, StartTime: &start, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "gate", State: c.gate}, {Name: "build", State: c.steps},
		}}

		Follow(build, pod, start.Add(c.after))
		if got := string(build.Status.Phase) + " " + string(build.Status.Reason); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
