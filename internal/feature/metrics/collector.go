package metrics

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// keepFor is how long a kubelet's answer is reused, so that many autoscalers cost no more than one.
const keepFor = 3 * time.Second

// window is the time over which the kubelet averages the use of CPU.
var window = metav1.Duration{Duration: 10 * time.Second}

// summary is the part of the kubelet's /stats/summary that is served.
type summary struct {
	Node sample
	Pods []struct {
		PodRef     struct{ UID types.UID }
		Containers []sample
	}

	fetched time.Time
}

type sample struct {
	Name string
	CPU  struct {
		Time           metav1.Time
		UsageNanoCores *int64
	}
	Memory struct{ WorkingSetBytes *int64 }
}

// usage is nil until the kubelet has both figures.
func (s sample) usage() corev1.ResourceList {
	if s.CPU.UsageNanoCores == nil || s.Memory.WorkingSetBytes == nil {
		return nil
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(*s.CPU.UsageNanoCores, resource.Nano),
		corev1.ResourceMemory: *resource.NewQuantity(*s.Memory.WorkingSetBytes, resource.BinarySI),
	}
}

// collector joins the kubelets' figures to the pods and nodes that a request selects.
type collector struct {
	kube kubernetes.Interface

	mu        sync.Mutex
	summaries map[string]*summary
}

func (c *collector) summary(ctx context.Context, node string) (*summary, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.summaries[node]; last != nil && time.Since(last.fetched) < keepFor {
		return last, nil
	}

	fresh := &summary{fetched: time.Now()}
	content, err := c.kube.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").
		Suffix("stats", "summary").Param("only_cpu_and_memory", "true").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(content, fresh)
	}
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("node %s gave no figures: %v", node, err))
	}

	c.summaries[node] = fresh
	return fresh, nil
}

func (c *collector) nodes(ctx context.Context, _ string, selected metav1.ListOptions) (found []runtime.Object, err error) {
	nodes, err := c.kube.CoreV1().Nodes().List(ctx, selected)
	if err != nil {
		return nil, err
	}

	for _, node := range nodes.Items {
		s, err := c.summary(ctx, node.Name)
		if err != nil {
			return nil, err
		}
		if usage := s.Node.usage(); usage != nil {
			found = append(found, &metricsv1.NodeMetrics{ObjectMeta: objectMeta(&node), Timestamp: s.Node.CPU.Time, Window: window, Usage: usage})
		}
	}
	return found, nil
}

func (c *collector) pods(ctx context.Context, namespace string, selected metav1.ListOptions) (found []runtime.Object, err error) {
	pods, err := c.kube.CoreV1().Pods(namespace).List(ctx, selected)
	if err != nil {
		return nil, err
	}

	for _, pod := range pods.Items {
		if pod.Status.Phase != corev1.PodRunning {
			continue
		}
		s, err := c.summary(ctx, pod.Spec.NodeName)
		if err != nil {
			return nil, err
		}
		if metrics := s.of(&pod); metrics != nil {
			found = append(found, metrics)
		}
	}
	return found, nil
}

// of returns nil unless every container has figures: an autoscaler would take a part for the whole.
func (s *summary) of(pod *corev1.Pod) *metricsv1.PodMetrics {
	for _, stats := range s.Pods {
		if stats.PodRef.UID != pod.UID || len(stats.Containers) == 0 {
			continue
		}

		metrics := &metricsv1.PodMetrics{ObjectMeta: objectMeta(pod), Timestamp: stats.Containers[0].CPU.Time, Window: window}
		for _, container := range stats.Containers {
			if container.usage() == nil {
				return nil
			}
			metrics.Containers = append(metrics.Containers, metricsv1.ContainerMetrics{Name: container.Name, Usage: container.usage()})
		}
		return metrics
	}
	return nil
}

func objectMeta(obj metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels(), CreationTimestamp: metav1.Now()}
}
