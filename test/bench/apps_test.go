//go:build linux

package bench

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	kubeapps "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/test/testcluster"
)

func BenchmarkRollout(b *testing.B) {
	const replicas = 4
	c := testcluster.Start(b, testcluster.Options{Node: true})
	p := c.Session(b)
	namespace, template := c.Namespace(b), podTemplate("native", c.Busybox(b))
	ours := config(namespace, "ours", c.Busybox(b), replicas)
	probe := &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(8080)}}}
	template.Spec.Containers[0].ReadinessProbe, ours.Spec.Template.Spec.Containers[0].ReadinessProbe = probe, probe
	native := &kubeapps.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "native"},
		Spec:       kubeapps.DeploymentSpec{Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}
	must(b, c.Client.Create(b.Context(), ours))
	must(b, c.Client.Create(b.Context(), native))
	p.Slipway("-n", namespace, "rollout", "status", "dc/ours")
	p.Slipway("-n", namespace, "rollout", "status", "deployment/native")

	var round int
	update := func(workload client.Object) func() float64 {
		return func() float64 {
			time.Sleep(4 * time.Second) // The last update's old pods are still stopping.
			round++
			mark := strconv.Itoa(round)
			wait := watchUntil(b, c, &corev1.PodList{}, namespace, replicas, func(pod *corev1.Pod) bool {
				return pod.Annotations["round"] == mark && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
					return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
				})
			})
			return seconds(func() {
				patch := `{"spec": {"template": {"metadata": {"annotations": {"round": "` + mark + `"}}}}}`
				must(b, c.Client.Patch(b.Context(), workload, client.RawPatch(types.MergePatchType, []byte(patch))))
				wait()
			})
		}
	}
	// A first probe races the server's start, and losing costs either side a second. So it takes many pairs.
	times := alternate(21, update(ours), update(native))
	times.report(b, "rolling update", "s", "at most 1.1x")
}

// Both sides hold the same content, and get the same patches from one client.
func BenchmarkWrite(b *testing.B) {
	const writes = 200
	c := testcluster.Start(b, testcluster.Options{})
	definePlain(b, c)
	namespace := c.Namespace(b)
	ours, baseline := config(namespace, "ours", "localhost/app:1", 0), plain(namespace, "plain")
	must(b, c.Client.Create(b.Context(), ours))
	c.Session(b).Slipway("-n", namespace, "rollout", "status", "dc/ours")
	must(b, c.Client.Get(b.Context(), client.ObjectKeyFromObject(ours), ours))
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(ours)
	must(b, err)
	baseline.Object["spec"], baseline.Object["status"] = content["spec"], content["status"]
	must(b, c.Client.Create(b.Context(), baseline))

	var count int
	write := func(obj client.Object) func() float64 {
		return func() float64 {
			return seconds(func() {
				for range writes {
					count++
					patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"count": "%d"}}}`, count)
					must(b, c.Client.Patch(b.Context(), obj, client.RawPatch(types.MergePatchType, patch)))
				}
			}) * 1000 / writes
		}
	}
	times := alternate(7, write(ours), write(baseline))
	times.report(b, "config write", "ms", "at most 2.5x")
}
