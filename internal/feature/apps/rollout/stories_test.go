package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

type (
	spec           = appsv1.DeploymentConfigSpec
	rollingParams  = appsv1.RollingDeploymentStrategyParams
	recreateParams = appsv1.RecreateDeploymentStrategyParams
)

func rolling(p rollingParams) appsv1.DeploymentStrategy {
	return appsv1.DeploymentStrategy{Type: appsv1.DeploymentStrategyTypeRolling, RollingParams: &p}
}

func recreate(p recreateParams) appsv1.DeploymentStrategy {
	return appsv1.DeploymentStrategy{Type: appsv1.DeploymentStrategyTypeRecreate, RecreateParams: &p}
}

func execHook(policy appsv1.LifecycleHookFailurePolicy) *appsv1.LifecycleHook {
	return &appsv1.LifecycleHook{FailurePolicy: policy, ExecNewPod: &appsv1.ExecNewPodHook{Command: []string{"migrate"}}}
}

// established returns a world whose first revision runs four pods.
func established(t *testing.T, strategy appsv1.DeploymentStrategy) *world {
	w := newWorld(t, 4, strategy)
	w.calm()
	w.expect("1:Complete:4", "successfully rolled out")
	return w
}

// expect lets the world settle, and checks its revisions and what the status says.
func (w *world) expect(summary, message string) {
	w.t.Helper()
	w.settle()
	if got := w.progressing().Message; w.summary() != summary || !strings.Contains(got, message) {
		w.t.Fatalf("got %s (%s), want %s (%s)", w.summary(), got, summary, message)
	}
}

func TestATimeoutReturnsToTheLastGoodRevision(t *testing.T) {
	for stuck, strategy := range map[string]appsv1.DeploymentStrategy{
		"1:Complete:3 2:Running:2": rolling(rollingParams{}),
		"1:Complete:0 2:Running:4": recreate(recreateParams{}),
	} {
		w := established(t, strategy)
		w.setImage(brokenImage)
		w.expect(stuck, `is stalled: cannot pull image "broken": no such image`)
		w.pass(599 * time.Second)
		w.expect(stuck, "is stalled")
		w.pass(time.Second)
		w.expect("1:Complete:4 2:Failed:0", "no progress for 600s: cannot pull image")
		w.retry()
		w.expect(stuck, "is stalled")
	}
}

func TestANewerRevisionSupersedesAStuckOne(t *testing.T) {
	w := established(t, rolling(rollingParams{}))
	w.setImage(brokenImage)
	w.settle()
	w.setImage("mended")
	w.expect("1:Complete:0 2:Failed:0 3:Complete:4", `"web-3" successfully`)
}

func TestScalingUpDuringAStallGoesToTheRevisionThatServes(t *testing.T) {
	w := established(t, rolling(rollingParams{}))
	w.setImage(brokenImage)
	w.settle()
	w.change(func(s *spec) { s.Replicas = 12 })
	w.expect("1:Complete:9 2:Running:6", "is stalled")
	w.cancel()
	w.expect("1:Complete:12 2:Failed:0", "was cancelled")
}

func TestARolloutOutlivesALongOutageOfTheController(t *testing.T) {
	for steps := range 8 {
		w := established(t, recreate(recreateParams{Pre: execHook("Abort")}))
		w.setImage("second")
		for range steps {
			if step := rollout.Next(w.observe()); step != nil {
				w.take(step)
			}
		}
		for _, pod := range slices.Clone(w.pods) {
			w.tend(pod.Name)
		}
		w.now = w.now.Add(time.Hour)
		w.expect("1:Complete:0 2:Complete:4", "successfully")
	}
}

func TestAnUpdatePeriodSlowsTheRollout(t *testing.T) {
	w := established(t, rolling(rollingParams{UpdatePeriodSeconds: ptr.To[int64](700)}))
	w.setImage("second")
	w.expect("1:Complete:3 2:Running:2", "is progressing")
	w.pass(699 * time.Second)
	w.expect("1:Complete:3 2:Running:2", "is progressing")
	w.pass(time.Second)
	w.expect("1:Complete:1 2:Running:4", "is progressing")
}

