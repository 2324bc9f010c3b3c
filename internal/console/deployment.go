package console

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"time"

	kubeapps "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// deployment is the workload of a Deployment.
type deployment struct{ *kubeapps.Deployment }

func revisionOf(obj metav1.Object) int64 {
	n, _ := strconv.ParseInt(obj.GetAnnotations()["deployment.kubernetes.io/revision"], 10, 64)
	return n
}

func (d deployment) app() *app {
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	d.Spec.Replicas = cmp.Or(d.Spec.Replicas, new(int32(1)))
	a := &app{
		Object: d.Deployment, workload: d, Kind: deployments, Noun: "Deployment", Resource: "deployments.apps",
		State: d.state(), Template: &d.Spec.Template, Strategy: string(d.Spec.Strategy.Type), Revision: revisionOf(d),
		Available: d.Status.AvailableReplicas, replicas: d.Spec.Replicas, selector: selector, podLabels: d.Spec.Template.Labels,
	}
	if d.Spec.Paused {
		a.Notice = pausedNotice + "deployment/" + d.Name
	}
	return a
}

func (d deployment) state() state {
	for _, c := range d.Status.Conditions {
		if c.Type == kubeapps.DeploymentProgressing && c.Status == corev1.ConditionFalse ||
			c.Type == kubeapps.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return state{"bad", "Rollout failed", c.Message}
		}
	}
	if !d.Spec.Paused && (d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < d.Status.Replicas) {
		return state{"busy", "Rolling out", ""}
	}
	return settledState(*d.Spec.Replicas, d.Status.AvailableReplicas)
}

func (d deployment) revisions(v *visit) ([]revision, error) {
	var sets kubeapps.ReplicaSetList
	err := v.list(&sets)
	var revisions []revision
	for i := range sets.Items {
		set := &sets.Items[i]
		if !metav1.IsControlledBy(set, d) {
			continue
		}
		r := revision{
			ObjectMeta: set.ObjectMeta, Noun: "replica set", Number: revisionOf(set), State: state{"good", "Active", ""},
			Template: &set.Spec.Template, Replicas: *set.Spec.Replicas, Available: set.Status.AvailableReplicas,
			Restorable: revisionOf(set) < revisionOf(d),
		}
		if s := d.state(); !r.Restorable && (s.Tone == "busy" || s.Tone == "bad") {
			r.State = state{s.Tone, s.Label, ""}
		} else if r.Restorable && r.Replicas == 0 {
			r.State = state{"idle", "Replaced", ""}
		}
		revisions = append(revisions, r)
	}
	return revisions, err
}

func (d deployment) changeTemplate(v *visit, change func(*corev1.PodTemplateSpec)) error {
	if d.Spec.Paused {
		return apierrors.NewBadRequest(pausedNotice + "deployment/" + d.Name)
	}
	return v.changeApp(deployments, d.Name, func(a *app) error {
		change(a.Template)
		return nil
	})
}

func (d deployment) rollOut(v *visit) error {
	return d.changeTemplate(v, func(t *corev1.PodTemplateSpec) {
		metav1.SetMetaDataAnnotation(&t.ObjectMeta, "kubectl.kubernetes.io/restartedAt", time.Now().Format(time.RFC3339Nano))
	})
}

func (d deployment) rollBack(v *visit, number int64) error {
	revisions, err := d.revisions(v)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(revisions, func(r revision) bool { return r.Number == number })
	if i < 0 {
		return apierrors.NewBadRequest("that revision no longer exists")
	}
	return d.changeTemplate(v, func(t *corev1.PodTemplateSpec) {
		*t = *revisions[i].Template
		delete(t.Labels, kubeapps.DefaultDeploymentUniqueLabelKey)
	})
}

// log is that of the newest pod.
func (d deployment) log(v *visit) (io.ReadCloser, error) {
	pods, err := v.podsOf(d.app())
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			return v.podLog(pod.Pod, "")
		}
	}
	return nil, apierrors.NewBadRequest("No pod is running.")
}
