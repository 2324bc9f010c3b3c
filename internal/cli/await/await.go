// Package await waits for the cluster on behalf of a command.
package await

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	deploymentutil "k8s.io/kubectl/pkg/util/deployment"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/domain/podstall"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

const (
	period = 100 * time.Millisecond
	// restarts is how often a container is started again before the wait gives up on it.
	restarts = 2
)

// Until calls check until it has nothing left to wait for, or fails. If ctx ends first, the error says what was awaited.
// A server that is busy or restarting is waited out.
func Until(ctx context.Context, check func(context.Context) (pending string, err error)) error {
	last := "the cluster"
	err := wait.PollUntilContextCancel(ctx, period, true, func(ctx context.Context) (bool, error) {
		pending, err := check(ctx)
		if ctx.Err() == nil && backoff.Transient(err) {
			pending, err = err.Error(), nil
		}
		if err == nil && pending != "" {
			last = pending
		}
		return err == nil && pending == "", err
	})

	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("timed out waiting for %s", last)
	}
	return err
}

// Rollout returns what a Deployment's rollout still waits for, or an error if it cannot succeed.
func Rollout(ctx context.Context, c *connect.Client, d *appsv1.Deployment) (pending string, err error) {
	wanted, status := *d.Spec.Replicas, d.Status
	switch {
	case status.ObservedGeneration < d.Generation:
		return "the rollout to start", nil
	case status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas == wanted:
		return "", nil
	case d.Spec.Paused:
		return "", fmt.Errorf("deployment/%s is paused; resume it with `slipway rollout resume deployment/%[1]s`", d.Name)
	}

	pending, err = trouble(ctx, c, d)
	for _, condition := range status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && pending == "" {
			pending = "pods, which cannot be made: " + condition.Message
		}
	}
	if pending == "" {
		pending = fmt.Sprintf("%d new pods to be ready, and the old ones to go", wanted)
	}

	progress := deploymentutil.GetDeploymentCondition(status, appsv1.DeploymentProgressing)
	if err == nil && progress != nil && progress.Reason == deploymentutil.TimedOutReason {
		err = fmt.Errorf("deployment/%s passed its deadline while waiting for %s", d.Name, pending)
	}
	return pending, err
}

// trouble looks at the pods of the Deployment's newest ReplicaSet.
func trouble(ctx context.Context, c *connect.Client, d *appsv1.Deployment) (string, error) {
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	if err != nil {
		return "", err
	}
	var sets appsv1.ReplicaSetList
	var pods corev1.PodList
	for _, list := range []client.ObjectList{&sets, &pods} {
		if err := c.List(ctx, list, client.InNamespace(d.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
			return "", err
		}
	}

	for _, set := range sets.Items {
		if !metav1.IsControlledBy(&set, d) || set.Annotations[deploymentutil.RevisionAnnotation] != d.Annotations[deploymentutil.RevisionAnnotation] {
			continue
		}
		for _, pod := range pods.Items {
			if !metav1.IsControlledBy(&pod, &set) {
				continue
			}
			if pending, err := podTrouble(&pod); pending != "" || err != nil {
				return pending, err
			}
		}
	}
	return "", nil
}

func podTrouble(pod *corev1.Pod) (string, error) {
	stall := podstall.Of(pod, time.Now())
	if stall.Kind == "" {
		return "", nil
	}

	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if !container.Ready && container.RestartCount >= restarts {
			return "", fmt.Errorf("%s; see `slipway logs %s -c %s`", stall.Message, pod.Name, container.Name)
		}
	}
	return "a new pod: " + stall.Message, nil
}
