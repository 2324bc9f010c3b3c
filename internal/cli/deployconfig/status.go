package deployconfig

import (
	"errors"
	"fmt"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// statusViewer is behind `rollout status`. It says each thing once.
type statusViewer struct{ last string }

func (v *statusViewer) Status(obj runtime.Unstructured, revision int64) (string, bool, error) {
	dc := &appsv1.DeploymentConfig{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.UnstructuredContent(), dc); err != nil {
		return "", false, err
	}
	line, done, err := progress(dc, revision)
	if err != nil || line == v.last {
		return "", done, err
	}
	v.last = line
	return line + "\n", done, nil
}

// progress says how far the latest rollout is. A revision other than 0 must be the latest.
func progress(dc *appsv1.DeploymentConfig, revision int64) (line string, done bool, err error) {
	status := dc.Status
	condition := appsutil.GetDeploymentCondition(status, appsv1.DeploymentProgressing)
	switch {
	case status.ObservedGeneration < dc.Generation:
		return "Waiting for the latest change to be noticed...", false, nil
	case revision > 0 && revision != status.LatestVersion:
		return "", false, fmt.Errorf("the latest revision is %d, not %d", status.LatestVersion, revision)
	case condition == nil:
		return fmt.Sprintf(`Waiting for a first rollout; "slipway rollout latest dc/%s" starts one...`, dc.Name), false, nil
	case condition.Reason == string(appsv1.DeploymentConfigPausedReason):
		return "", false, errPaused(dc)
	case condition.Status == corev1.ConditionFalse:
		return "", false, errors.New(condition.Message)
	case condition.Status == corev1.ConditionUnknown:
		return fmt.Sprintf("Waiting for the rollout to start: %s...", condition.Message), false, nil
	case condition.Reason != string(appsv1.NewReplicationControllerAvailableReason):
		return fmt.Sprintf("Waiting for the rollout to finish: %s (%d of %d pods updated, %d available)...",
			condition.Message, status.UpdatedReplicas, dc.Spec.Replicas, status.AvailableReplicas), false, nil
	case !dc.Spec.Test && status.AvailableReplicas < dc.Spec.Replicas:
		return fmt.Sprintf("Waiting for pods: %d of %d are available...", status.AvailableReplicas, dc.Spec.Replicas), false, nil
	}
	return condition.Message, true, nil
}
