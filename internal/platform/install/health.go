package install

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/kube/apply"
)

// awaitHealth says each new reason for waiting.
func (c *Cluster) awaitHealth(ctx context.Context, limit time.Duration, say func(string)) error {
	said := map[string]bool{}
	err := apply.Retry(ctx, limit, func(ctx context.Context) error {
		err := c.health(ctx)
		if err != nil && !said[err.Error()] {
			said[err.Error()] = true
			say("  " + err.Error())
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the platform did not become healthy: %w\nSee `slipway logs -n %s deployment/%s`; installing again is safe", err, Namespace, Name)
	}
	return nil
}

// rolledOut returns a Deployment's pods, once all its replicas are this version's and available.
// Until then the reason is starting, unless there is a better one.
func (c *Cluster) rolledOut(ctx context.Context, name, starting string) ([]corev1.Pod, error) {
	deployment, err := c.kube.AppsV1().Deployments(Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pods, err := c.kube.CoreV1().Pods(Namespace).List(ctx, metav1.ListOptions{LabelSelector: podLabels(name).String()})
	if err != nil {
		return nil, err
	}

	for _, pod := range pods.Items {
		if trouble := trouble(&pod); trouble != "" && pod.DeletionTimestamp == nil {
			return nil, apply.NotYet("pod %s: %s", pod.Name, trouble)
		}
	}

	status := deployment.Status
	for _, condition := range status.Conditions {
		if condition.Type == "ReplicaFailure" {
			return nil, apply.NotYet("%s", condition.Message)
		}
	}
	if status.ObservedGeneration < deployment.Generation || status.UpdatedReplicas < replicas || status.Replicas > replicas || status.AvailableReplicas < replicas {
		return nil, apply.NotYet("%s", starting)
	}
	return pods.Items, nil
}

// health passes once only this version's pods are left, and each says that everything works.
func (c *Cluster) health(ctx context.Context) error {
	pods, err := c.rolledOut(ctx, Name, "the pods are starting")
	if err != nil {
		return err
	}

	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodRunning {
			continue
		}
		if pod.DeletionTimestamp != nil {
			return apply.NotYet("the old pods are stopping")
		}
		answer, err := c.kube.CoreV1().Pods(Namespace).ProxyGet("https", pod.Name, fmt.Sprint(PodPorts[APIPort]), "/readyz/platform", nil).DoRaw(ctx)
		if reason, found := strings.CutPrefix(strings.TrimSpace(string(answer)), "internal server error: "); found {
			return apply.NotYet("%s", reason)
		} else if err != nil {
			return apply.NotYet("pod %s: %v", pod.Name, err)
		}
	}

	_, err = c.rolledOut(ctx, RouterName, "the router's pods are starting")
	return err
}

// trouble says why a pod is stuck, if it is.
func trouble(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Message
		}
	}
	for _, status := range pod.Status.ContainerStatuses {
		ended := status.State.Terminated
		if status.State.Waiting != nil {
			ended = status.LastTerminationState.Terminated
		}
		if ended != nil && pod.Status.Phase == corev1.PodRunning {
			lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
			return fmt.Sprintf("exited with code %d: %s", ended.ExitCode, lines[len(lines)-1])
		}
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			return waiting.Reason + ": " + waiting.Message
		}
	}
	return ""
}
