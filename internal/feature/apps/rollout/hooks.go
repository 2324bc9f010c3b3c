package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/domain/podstall"
	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/kube/corepod"
)

// gate keeps a hook's pod from running until the record names it. So a pod that is missing from
// both the cluster and the record has never run, and no restart makes a hook run twice.
var gate = corev1.PodSchedulingGate{Name: "slipway.io/rollout"}

func (r *run) hook() *Step {
	hook, what := configs.Hooks(r.strategy)[string(r.record.Stage)], string(r.record.Stage)+" hook"
	if hook.ExecNewPod == nil {
		return r.tagImages(hook, what)
	}
	if step := r.runPod(r.hookPod(hook), what, hook.FailurePolicy); step != nil {
		return step
	}
	// A hook may take hours, during which whichever revision is serving can still be scaled.
	switch desired := r.Config.Spec.Replicas; {
	case r.record.Stage == stagePre && r.active != nil && r.active.replicas() > 0:
		return r.settle()
	case r.record.Stage == stagePost && r.latest.replicas() != desired:
		return r.latest.scale(desired)
	}
	return nil
}

// runPod sees the stage's pod through from its creation to its end.
func (r *run) runPod(want *corev1.Pod, what string, policy appsv1.LifecycleHookFailurePolicy) *Step {
	var pod *corev1.Pod
	for _, p := range r.helpers(r.latest) {
		if p.Name == want.Name && r.latest.Owns(p) {
			pod = p
		}
	}
	switch {
	case r.record.Pod == "":
		return r.launch(want, pod, what)
	case pod == nil || pod.UID != r.record.Pod:
		return r.hookFailed(what, policy, fmt.Sprintf("pod %s was deleted", want.Name))
	case pod.Status.Phase == corev1.PodSucceeded && pod.DeletionTimestamp == nil:
		return r.finishStage(fmt.Sprintf("The %s succeeded", what))
	case corepod.Ended(pod):
		return r.hookFailed(what, policy, describeFailure(pod))
	case slices.Contains(pod.Spec.SchedulingGates, gate):
		return update(pod, func(pod *corev1.Pod) {
			pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool { return g == gate })
		})
	}
	return r.wait(podstall.Of(pod, r.Now), pod.Status.Phase == corev1.PodRunning)
}

// launch creates the stage's pod and records it.
func (r *run) launch(want, pod *corev1.Pod, what string) *Step {
	switch {
	case pod == nil && r.Refusals[want.Name] == "":
		return &Step{Verb: Create, Object: want, Key: want.Name}
	case pod == nil:
		return r.wait(podstall.New("Create", "the %s's pod cannot be created: %s", what, r.Refusals[want.Name]), false)
	case pod.DeletionTimestamp != nil:
		return r.wait(podstall.Stall{}, false)
	case !slices.Contains(pod.Spec.SchedulingGates, gate):
		return remove(pod) // It failed, and the policy is to retry.
	}
	return r.latest.edit(func(d *draft) {
		d.Pod = pod.UID
		d.progress(r.Now)
		if r.record.Stage == stageCustom {
			d.Annotations[appsv1.DeploymentPodAnnotation] = pod.Name
		}
		for i := range d.Story {
			if d.Story[i].Pod == pod.Name {
				d.Story[i].Pod = ""
			}
		}
		d.tell(r.Now, "Running the %s in pod %s", what, pod.Name).Pod = pod.Name
	})
}

// retryPause, in seconds, spaces the pods of a hook that is retried and keeps losing them.
const retryPause = 5

func (r *run) hookFailed(what string, policy appsv1.LifecycleHookFailurePolicy, why string) *Step {
	switch policy {
	case appsv1.LifecycleHookFailurePolicyIgnore:
		return r.finishStage(fmt.Sprintf("The %s failed, which is ignored: %s", what, why))
	case appsv1.LifecycleHookFailurePolicyRetry:
		hasPod := r.record.Pod != ""
		step := r.wait(podstall.New("Hook", "the %s failed: %s", what, why), hasPod)
		if step != nil || !hasPod || r.Now.Sub(r.record.Progressed) < seconds(retryPause) {
			return step
		}
		return r.latest.edit(func(d *draft) {
			d.Pod = ""
			d.progress(r.Now)
			d.tell(r.Now, "Trying the %s again", what)
		})
	default:
		return r.fail(r.latest, fmt.Sprintf("the %s failed: %s", what, why))
	}
}

func describeFailure(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return fmt.Sprintf("pod %s was deleted", pod.Name)
	}
	for _, c := range pod.Status.ContainerStatuses {
		if exit := c.State.Terminated; exit != nil && pod.Status.Message == "" {
			return podstall.New("", "%s", podstall.DescribeExit(exit)).Message
		}
	}
	return podstall.New("", "%s", cmp.Or(pod.Status.Message, pod.Status.Reason, "its pod failed")).Message
}

// tagImages points image stream tags at the revision's images. Doing so twice does no harm.
func (r *run) tagImages(hook *appsv1.LifecycleHook, what string) *Step {
	if refusal := r.Refusals[what]; refusal != "" {
		return r.hookFailed(what, hook.FailurePolicy, refusal)
	}
	var tags []*imagev1.ImageStreamTag
	var names []string
	for _, t := range hook.TagImages {
		to := imagestream.TagOf(r.Config.Namespace, t.To)
		from := &corev1.ObjectReference{Kind: "DockerImage", Name: strings.TrimSpace(imageOf(r.snapshot, t.ContainerName))}
		_, name := to.Split()
		tags = append(tags, &imagev1.ImageStreamTag{
			ObjectMeta: metav1.ObjectMeta{Namespace: to.Namespace, Name: to.Name},
			Tag:        &imagev1.TagReference{Name: name, From: from},
		})
		names = append(names, to.String())
	}
	step := r.finishStage(fmt.Sprintf("The %s tagged %s", what, strings.Join(names, ", ")))
	step.Tags, step.Key = tags, what
	return step
}

// helpers returns the pods of a revision's hooks and custom deployer, and those that the deployer
// has labelled as its own. Those of a replaced config's revision of the same name are not among them.
func (s *state) helpers(r *Revision) []*corev1.Pod {
	var pods []*corev1.Pod
	for i := range s.Pods {
		pod := &s.Pods[i]
		if pod.Labels[appsv1.DeployerPodForDeploymentLabel] == r.Name && (len(pod.OwnerReferences) == 0 || r.Owns(pod)) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// lingeringHelper returns a hook's pod that has been deleted but may still be running, or nil. One
// whose grace period is over is given up on, lest a lost node block every rollout.
func (s *state) lingeringHelper() *corev1.Pod {
	for i := range s.Pods {
		pod := &s.Pods[i]
		if pod.Labels[appsv1.DeployerPodForDeploymentLabel] != "" && !corepod.Ended(pod) && pod.DeletionTimestamp != nil && s.Now.Sub(pod.DeletionTimestamp.Time) < podstall.Patience {
			return pod
		}
	}
	return nil
}
