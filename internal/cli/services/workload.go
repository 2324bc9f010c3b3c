package services

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/kubectl/pkg/cmd/set"
	"k8s.io/kubectl/pkg/polymorphichelpers"
	"k8s.io/kubectl/pkg/scheme"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// A workload is a live object that rolls out changes of its pod template.
type workload struct{ *resource.Info }

func (w workload) name() string {
	return strings.ToLower(w.Mapping.GroupVersionKind.GroupKind().String()) + "/" + w.Name
}

func (s *session) workload(name string) (workload, error) {
	if !strings.Contains(name, "/") {
		return workload{}, fmt.Errorf("%q must have the form TYPE/NAME, such as dc/%s", name, name)
	}
	infos, err := s.factory.NewBuilder().WithScheme(scheme.Scheme, scheme.Scheme.PrioritizedVersionsAllGroups()...).
		NamespaceParam(s.Namespace).ResourceTypeOrNameArgs(false, name).Do().Infos()
	if err != nil {
		return workload{}, err
	}
	if !slices.Contains([]string{"DeploymentConfig", "Deployment", "StatefulSet", "DaemonSet"}, infos[0].Mapping.GroupVersionKind.Kind) {
		return workload{}, fmt.Errorf("%s is not a deployment config, Deployment, StatefulSet or DaemonSet", name)
	}
	return workload{infos[0]}, nil
}

// patch sends what change does to the workload, and says so if it does anything.
func (s *session) patch(w workload, change set.PatchFn, news string) error {
	patch := &set.Patch{Info: w.Info}
	if set.CalculatePatch(patch, scheme.DefaultJSONEncoder(), change); patch.Err != nil || string(patch.Patch) == "{}" {
		return patch.Err
	}
	if _, err := resource.NewHelper(w.Client, w.Mapping).Patch(w.Namespace, w.Name, types.StrategicMergePatchType, patch.Patch, nil); err != nil {
		return err
	}
	if dc, ok := w.Object.(*appsv1.DeploymentConfig); ok && !appsutil.HasChangeTrigger(dc) {
		news += fmt.Sprintf(`, once you run "slipway rollout latest dc/%s"`, dc.Name)
	}
	fmt.Fprintln(s.ErrOut, w.name(), news)
	return nil
}

// setSecret replaces the use of a Secret as the environment of each container with the given sources.
func setSecret(secret string, sources ...corev1.EnvFromSource) set.PatchFn {
	return func(obj runtime.Object) ([]byte, error) {
		_, err := polymorphichelpers.UpdatePodSpecForObjectFn(obj, func(pod *corev1.PodSpec) error {
			for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
				for i := range containers {
					from := containers[i].EnvFrom
					at := slices.IndexFunc(from, func(e corev1.EnvFromSource) bool { return e.SecretRef != nil && e.SecretRef.Name == secret })
					if at < 0 {
						containers[i].EnvFrom = append(from, sources...)
					} else {
						containers[i].EnvFrom = slices.Replace(from, at, at+1, sources...)
					}
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		return runtime.Encode(scheme.DefaultJSONEncoder(), obj)
	}
}

// handOver notes the workloads on the binding first, so that unbind finds all that have the Secret.
func (s *session) handOver(ctx context.Context, binding *sc.ServiceBinding, names []string, prefix string) error {
	if err := s.modify(ctx, binding, func() error { addHolders(binding, names); return nil }); err != nil {
		return err
	}
	secret := secretOf(binding)
	source := corev1.EnvFromSource{Prefix: prefix, SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}}
	for _, name := range names {
		w, err := s.workload(name)
		if err == nil {
			err = s.patch(w, setSecret(secret, source), fmt.Sprintf("gets the keys of Secret %q as environment variables", secret))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeBack keeps workloads from needing a Secret that is about to go.
func (s *session) takeBack(binding *sc.ServiceBinding) error {
	secret := secretOf(binding)
	return s.patchHolders(binding, setSecret(secret), fmt.Sprintf("stops using Secret %q", secret))
}

// restartHolders is needed because a running container keeps its environment.
func (s *session) restartHolders(binding *sc.ServiceBinding) error {
	if err := s.patchHolders(binding, set.PatchFn(polymorphichelpers.ObjectRestarterFn), "restarts with the new credentials"); err != nil {
		return fmt.Errorf("the credentials are replaced, but not all that use them are restarted: %w", err)
	}
	return nil
}

func (s *session) patchHolders(binding *sc.ServiceBinding, change set.PatchFn, news string) error {
	var failures []error
	for _, name := range holders(binding) {
		w, err := s.workload(name)
		if err == nil {
			err = s.patch(w, change, news)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(failures...)
}
