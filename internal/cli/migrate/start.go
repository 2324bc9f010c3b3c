package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	kubeapps "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-project/slipway/internal/cli/await"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/corepod"
)

// start returns once the Deployment is ready. If it does not become so, it is removed, and the config serves as before.
func (o *options) start(ctx context.Context, p *plan) error {
	o.step("Starting deployment/%s", o.name)
	if err := o.writeDeployment(ctx, p); err != nil {
		return err
	}

	err := o.replacePods(ctx, p)
	if err == nil {
		return nil
	}
	o.step("Going back to dc/%s", o.name)
	if undoErr := o.undo(ctx, p); undoErr != nil {
		return fmt.Errorf("%w; going back failed too, so run the command again: %w", err, undoErr)
	}
	return fmt.Errorf("the Deployment did not become ready, and dc/%s goes on serving: %w", o.name, err)
}

func (o *options) writeDeployment(ctx context.Context, p *plan) error {
	return backoff.OnConflict(func() error {
		d := &kubeapps.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: o.client.Namespace, Name: o.name}}
		_, err := controllerutil.CreateOrUpdate(ctx, o.client, d, func() error {
			running := d.Spec.Replicas
			d.Labels, d.Annotations = labels.Merge(d.Labels, p.deployment.Labels), labels.Merge(d.Annotations, p.deployment.Annotations)
			d.OwnerReferences, d.Spec = p.deployment.OwnerReferences, *p.deployment.Spec.DeepCopy()

			// It stays as an earlier run left it until the config's pods are known to be gone.
			if p.exclusive() {
				d.Spec.Replicas = cmp.Or(running, new(int32(0)))
			}
			return nil
		})
		return err
	})
}

func (o *options) replacePods(ctx context.Context, p *plan) error {
	if p.exclusive() {
		o.step("Stopping the pods of dc/%s first, as its strategy asks", o.name)
		if err := o.scale(ctx, p.config, 0); err != nil {
			return err
		}
		if err := o.wait(ctx, o.oldPodsGone); err != nil {
			return err
		}
		if err := o.scale(ctx, p.deployment, p.replicas); err != nil {
			return err
		}
	}

	return o.wait(ctx, func(ctx context.Context) (string, error) {
		var d kubeapps.Deployment
		if err := o.client.Get(ctx, o.client.Key(o.name), &d); err != nil {
			return "", err
		}
		return await.Rollout(ctx, o.client, &d)
	})
}

// undo deletes the Deployment last, since that is where the config's replicas are remembered.
func (o *options) undo(ctx context.Context, p *plan) error {
	if err := o.scale(ctx, p.deployment, 0); err != nil {
		return err
	}
	if err := o.wait(ctx, func(ctx context.Context) (string, error) { return o.newPodsGone(ctx, p) }); err != nil {
		return err
	}

	if p.exclusive() {
		if err := o.scale(ctx, p.config, p.replicas); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(o.client.Delete(ctx, p.deployment))
}

// scale leaves the caller's copy of the workload as it is.
func (o *options) scale(ctx context.Context, workload client.Object, replicas int32) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	return o.client.Patch(ctx, workload.DeepCopyObject().(client.Object), patch)
}

func (o *options) wait(ctx context.Context, check func(context.Context) (string, error)) error {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	return await.Until(ctx, check)
}

func (o *options) oldPodsGone(ctx context.Context) (string, error) {
	revisions, err := o.revisions(ctx)
	if err != nil {
		return "", err
	}
	for _, rc := range revisions {
		if *rc.Spec.Replicas > 0 || rc.Status.ObservedGeneration < rc.Generation {
			return "replication controller " + rc.Name + " to be scaled down", nil
		}
	}

	pods, err := o.oldPods(ctx)
	return stillRunning(pods), err
}

func (o *options) newPodsGone(ctx context.Context, p *plan) (string, error) {
	var d kubeapps.Deployment
	if err := o.client.Get(ctx, o.client.Key(o.name), &d); err != nil || d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > 0 {
		return "the Deployment to be scaled down", err
	}

	var pods corev1.PodList
	err := o.client.List(ctx, &pods, client.InNamespace(o.client.Namespace),
		client.MatchingLabels(p.deployment.Spec.Selector.MatchLabels), client.HasLabels{kubeapps.DefaultDeploymentUniqueLabelKey})
	return stillRunning(pods.Items), err
}

func stillRunning(pods []corev1.Pod) string {
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool {
		return !corepod.Ended(&pod)
	})
	if i < 0 {
		return ""
	}
	return "pod " + pods[i].Name + " to end"
}

// handOver points the config's autoscalers and bindings at the Deployment, and deletes the config but not its pods.
// It does nothing, and says so, if the config's pod template is no longer the one that was converted.
func (o *options) handOver(ctx context.Context, p *plan) (changed bool, err error) {
	var config appsv1.DeploymentConfig
	if err := o.client.Get(ctx, o.client.Key(o.name), &config); err != nil {
		return false, err
	}
	if !equality.Semantic.DeepEqual(config.Spec.Template, p.config.Spec.Template) {
		return true, nil
	}

	o.step("Handing autoscalers and bindings over, and deleting dc/%s", o.name)
	from, to := binding.App{Kind: binding.DeploymentConfig, Name: o.name}, binding.App{Kind: binding.Deployment, Name: o.name}
	if err := errors.Join(o.retargetAutoscalers(ctx), binding.Move(ctx, o.client, o.client.Namespace, from, to)); err != nil {
		return false, err
	}

	err = o.client.Delete(ctx, &config, client.Preconditions{UID: &p.config.UID}, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	return false, client.IgnoreNotFound(err)
}

func (o *options) retargetAutoscalers(ctx context.Context) error {
	var autoscalers autoscalingv2.HorizontalPodAutoscalerList
	if err := o.client.List(ctx, &autoscalers, client.InNamespace(o.client.Namespace)); err != nil {
		return err
	}

	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment"}}}`))
	for _, autoscaler := range autoscalers.Items {
		if target := autoscaler.Spec.ScaleTargetRef; target.Kind != "DeploymentConfig" || target.Name != o.name {
			continue
		}
		if err := o.client.Patch(ctx, &autoscaler, patch); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
