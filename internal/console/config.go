package console

import (
	"cmp"
	"io"
	"path"
	"slices"
	"strconv"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const pausedNotice = "Rollouts are paused, so changes wait. To resume them: oc rollout resume "

// config is the workload of a deployment config.
type config struct{ *appsv1.DeploymentConfig }

func (dc config) app() *app {
	own, template := labels.Set{appsutil.DeploymentConfigLabel: dc.Name}, cmp.Or(dc.Spec.Template, &corev1.PodTemplateSpec{})
	a := &app{
		Object: dc.DeploymentConfig, workload: dc, Kind: configs, Noun: "Deployment config", Resource: "deploymentconfigs.apps.openshift.io",
		State: dc.state(), Template: template, Strategy: string(dc.Spec.Strategy.Type), Revision: dc.Status.LatestVersion,
		Available: dc.Status.AvailableReplicas, replicas: &dc.Spec.Replicas,
		selector: labels.SelectorFromSet(own), podLabels: labels.Merge(own, template.Labels),
	}
	switch {
	case dc.Spec.Paused:
		a.Notice = pausedNotice + "dc/" + dc.Name
	case slices.ContainsFunc(dc.Spec.Triggers, func(t appsv1.DeploymentTriggerPolicy) bool {
		return t.ImageChangeParams != nil && !t.ImageChangeParams.Automatic
	}):
		a.Notice = "New images do not roll out by themselves, as after a rollback. To change that: oc set triggers --auto dc/" + dc.Name
	}
	return a
}

func (dc config) state() state {
	c := appsutil.GetDeploymentCondition(dc.Status, appsv1.DeploymentProgressing)
	switch {
	case c == nil:
		return state{"idle", "Not rolled out", ""}
	case c.Status == corev1.ConditionFalse:
		return state{"bad", "Rollout failed", c.Message}
	case c.Status == corev1.ConditionUnknown:
		return state{"idle", "Waiting", c.Message}
	case c.Reason != appsutil.NewRcAvailableReason:
		return state{"busy", "Rolling out", c.Message}
	}
	return settledState(dc.Spec.Replicas, dc.Status.AvailableReplicas)
}

// settledState is that of an app with no rollout under way.
func settledState(wanted, available int32) state {
	switch {
	case available < wanted:
		return state{"busy", "Not all ready", ""}
	case wanted == 0:
		return state{"idle", "Scaled to zero", ""}
	}
	return state{"good", "Running", ""}
}

func (dc config) revisions(v *visit) ([]revision, error) {
	var controllers corev1.ReplicationControllerList
	err := v.list(&controllers)
	var revisions []revision
	for i := range controllers.Items {
		rc := &controllers.Items[i]
		if !metav1.IsControlledBy(rc, dc) {
			continue
		}
		r := revision{
			ObjectMeta: rc.ObjectMeta, Noun: "replication controller", Number: appsutil.DeploymentVersionFor(rc),
			State:    state{"busy", "Rolling out", appsutil.DeploymentStatusReasonFor(rc)},
			Template: rc.Spec.Template, Replicas: *rc.Spec.Replicas, Available: rc.Status.AvailableReplicas,
		}
		switch complete := appsutil.IsCompleteDeployment(rc); {
		case complete && (r.Replicas > 0 || r.Number == dc.Status.LatestVersion):
			r.State = state{"good", "Active", ""}
		case complete:
			r.State = state{"idle", "Replaced", ""}
		case appsutil.IsFailedDeployment(rc):
			r.State.Tone, r.State.Label = "bad", "Failed"
		}
		r.Restorable = appsutil.IsCompleteDeployment(rc) && r.Number < dc.Status.LatestVersion
		revisions = append(revisions, r)
	}
	return revisions, err
}

func (dc config) path(subresource string) string {
	return path.Join("/apis/apps.openshift.io/v1/namespaces", dc.Namespace, "deploymentconfigs", dc.Name, subresource)
}

func (dc config) rollOut(v *visit) error {
	return v.post(dc.path("instantiate"), &appsv1.DeploymentRequest{Name: dc.Name, Latest: true, Force: true}, &appsv1.DeploymentConfig{})
}

func (dc config) rollBack(v *visit, revision int64) error {
	request := &appsv1.DeploymentConfigRollback{Name: dc.Name, Spec: appsv1.DeploymentConfigRollbackSpec{Revision: revision, IncludeTemplate: true}}
	return untilCurrent(func() error {
		restored := &appsv1.DeploymentConfig{}
		if err := v.post(dc.path("rollback"), request, restored); err != nil {
			return err
		}
		return v.client.Update(v.r.Context(), restored)
	})
}

// log is the story of a rollout while it runs, and then a pod's output.
func (dc config) log(v *visit) (io.ReadCloser, error) {
	return v.kube.CoreV1().RESTClient().Get().AbsPath(dc.path("log")).
		Param("follow", "true").Param("tailLines", strconv.Itoa(logLines)).Stream(v.r.Context())
}
