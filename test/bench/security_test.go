//go:build linux

package bench

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/scheme"
	"github.com/slipway-project/slipway/test/testcluster"
)

// BenchmarkConstraints creates pods as a Deployment's controller does. The baseline is a namespace
// of run level 0, whose pods kube-apiserver does not show to the platform.
func BenchmarkConstraints(b *testing.B) {
	const pods = 300
	c := testcluster.Start(b, testcluster.Options{})
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = "system:serviceaccount:kube-system:replicaset-controller"
	controller, err := client.New(config, client.Options{Scheme: scheme.All()})
	must(b, err)

	create := func(labels map[string]string, admittedBy string) func() float64 {
		return func() float64 {
			ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "pods-" + rand.String(8), Labels: labels}}
			must(b, c.Client.Create(b.Context(), ns))
			pod := func(name string) *corev1.Pod {
				return &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: name},
					Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "localhost/app:1"}}},
				}
			}

			first := pod("first")
			testcluster.Eventually(b, func() error { return controller.Create(b.Context(), first) })
			if got := first.Annotations["openshift.io/scc"]; got != admittedBy {
				b.Fatalf("a pod is admitted by %q, want %q", got, admittedBy)
			}

			return seconds(func() {
				inParallel(b, pods, func(name string) error { return controller.Create(b.Context(), pod(name)) })
			}) * 1000 / pods
		}
	}

	times := alternate(5, create(nil, "restricted-v2"), create(map[string]string{"openshift.io/run-level": "0"}, ""))
	times.report(b, "creating a pod under constraints", "ms", "at most 1.3x")
}

func BenchmarkProjects(b *testing.B) {
	tenth, whole := fillWithProjects(b, 100), fillWithProjects(b, 1000)
	var times, memory pairs
	times.add(whole.perObject, tenth.perObject)
	times.report(b, "1,000 projects, time for each", "ms", "at most 1.3x")
	memory.add(whole.growth, tenth.growth)
	memory.report(b, "1,000 projects, memory for each", "KiB", "at most 1x")
}

// fillWithProjects requests projects as `oc new-project` does, each for a user of its own.
func fillWithProjects(b *testing.B, n int) (spent cost) {
	const settle = 5 * time.Second
	c := testcluster.Start(b, testcluster.Options{})
	api, platform := kubernetes.NewForConfigOrDie(c.Config).RESTClient(), pidOf(b, c, "platform")
	request := func(ctx context.Context, name string) error {
		return api.Post().AbsPath("/apis/project.openshift.io/v1/projectrequests").
			SetHeader("Impersonate-User", name).SetHeader("Impersonate-Group", "system:authenticated:oauth").SetHeader("Content-Type", "application/json").
			Body([]byte(`{"apiVersion": "project.openshift.io/v1", "kind": "ProjectRequest", "metadata": {"name": "` + name + `"}}`)).Do(ctx).Error()
	}

	must(b, request(b.Context(), "first"))
	time.Sleep(settle)
	empty := memoryOf(platform, "Anonymous")

	spent.perObject = seconds(func() { inParallel(b, n, func(name string) error { return request(b.Context(), name) }) }) * 1000 / float64(n)

	time.Sleep(settle)
	spent.growth = (memoryOf(platform, "Anonymous") - empty) * 1024 / float64(n)
	_, err := c.Run("down", "--purge")
	must(b, err)
	return spent
}
