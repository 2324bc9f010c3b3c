package rollout_test

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

// brokenImage is an image that cannot be pulled.
const brokenImage = "broken"

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a model of a cluster with one config. Each of its actors moves only when told to.
type world struct {
	t           failer
	now         time.Time
	serial      int
	dc          *appsv1.DeploymentConfig
	controllers []corev1.ReplicationController
	pods        []corev1.Pod
	images      map[imagestream.Tag]string
	refusals    map[string]string
	// hookRuns counts the pods that have started, by name.
	hookRuns map[string]int
	// failing names the hook pods that exit with an error.
	failing map[string]bool
}

func newWorld(t failer, replicas int32, strategy appsv1.DeploymentStrategy) *world {
	w := &world{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), hookRuns: map[string]int{}, failing: map[string]bool{}}
	w.dc = &appsv1.DeploymentConfig{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "shop"},
		Spec: appsv1.DeploymentConfigSpec{Replicas: replicas, Strategy: strategy, Template: &corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "first"}}},
		}},
	}
	w.born(w.dc)
	w.change(func(*appsv1.DeploymentConfigSpec) {})
	return w
}

func (w *world) touch(obj metav1.Object) {
	w.serial++
	obj.SetResourceVersion(strconv.Itoa(w.serial))
}

func (w *world) born(obj metav1.Object) {
	w.touch(obj)
	obj.SetUID(types.UID(obj.GetResourceVersion()))
	obj.SetGeneration(1)
	obj.SetCreationTimestamp(metav1.NewTime(w.now))
}

func (w *world) change(change func(*appsv1.DeploymentConfigSpec)) {
	change(&w.dc.Spec)
	configs.SetDefaults(w.dc)
	w.dc.Generation++
	w.touch(w.dc)
}

func (w *world) setImage(image string) {
	w.change(func(s *appsv1.DeploymentConfigSpec) { s.Template.Spec.Containers[0].Image = image })
}

// recreate is `replace --force --cascade=orphan`.
func (w *world) recreate() {
	for i := range w.controllers {
		w.controllers[i].OwnerReferences = nil
		w.touch(&w.controllers[i])
	}
	w.born(w.dc)
	w.dc.Status = appsv1.DeploymentConfigStatus{}
}

func (w *world) cancel() {
	if rc := w.latest(); rc != nil && !appsutil.IsTerminatedDeployment(rc) {
		appsutil.SetCancelledByUserReason(rc)
		w.touch(rc)
	}
}

// retry does what `oc rollout retry` does.
func (w *world) retry() {
	rc := w.latest()
	if rc == nil || !appsutil.IsFailedDeployment(rc) {
		return
	}
	w.pods = slices.DeleteFunc(w.pods, func(p corev1.Pod) bool { return p.Labels[appsv1.DeployerPodForDeploymentLabel] == rc.Name })
	for _, hook := range []string{"pre", "mid", "post"} {
		delete(w.hookRuns, rc.Name+"-hook-"+hook)
	}
	rc.Annotations[appsv1.DeploymentStatusAnnotation] = string(appsv1.DeploymentStatusNew)
	appsutil.DeleteStatusReasons(rc)
	w.touch(rc)
}

func (w *world) latest() *corev1.ReplicationController {
	return w.controller(appsutil.LatestDeploymentNameForConfig(w.dc))
}

func (w *world) controller(name string) *corev1.ReplicationController {
	if i := slices.IndexFunc(w.controllers, func(rc corev1.ReplicationController) bool { return rc.Name == name }); i >= 0 {
		return &w.controllers[i]
	}
	return nil
}

func (w *world) pod(name string) *corev1.Pod {
	if i := slices.IndexFunc(w.pods, func(p corev1.Pod) bool { return p.Name == name }); i >= 0 {
		return &w.pods[i]
	}
	return nil
}

func (w *world) observe() rollout.Observed {
	return rollout.Observed{
		Now: w.now, Config: w.dc.DeepCopy(), Images: w.images, Refusals: w.refusals,
		Controllers: (&corev1.ReplicationControllerList{Items: w.controllers}).DeepCopy().Items,
		Pods:        (&corev1.PodList{Items: w.pods}).DeepCopy().Items,
	}
}

// take plays the API server, which refuses a write to an object that has changed.
func (w *world) take(step *rollout.Step) {
	switch obj := step.Object.(type) {
	case *appsv1.DeploymentConfig:
		if obj.ResourceVersion == w.dc.ResourceVersion {
			w.dc = obj
			w.touch(obj)
		}
	case *corev1.ReplicationController:
		switch rc := w.controller(obj.Name); {
		case step.Verb == rollout.Create && rc == nil:
			w.born(obj)
			w.controllers = append(w.controllers, *obj)
		case rc == nil || rc.ResourceVersion != obj.ResourceVersion:
		case step.Verb == rollout.Delete:
			w.serial++
			w.pods = slices.DeleteFunc(w.pods, func(p corev1.Pod) bool { return p.OwnerReferences[0].UID == obj.UID })
			w.controllers = slices.DeleteFunc(w.controllers, func(rc corev1.ReplicationController) bool { return rc.Name == obj.Name })
		default:
			if *obj.Spec.Replicas != *rc.Spec.Replicas {
				obj.Generation++
			}
			w.touch(obj)
			*rc = *obj
		}
	case *corev1.Pod:
		switch pod := w.pod(obj.Name); {
		case step.Verb == rollout.Create && pod == nil:
			w.born(obj)
			w.pods = append(w.pods, *obj)
		case pod == nil || pod.ResourceVersion != obj.ResourceVersion:
		case step.Verb == rollout.Delete:
			w.terminate(pod)
		default:
			w.touch(obj)
			*pod = *obj
		}
	}
}

