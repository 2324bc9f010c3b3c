package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// retire removes what the deleted config has left. A pod that is deleted stops while requests are still on their way
// to it, so the pods are first parted from their controllers, then from their Services, and only then deleted.
func (o *options) retire(ctx context.Context) error {
	if err := o.wait(ctx, o.releasePods); err != nil {
		return err
	}

	pods, err := o.oldPods(ctx)
	if err != nil {
		return err
	}
	if len(pods) > 0 {
		o.step("Draining the %d old pods", len(pods))
		if err := o.drainPods(ctx, pods); err != nil {
			return err
		}
	}

	for _, pod := range pods {
		if err := o.client.Delete(ctx, &pod); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	fmt.Fprintf(o.Out, "deploymentconfig.apps.openshift.io/%s migrated to deployment.apps/%[1]s\n", o.name)
	return nil
}

func (o *options) revisions(ctx context.Context) ([]corev1.ReplicationController, error) {
	var list corev1.ReplicationControllerList
	err := o.client.List(ctx, &list, client.InNamespace(o.client.Namespace), client.MatchingLabels{appsv1.DeploymentConfigAnnotation: o.name})
	return list.Items, err
}

// releasePods deletes the config's replication controllers, with their hook and deployer pods but without the app's.
func (o *options) releasePods(ctx context.Context) (pending string, err error) {
	if err := o.client.Get(ctx, o.client.Key(o.name), &appsv1.DeploymentConfig{}); client.IgnoreNotFound(err) != nil || err == nil {
		return "the config to go", err
	}

	revisions, err := o.revisions(ctx)
	for _, rc := range revisions {
		pending = "replication controller " + rc.Name + " to go"
		if rc.DeletionTimestamp != nil {
			continue
		}

		helpers := client.MatchingLabels{appsv1.DeployerPodForDeploymentLabel: rc.Name}
		if err := o.client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(rc.Namespace), helpers); err != nil {
			return "", err
		}
		if err := o.client.Delete(ctx, &rc, client.PropagationPolicy(metav1.DeletePropagationOrphan)); client.IgnoreNotFound(err) != nil {
			return "", err
		}
	}
	return pending, err
}

func (o *options) drainPods(ctx context.Context, pods []corev1.Pod) error {
	var services corev1.ServiceList
	if err := o.client.List(ctx, &services, client.InNamespace(o.client.Namespace)); err != nil {
		return err
	}

	// As few labels as will do are taken off, since network policies select by them too.
	for _, pod := range pods {
		before := pod.DeepCopy()
		for _, service := range services.Items {
			if selects(&service, pod.Labels) {
				delete(pod.Labels, slices.Max(slices.Collect(maps.Keys(service.Spec.Selector))))
			}
		}
		if err := o.client.Patch(ctx, &pod, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}

	if err := o.wait(ctx, func(ctx context.Context) (string, error) { return o.stillServing(ctx, pods) }); err != nil {
		return err
	}
	time.Sleep(o.drain)
	return nil
}

func (o *options) stillServing(ctx context.Context, pods []corev1.Pod) (string, error) {
	var list discoveryv1.EndpointSliceList
	err := o.client.List(ctx, &list, client.InNamespace(o.client.Namespace),
		client.MatchingLabels{discoveryv1.LabelManagedBy: "endpointslice-controller.k8s.io"})

	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ref := endpoint.TargetRef; ref != nil && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.UID == ref.UID }) {
				return fmt.Sprintf("service/%s to let go of pod %s", slice.Labels[discoveryv1.LabelServiceName], ref.Name), nil
			}
		}
	}
	return "", err
}