func TestFailurePolicies(t *testing.T) {
	for policy, want := range map[appsv1.LifecycleHookFailurePolicy][2]string{
		"abort":   {"1:Complete:4 2:Failed:0", "the mid hook failed"},
		"unknown": {"1:Complete:4 2:Failed:0", "the mid hook failed"},
		"IGNORE":  {"1:Complete:0 2:Complete:4", "successfully"},
		"retry":   {"1:Complete:0 2:Running:0", "is stalled: the mid hook failed"},
	} {
		t.Run(string(policy), func(t *testing.T) {
			w := established(t, recreate(recreateParams{Mid: execHook(policy)}))
			w.failing["web-2-hook-mid"] = true
			w.setImage("second")
			w.expect(want[0], want[1])
			if policy == "retry" {
				clear(w.failing)
				w.pass(time.Minute)
				w.expect("1:Complete:0 2:Complete:4", "successfully")
			}
		})
	}
}

func TestARefusedHookPodIsReportedAndTimesOut(t *testing.T) {
	w := established(t, rolling(rollingParams{Pre: execHook("Ignore")}))
	w.refusals = map[string]string{"web-2-hook-pre": "exceeded quota"}
	w.setImage("second")
	w.expect("1:Complete:4 2:Running:0", "the pre hook's pod cannot be created: exceeded quota")
	w.pass(10 * time.Minute)
	w.expect("1:Complete:4 2:Failed:0", "exceeded quota")
}

func TestStatusSaysWhyPodsAreNotReady(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	for want, status := range map[string]corev1.PodStatus{
		"crash loop (exit code 137, OOMKilled)": {ContainerStatuses: []corev1.ContainerStatus{{Name: "web", State: running,
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}}}}},
		"does not pass its readiness probe": {ContainerStatuses: []corev1.ContainerStatus{{Name: "web", State: running}}},
		`cannot start: secret "db" not found`: {ContainerStatuses: []corev1.ContainerStatus{{Name: "web", State: corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: `secret "db" not found`}}}}},
		"cannot be scheduled: no memory": {Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: "Unschedulable", Message: "no memory"}}},
	} {
		w := newWorld(t, 1, rolling(rollingParams{}))
		w.change(func(s *spec) { s.Template.Spec.Containers[0].ReadinessProbe = &corev1.Probe{} })
		w.setImage(brokenImage)
		w.settle()
		status.Phase = corev1.PodPending
		w.pods[0].Status = status
		w.expect("1:Running:1", want)
	}
}

func TestATestConfigRunsOnlyDuringItsRollout(t *testing.T) {
	w := newWorld(t, 2, rolling(rollingParams{Post: execHook("Abort")}))
	w.change(func(s *spec) { s.Test = true })
	w.expect("1:Complete:0", "successfully")
	story := rollout.History(w.dc, w.controllers)[0].Record().Story
	if !slices.ContainsFunc(story, func(l rollout.Line) bool { return l.Text == "2 of 2 new pods are available" }) {
		t.Errorf("the pods never ran: %v", story)
	}
}

func TestHistoryIsPruned(t *testing.T) {
	w := established(t, rolling(rollingParams{}))
	w.change(func(s *spec) { s.RevisionHistoryLimit = ptr.To[int32](1) })
	for _, image := range []string{"second", "third", brokenImage} {
		w.setImage(image)
		w.settle()
	}
	w.cancel()
	w.expect("2:Complete:0 3:Complete:4 4:Failed:0", "cancelled")
}

func TestAPausedConfigScalesButDoesNotRollOut(t *testing.T) {
	w := established(t, rolling(rollingParams{}))
	w.change(func(s *spec) { s.Paused, s.Replicas = true, 2 })
	w.setImage("second")
	w.expect("1:Complete:2", "paused")
	w.change(func(s *spec) { s.Paused = false })
	w.expect("1:Complete:0 2:Complete:2", "successfully")
}

func TestAConfigWithoutTriggersAdoptsToo(t *testing.T) {
	w := established(t, rolling(rollingParams{}))
	w.change(func(s *spec) { s.Triggers = appsv1.DeploymentTriggerPolicies{} })
	w.recreate()
	w.expect("1:Complete:4", "successfully")
}

