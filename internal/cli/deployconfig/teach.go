package deployconfig

import (
	"errors"
	"fmt"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/kubectl/pkg/describe"
	helpers "k8s.io/kubectl/pkg/polymorphichelpers"
	"k8s.io/kubectl/pkg/scheme"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

type getter = genericclioptions.RESTClientGetter

// TeachKubectl extends the hooks through which kubectl's commands treat each kind of workload.
func TeachKubectl() {
	helpers.HistoryViewerFn = served(helpers.HistoryViewerFn, func(c *configs) helpers.HistoryViewer { return c })
	helpers.RollbackerFn = served(helpers.RollbackerFn, func(c *configs) helpers.Rollbacker { return c })
	describe.DescriberFn = served(describe.DescriberFn, func(c *configs) describe.ResourceDescriber { return c })

	helpers.ObjectPauserFn = edited(helpers.ObjectPauserFn, func(dc *appsv1.DeploymentConfig) error { return setPaused(dc, true) })
	helpers.ObjectResumerFn = edited(helpers.ObjectResumerFn, func(dc *appsv1.DeploymentConfig) error { return setPaused(dc, false) })
	helpers.ObjectRestarterFn = edited(helpers.ObjectRestarterFn, restart)

	status := helpers.StatusViewerFn
	helpers.StatusViewerFn = func(mapping *meta.RESTMapping) (helpers.StatusViewer, error) {
		if mapping.GroupVersionKind == rollout.Kind {
			return &statusViewer{}, nil
		}
		return status(mapping)
	}
	updatePodSpec := helpers.UpdatePodSpecForObjectFn
	helpers.UpdatePodSpecForObjectFn = func(obj runtime.Object, update func(*corev1.PodSpec) error) (bool, error) {
		if dc, ok := obj.(*appsv1.DeploymentConfig); ok && dc.Spec.Template != nil {
			return true, update(&dc.Spec.Template.Spec)
		}
		return updatePodSpec(obj, update)
	}
	attachable := helpers.AttachablePodForObjectFn
	helpers.AttachablePodForObjectFn = func(g getter, obj runtime.Object, timeout time.Duration) (*corev1.Pod, error) {
		if dc, ok := obj.(*appsv1.DeploymentConfig); ok && dc.Spec.Replicas == 0 && dc.Status.Replicas == 0 {
			return nil, fmt.Errorf("deployment config %q is scaled to 0, so it has no pod", dc.Name)
		}
		return attachable(g, podsOf(obj), timeout)
	}
}

// served answers for deployment configs with a client of them, and leaves other kinds to next.
func served[T any](next func(getter, *meta.RESTMapping) (T, error), as func(*configs) T) func(getter, *meta.RESTMapping) (T, error) {
	return func(g getter, mapping *meta.RESTMapping) (T, error) {
		if mapping.GroupVersionKind != rollout.Kind {
			return next(g, mapping)
		}
		c, err := newConfigs(g)
		return as(c), err
	}
}

// edited changes and encodes a deployment config, and leaves other kinds to next.
func edited(next func(runtime.Object) ([]byte, error), edit func(*appsv1.DeploymentConfig) error) func(runtime.Object) ([]byte, error) {
	return func(obj runtime.Object) ([]byte, error) {
		dc, ok := obj.(*appsv1.DeploymentConfig)
		if !ok {
			return next(obj)
		}
		if err := edit(dc); err != nil {
			return nil, err
		}
		return runtime.Encode(scheme.DefaultJSONEncoder(), dc)
	}
}

func setPaused(dc *appsv1.DeploymentConfig, paused bool) error {
	switch {
	case dc.Spec.Paused && paused:
		return errors.New("is already paused")
	case !dc.Spec.Paused && !paused:
		return errors.New("is not paused")
	}
	dc.Spec.Paused = paused
	return nil
}

func restart(dc *appsv1.DeploymentConfig) error {
	switch {
	case dc.Spec.Paused:
		return errPaused(dc)
	case dc.Spec.Template == nil || !appsutil.HasChangeTrigger(dc):
		return fmt.Errorf(`has no ConfigChange trigger; restart it with "slipway rollout latest dc/%s"`, dc.Name)
	}
	metav1.SetMetaDataAnnotation(&dc.Spec.Template.ObjectMeta, "kubectl.kubernetes.io/restartedAt", time.Now().Format(time.RFC3339Nano))
	return nil
}

// podsOf stands in for a deployment config with an object whose pods kubectl can find: those of all its revisions.
func podsOf(obj runtime.Object) runtime.Object {
	dc, ok := obj.(*appsv1.DeploymentConfig)
	if !ok {
		return obj
	}
	return &corev1.ReplicationController{
		ObjectMeta: dc.ObjectMeta,
		Spec:       corev1.ReplicationControllerSpec{Selector: map[string]string{"deploymentconfig": dc.Name}},
	}
}
