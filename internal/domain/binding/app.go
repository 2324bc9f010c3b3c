package binding

import (
	"context"
	"fmt"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	kubeapps "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// The kinds of app.
const (
	DeploymentConfig = "DeploymentConfig"
	Deployment       = "Deployment"
	StatefulSet      = "StatefulSet"
	DaemonSet        = "DaemonSet"
)

// Kinds are all kinds of app.
var Kinds = []string{DeploymentConfig, Deployment, StatefulSet, DaemonSet}

// An App names a workload of a binding's project.
type App struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// GroupVersionKind returns the app's kind with its API.
func (a App) GroupVersionKind() schema.GroupVersionKind {
	if a.Kind == DeploymentConfig {
		return appsv1.GroupVersion.WithKind(a.Kind)
	}
	return kubeapps.SchemeGroupVersion.WithKind(a.Kind)
}

// String returns the name as kubectl prints it, such as deployment.apps/web.
func (a App) String() string {
	return strings.ToLower(a.GroupVersionKind().GroupKind().String()) + "/" + a.Name
}

// A workload is an app as it was read. Its template leads into its Object.
type workload struct {
	client.Object

	app      App
	template *corev1.PodTemplateSpec
	// rolloutsOff is true if a change of the template replaces no pods.
	rolloutsOff bool
}

func workloadOf(obj runtime.Object) workload {
	var w workload
	switch obj := obj.(type) {
	case *appsv1.DeploymentConfig:
		w = workload{obj, App{DeploymentConfig, obj.Name}, obj.Spec.Template, obj.Spec.Paused}
	case *kubeapps.Deployment:
		w = workload{obj, App{Deployment, obj.Name}, &obj.Spec.Template, obj.Spec.Paused}
	case *kubeapps.StatefulSet:
		w = workload{obj, App{StatefulSet, obj.Name}, &obj.Spec.Template, obj.Spec.UpdateStrategy.Type == kubeapps.OnDeleteStatefulSetStrategyType}
	case *kubeapps.DaemonSet:
		w = workload{obj, App{DaemonSet, obj.Name}, &obj.Spec.Template, obj.Spec.UpdateStrategy.Type == kubeapps.OnDeleteDaemonSetStrategyType}
	}

	if w.template == nil {
		w.template = &corev1.PodTemplateSpec{}
	}
	return w
}

func get(ctx context.Context, c client.Reader, namespace string, app App) (workload, error) {
	obj, known := map[string]client.Object{
		DeploymentConfig: &appsv1.DeploymentConfig{}, Deployment: &kubeapps.Deployment{}, StatefulSet: &kubeapps.StatefulSet{}, DaemonSet: &kubeapps.DaemonSet{},
	}[app.Kind]
	if !known {
		return workload{}, fmt.Errorf("%s %q is not a deployment config, Deployment, StatefulSet or DaemonSet", app.Kind, app.Name)
	}

	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: app.Name}, obj)
	return workloadOf(obj), err
}

// workloads returns a project's apps, of the kinds that the cluster serves and the caller may list.
func workloads(ctx context.Context, c client.Reader, namespace string) ([]workload, error) {
	var all []workload
	for _, list := range []client.ObjectList{&appsv1.DeploymentConfigList{}, &kubeapps.DeploymentList{}, &kubeapps.StatefulSetList{}, &kubeapps.DaemonSetList{}} {
		err := c.List(ctx, list, client.InNamespace(namespace))
		if absent(err) || apierrors.IsForbidden(err) {
			continue
		}
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				all = append(all, workloadOf(item))
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func absent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

// change reads an app, and patches it if edit changes anything. It returns the app as it is then.
func change(ctx context.Context, c client.Client, namespace string, app App, edit func(workload)) (w workload, changed bool, err error) {
	err = backoff.OnConflict(func() error {
		var err error
		if w, err = get(ctx, c, namespace, app); err != nil {
			return err
		}

		before := w.DeepCopyObject().(client.Object)
		edit(w)
		changed = !equality.Semantic.DeepEqual(before, w.Object)
		if !changed {
			return nil
		}
		return c.Patch(ctx, w.Object, client.StrategicMergeFrom(before, client.MergeFromWithOptimisticLock{}))
	})
	if err != nil {
		return w, false, fmt.Errorf("changing %s: %w", app, err)
	}
	return workloadOf(w.Object), changed, nil
}
