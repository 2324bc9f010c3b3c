package topology

import (
	"cmp"
	"slices"
	"strconv"

	ocapps "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsserialization"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	deploymentutil "k8s.io/kubectl/pkg/util/deployment"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func revisionOf(obj metav1.Object) int64 {
	n, _ := strconv.ParseInt(obj.GetAnnotations()[deploymentutil.RevisionAnnotation], 10, 64)
	return n
}

// addRevisions takes in the workloads that the app controls.
func (a *App) addRevisions(controlled []client.Object) {
	var latest *corev1.ReplicationController
	for _, obj := range controlled {
		switch o := obj.(type) {
		case *corev1.ReplicationController:
			a.Revisions = append(a.Revisions, a.controllerRevision(o))
			if appsutil.DeploymentVersionFor(o) == a.Revision {
				latest = o
			}
		case *appsv1.ReplicaSet:
			if !lacksImage(&o.Spec.Template) {
				a.noteFailure(o)
				a.Revisions = append(a.Revisions, a.setRevision(o))
			}
		case *batchv1.Job:
			a.Revisions = append(a.Revisions, Revision{ObjectMeta: o.ObjectMeta, State: jobState(o), Template: &o.Spec.Template})
		}
	}
	slices.SortFunc(a.Revisions, func(x, y Revision) int {
		return cmp.Or(cmp.Compare(y.Number, x.Number), y.CreationTimestamp.Compare(x.CreationTimestamp.Time), cmp.Compare(y.Name, x.Name))
	})

	if dc, isConfig := a.Object.(*ocapps.DeploymentConfig); isConfig && waitsForRollout(dc, latest) {
		a.Notices = append(a.Notices, untried)
	}
	if a.Kind == CronJobs && len(a.Revisions) > 0 {
		switch last := a.Revisions[0].State; {
		case last.IsBad():
			a.State = Bad("Last run failed", last.Message)
		case last.IsBusy():
			a.State = last
		}
	}
}

// waitsForRollout reports whether only a person can bring a config's pod template to its pods.
func waitsForRollout(dc *ocapps.DeploymentConfig, latest *corev1.ReplicationController) bool {
	if appsutil.HasChangeTrigger(dc) || dc.Spec.Paused || dc.Spec.Template == nil || lacksImage(dc.Spec.Template) {
		return false
	}
	if latest == nil {
		return dc.Status.LatestVersion == 0
	}
	rolledOut, err := appsserialization.DecodeDeploymentConfig(latest)
	return err == nil && !equality.Semantic.DeepEqual(dc.Spec.Template, rolledOut.Spec.Template)
}

func (a *App) controllerRevision(rc *corev1.ReplicationController) Revision {
	r := Revision{
		ObjectMeta: rc.ObjectMeta, Number: appsutil.DeploymentVersionFor(rc), State: Busy("Rolling out", appsutil.DeploymentStatusReasonFor(rc)),
		Template: rc.Spec.Template, Replicas: *cmp.Or(rc.Spec.Replicas, new(int32)), Available: rc.Status.AvailableReplicas,
	}
	complete := appsutil.IsCompleteDeployment(rc)
	r.Restorable = complete && r.Number < a.Revision

	switch {
	case complete && (r.Replicas > 0 || r.Number == a.Revision):
		r.State = Good("Active", "")
	case complete:
		r.State = Idle("Replaced", "")
	case appsutil.IsFailedDeployment(rc):
		r.State = Bad("Failed", r.State.Message)
	}
	return r
}

// noteFailure says why the present revision gets no pods. The Deployment's own condition will not do: it also
// tells of older sets, such as the one from before the first image.
func (a *App) noteFailure(set *appsv1.ReplicaSet) {
	for _, c := range set.Status.Conditions {
		if revisionOf(set) == a.Revision && c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
			a.State = Bad("Pods refused", c.Message)
		}
	}
}

func (a *App) setRevision(set *appsv1.ReplicaSet) Revision {
	r := Revision{
		ObjectMeta: set.ObjectMeta, Number: revisionOf(set), State: Good("Active", ""), Restorable: revisionOf(set) < a.Revision,
		Template: &set.Spec.Template, Replicas: *cmp.Or(set.Spec.Replicas, new(int32)), Available: set.Status.AvailableReplicas,
	}
	switch {
	case !r.Restorable && (a.State.IsBusy() || a.State.IsBad()):
		r.State = State{Tone: a.State.Tone, Label: a.State.Label}
	case r.Restorable && r.Replicas == 0:
		r.State = Idle("Replaced", "")
	}
	return r
}
