//go:build linux

package bench

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/testcluster"
)

// watchUntil starts watching a list's kind in a namespace, and returns a function
// that waits until n objects are done at the same time.
func watchUntil[T client.Object](b *testing.B, c *testcluster.Cluster, list client.ObjectList, namespace string, n int, done func(T) bool) (wait func()) {
	ctx, cancel := context.WithTimeout(b.Context(), 30*time.Minute)
	must(b, c.Client.List(ctx, list, client.InNamespace(namespace), client.Limit(1)))
	source := &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
		return c.Client.Watch(ctx, list, &client.ListOptions{Namespace: namespace, Raw: &o})
	}}
	events, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), source)
	must(b, err)
	result := make(chan error, 1)
	go func() {
		defer cancel()
		finished := map[string]bool{}
		_, err := watchtools.UntilWithoutRetry(ctx, events, func(e watch.Event) (bool, error) {
			if obj, ok := e.Object.(T); ok && done(obj) {
				finished[obj.GetName()] = true
			} else if ok {
				delete(finished, obj.GetName())
			}
			return len(finished) == n, nil
		})
		result <- err
	}()
	return func() { must(b, <-result) }
}

// shop is a broker that answers at once, with the service "db".
func shop(b *testing.B, c *testcluster.Cluster) *osbtest.Broker {
	broker := osbtest.New(osbtest.Service("db", "only"))
	server := httptest.NewServer(broker)
	b.Cleanup(server.Close)
	registration := &sc.ClusterServiceBroker{ObjectMeta: metav1.ObjectMeta{Name: "bench"}}
	registration.BrokerSpec().URL = strings.Replace(server.URL, "127.0.0.1", c.Host, 1)
	must(b, c.Client.Create(b.Context(), registration))
	c.Session(b).Slipway("wait", "--for=condition=Ready", "clusterservicebroker/bench")
	return broker
}

// told is watchUntil for events. The one that tells of a success is an operation's last write.
func told(b *testing.B, c *testcluster.Cluster, namespace string, n int, reason string) (wait func()) {
	return watchUntil(b, c, &corev1.EventList{}, namespace, n, func(e *corev1.Event) bool { return e.Reason == reason })
}

// provision returns once n new instances are ready.
func provision(b *testing.B, c *testcluster.Cluster, namespace string, n int) {
	wait := told(b, c, namespace, n, "ProvisionedSuccessfully")
	inParallel(b, n, func(name string) error {
		instance := &sc.ServiceInstance{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		instance.Spec.ClusterServiceClassExternalName, instance.Spec.ClusterServicePlanExternalName = "db", "only"
		return c.Client.Create(b.Context(), instance)
	})
	wait()
}

// bind returns once the n instances of provision each have a ready binding.
func bind(b *testing.B, c *testcluster.Cluster, namespace string, n int) {
	wait := told(b, c, namespace, n, "InjectedBindResult")
	inParallel(b, n, func(name string) error {
		binding := &sc.ServiceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		binding.Spec.InstanceRef.Name = name
		return c.Client.Create(b.Context(), binding)
	})
	wait()
}

func podTemplate(app, image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: image}}},
	}
}

func config(namespace, name, image string, replicas int32) *appsv1.DeploymentConfig {
	return &appsv1.DeploymentConfig{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: appsv1.DeploymentConfigSpec{
			Replicas: replicas, Template: new(podTemplate(name, image)),
			Triggers: appsv1.DeploymentTriggerPolicies{{Type: appsv1.DeploymentTriggerOnConfigChange}},
		},
	}
}

const plainCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: plains.bench.example}
spec:
  group: bench.example
  scope: Namespaced
  names: {plural: plains, kind: Plain}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// definePlain adds a kind of custom resource that nothing validates or watches.
func definePlain(b *testing.B, c *testcluster.Cluster) {
	apply := c.Session(b).Command(testcluster.Binary("slipway"), "apply", "-f", "-")
	apply.Stdin = plainCRD
	_, err := apply.Run(b.Context())
	must(b, err)
	time.Sleep(6 * time.Second) // kube-apiserver holds back writes in a CRD's first five seconds.
}

func plain(namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion("bench.example/v1")
	obj.SetKind("Plain")
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}