func TestAReplacedConfigWaitsForItsNameAndLeavesTheOldRevisionAlone(t *testing.T) {
	w := established(t, rolling(rollingParams{}))
	w.born(w.dc)
	w.dc.Status = appsv1.DeploymentConfigStatus{}
	w.expect("", `waiting for the earlier replication controller "web-1"`)
	if metav1.IsControlledBy(&w.controllers[0], w.dc) {
		t.Error("the old revision was taken over")
	}
	w.controllers, w.pods = nil, nil
	w.expect("1:Complete:4", "successfully")
}

func TestADamagedRevisionIsReplaced(t *testing.T) {
	w := established(t, rolling(rollingParams{}))
	w.latest().Annotations[appsv1.DeploymentEncodedConfigAnnotation] = `{"apiVersion":"apps.openshift.io/v1","kind":"DeploymentConfig"}`
	w.expect("1:Complete:0 2:Complete:4", "successfully")
}

func TestARolloutThatSomebodyElseCarriesOutIsLeftAlone(t *testing.T) {
	w := newWorld(t, 1, rolling(rollingParams{}))
	w.dc.Annotations = map[string]string{appsutil.DeploymentIgnorePodAnnotation: "true"}
	w.expect("1:New:0", "created new replication controller")
}

func TestImageTriggers(t *testing.T) {
	tag := imagestream.Tag{Namespace: "shop", Name: "web:latest"}
	triggered := func(automatic bool) *world {
		w := newWorld(t, 1, rolling(rollingParams{}))
		w.change(func(s *spec) {
			s.Triggers = append(s.Triggers, appsv1.DeploymentTriggerPolicy{Type: appsv1.DeploymentTriggerOnImageChange,
				ImageChangeParams: &configs.ImageTrigger{Automatic: automatic, ContainerNames: []string{"web"}, From: corev1.ObjectReference{Name: "web"}}})
		})
		return w
	}

	w := triggered(true)
	w.expect("", "waits for an image in image stream tag shop/web:latest")
	w.images = map[imagestream.Tag]string{tag: "web@1"}
	w.expect("1:Complete:1", "successfully")
	w.images[tag] = "web@2"
	w.expect("1:Complete:0 2:Complete:1", "successfully")
	if got := w.latest().Spec.Template.Spec.Containers[0].Image; got != "web@2" || w.dc.Status.Details.Message != "image change" {
		t.Errorf("revision 2 runs %s because of %q", got, w.dc.Status.Details.Message)
	}

	// Recreated from its manifest, it goes on with the adopted image even though the tag is gone.
	clear(w.images)
	w.recreate()
	w.setImage("placeholder")
	configs.ImageTriggers(w.dc)[0].LastTriggeredImage = ""
	w.expect("1:Complete:0 2:Complete:1", "successfully")

	w = triggered(false)
	w.images = map[imagestream.Tag]string{tag: "web@1"}
	w.expect("", "is not automatic")
}

func TestAPlainRollingUpdateAsksForPodsInItsFirstWrite(t *testing.T) {
	for want, params := range map[string]appsv1.RollingDeploymentStrategyParams{
		"Running, with 1": {},
		"New, with 0":     {Pre: execHook(appsv1.LifecycleHookFailurePolicyAbort)},
	} {
		w := newWorld(t, 4, rolling(params))
		w.settle()
		w.setImage("second")
		for w.controller("web-2") == nil {
			w.take(rollout.Next(w.observe()))
		}
		if got := fmt.Sprint(appsutil.DeploymentStatusFor(w.latest()), ", with ", *w.latest().Spec.Replicas); got != want {
			t.Errorf("the new revision is %s, want %s", got, want)
		}
	}
}

func TestANewPodIsAskedForOnceAnOldOneIsStopping(t *testing.T) {
	w := established(t, rolling(rollingParams{}))
	w.setImage("second")
	decide := func(want string) {
		t.Helper()
		for step := rollout.Next(w.observe()); step != nil; step = rollout.Next(w.observe()) {
			w.take(step)
		}
		if got := w.summary(); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}

	decide("1:Complete:3 2:Running:1") // A fifth pod would be one more than the surge allows.
	w.replicate(w.controller("web-1")) // It stops a pod, and still reports four.
	decide("1:Complete:3 2:Running:2")
}