func (w *world) terminate(pod *corev1.Pod) {
	pod.DeletionTimestamp = &metav1.Time{Time: w.now.Add(time.Hour)}
	w.touch(pod)
}

// podsOf returns a controller's live pods, the ready ones first.
func (w *world) podsOf(rc *corev1.ReplicationController) (pods []*corev1.Pod, ready int32) {
	for i := range w.pods {
		switch pod := &w.pods[i]; {
		case pod.Labels["deployment"] != rc.Name || pod.DeletionTimestamp != nil:
		case pod.Status.Phase == corev1.PodRunning:
			pods, ready = slices.Insert(pods, 0, pod), ready+1
		default:
			pods = append(pods, pod)
		}
	}
	return pods, ready
}

// replicate plays Kubernetes' controller, which reports the pods that it found, not those it leaves.
func (w *world) replicate(rc *corev1.ReplicationController) {
	pods, ready := w.podsOf(rc)
	count := int32(len(pods))
	if s := &rc.Status; s.Replicas != count || s.AvailableReplicas != ready || s.ObservedGeneration != rc.Generation {
		s.Replicas, s.ReadyReplicas, s.AvailableReplicas, s.ObservedGeneration = count, ready, ready, rc.Generation
		w.touch(rc)
	}
	for _, pod := range pods[min(count, *rc.Spec.Replicas):] {
		w.terminate(pod)
	}
	for range *rc.Spec.Replicas - count {
		pod := corev1.Pod{ObjectMeta: *rc.Spec.Template.ObjectMeta.DeepCopy(), Spec: rc.Spec.Template.Spec}
		w.born(&pod)
		pod.Name = fmt.Sprintf("%s-%s", rc.Name, pod.UID)
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(rc, corev1.SchemeGroupVersion.WithKind("ReplicationController"))}
		w.pods = append(w.pods, pod)
	}
}

// tend plays the kubelet, and takes a pod one phase further.
func (w *world) tend(name string) {
	pod := w.pod(name)
	helper := pod.Labels[appsv1.DeployerPodForDeploymentLabel] != ""
	switch container := pod.Spec.Containers[0]; {
	case pod.DeletionTimestamp != nil:
		w.pods = slices.DeleteFunc(w.pods, func(p corev1.Pod) bool { return p.Name == name })
		w.serial++
		return
	case len(pod.Spec.SchedulingGates) > 0:
		return
	case pod.Status.Phase == "" && container.Image == brokenImage:
		pod.Status.Phase = corev1.PodPending
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, State: corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "no such image"},
		}}}
	case pod.Status.Phase == "":
		pod.Status.Phase = corev1.PodRunning
		if helper {
			w.hookRuns[name]++
		}
	case pod.Status.Phase == corev1.PodRunning && helper && w.failing[name]:
		pod.Status.Phase = corev1.PodFailed
	case pod.Status.Phase == corev1.PodRunning && helper:
		pod.Status.Phase = corev1.PodSucceeded
	default:
		return
	}
	w.touch(pod)
}

// settle lets everyone act, while no time passes, until nobody has anything to write.
func (w *world) settle() {
	w.t.Helper()
	for range 2000 {
		before := w.serial
		if step := rollout.Next(w.observe()); step != nil {
			w.take(step)
		}
		for i := range w.controllers {
			w.replicate(&w.controllers[i])
		}
		for _, pod := range slices.Clone(w.pods) {
			w.tend(pod.Name)
		}
		if w.serial == before {
			return
		}
	}
	w.t.Fatalf("the writes never end; the next is %+v", rollout.Next(w.observe()))
}

func (w *world) pass(d time.Duration) {
	w.t.Helper()
	w.now = w.now.Add(d)
	w.settle()
}

// summary reads like "1:Complete:4 2:Failed:0".
func (w *world) summary() string {
	var text string
	for _, r := range rollout.History(w.dc, w.controllers) {
		text += fmt.Sprintf(" %d:%s:%d", r.Number, r.Phase(), *r.Spec.Replicas)
	}
	return text[min(1, len(text)):]
}

func (w *world) progressing() appsv1.DeploymentCondition {
	if c := appsutil.GetDeploymentCondition(w.dc.Status, appsv1.DeploymentProgressing); c != nil {
		return *c
	}
	return appsv1.DeploymentCondition{}
}
