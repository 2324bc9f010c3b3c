package console

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	kubeapps "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The kinds of app, as they appear in paths.
const (
	configs     = "configs"
	deployments = "deployments"
)

// An app is a deployment config or a Deployment. Its pointers lead into Object.
type app struct {
	client.Object
	workload
	// Kind is for paths, Noun for people and Resource for access reviews.
	Kind, Noun, Resource string
	State                state
	// Notice tells of something that keeps changes from rolling out.
	Notice    string
	Template  *corev1.PodTemplateSpec
	Strategy  string
	Revision  int64
	Available int32
	replicas  *int32
	selector  labels.Selector
	podLabels labels.Set
}

// A workload is what the kinds of app do differently.
type workload interface {
	revisions(v *visit) ([]revision, error)
	rollOut(v *visit) error
	rollBack(v *visit, revision int64) error
	// log follows the log that says most about the app.
	log(v *visit) (io.ReadCloser, error)
}

type revision struct {
	metav1.ObjectMeta
	// Noun is the kind of the object that holds the revision.
	Noun                string
	Number              int64
	State               state
	Template            *corev1.PodTemplateSpec
	Replicas, Available int32
	// Restorable is true if the app can be rolled back to it.
	Restorable bool
}

func (a *app) ID() string { return a.Kind + "/" + a.GetName() }

func (a *app) Replicas() int32 { return *a.replicas }

func (v *visit) apps() ([]*app, error) {
	var configList appsv1.DeploymentConfigList
	var deploymentList kubeapps.DeploymentList
	err := v.list(&configList, &deploymentList)
	var apps []*app
	for i := range configList.Items {
		apps = append(apps, config{&configList.Items[i]}.app())
	}
	for i := range deploymentList.Items {
		apps = append(apps, deployment{&deploymentList.Items[i]}.app())
	}
	slices.SortStableFunc(apps, func(a, b *app) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return apps, err
}

func (v *visit) app(kind, name string) (*app, error) {
	switch kind {
	case configs:
		dc := &appsv1.DeploymentConfig{}
		err := v.get(name, dc)
		return config{dc}.app(), err
	case deployments:
		d := &kubeapps.Deployment{}
		err := v.get(name, d)
		return deployment{d}.app(), err
	}
	return nil, v.notFound()
}

// untilCurrent repeats a change that lost a race, which is common while a rollout writes its status.
func untilCurrent(change func() error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}, change)
}

func (v *visit) changeApp(kind, name string, change func(*app) error) error {
	return untilCurrent(func() error {
		a, err := v.app(kind, name)
		if err != nil {
			return err
		}
		return v.patch(a.Object, func() error { return change(a) }, client.MergeFromWithOptimisticLock{})
	})
}

// uses reports whether the app's pods read a Secret.
func (a *app) uses(secret string) bool {
	for _, c := range slices.Concat(a.Template.Spec.InitContainers, a.Template.Spec.Containers) {
		if slices.ContainsFunc(c.EnvFrom, takes(secret)) || slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool {
			return e.ValueFrom != nil && e.ValueFrom.SecretKeyRef != nil && e.ValueFrom.SecretKeyRef.Name == secret
		}) {
			return true
		}
	}
	return slices.ContainsFunc(a.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == secret })
}

func takes(secret string) func(corev1.EnvFromSource) bool {
	return func(e corev1.EnvFromSource) bool { return e.SecretRef != nil && e.SecretRef.Name == secret }
}

// shortImage drops an image's registry and most of its digest.
func shortImage(image string) string {
	if host, rest, found := strings.Cut(image, "/"); found && strings.ContainsAny(host, ".:") {
		image = rest
	}
	if name, digest, found := strings.Cut(image, "@sha256:"); found {
		return name + "@" + digest[:min(len(digest), 7)]
	}
	return image
}

type podView struct {
	*corev1.Pod
	State    state
	Restarts int
}

// podsAmong returns the app's pods, newest first.
func (a *app) podsAmong(pods []corev1.Pod) []podView {
	var views []podView
	for i := range pods {
		if pod := &pods[i]; a.selector.Matches(labels.Set(pod.Labels)) {
			view := podView{Pod: pod, State: podState(pod)}
			for _, c := range pod.Status.ContainerStatuses {
				view.Restarts += int(c.RestartCount)
			}
			views = append(views, view)
		}
	}
	slices.SortStableFunc(views, func(a, b podView) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return views
}

func (v *visit) podsOf(a *app) ([]podView, error) {
	var pods corev1.PodList
	err := v.client.List(v.r.Context(), &pods, client.InNamespace(v.project), client.MatchingLabelsSelector{Selector: a.selector})
	return a.podsAmong(pods.Items), err
}

func podState(pod *corev1.Pod) state {
	switch {
	case pod.DeletionTimestamp != nil:
		return state{"idle", "Stopping", ""}
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		return state{"idle", string(pod.Status.Phase), pod.Status.Message}
	}
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue:
			return state{"good", "Ready", ""}
		case c.Reason == corev1.PodReasonUnschedulable:
			return state{"bad", "Unschedulable", c.Message}
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch w := c.State.Waiting; {
		case w == nil || w.Reason == "ContainerCreating" || w.Reason == "PodInitializing":
		case w.Reason == "CreateContainerConfigError" && strings.HasSuffix(w.Message, "not found"):
			return state{"busy", "Waiting", w.Message} // A new binding's Secret comes later than its app's pods.
		default:
			return state{"bad", w.Reason, w.Message}
		}
	}
	return state{"busy", "Starting", ""}
}
