package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryv1client "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-project/slipway/internal/domain/idling"
	"github.com/slipway-project/slipway/internal/domain/project"
	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/feature/routes/inputs"
	"github.com/slipway-project/slipway/internal/kube/corepod"
	"github.com/slipway-project/slipway/internal/kube/notify"
	"github.com/slipway-project/slipway/internal/kube/reflector"
)

// snapshot is all that a table is built from.
type snapshot struct {
	routes   []*routev1.Route
	services []*corev1.Service
	slices   []*discoveryv1.EndpointSlice
	pods     []*corev1.Pod
	inputs   admit.Inputs
	// serviceCA is a PEM bundle, and domain is that of generated hosts.
	serviceCA, domain string
}

// cluster is the router's copy of the objects that it needs.
type cluster struct {
	core    corev1client.CoreV1Interface
	changed notify.Signal

	routes    *reflector.Cache[*routev1.Route]
	services  *reflector.Cache[*corev1.Service]
	slices    *reflector.Cache[*discoveryv1.EndpointSlice]
	pods      *reflector.Cache[*corev1.Pod]
	serviceCA *reflector.Cache[*corev1.ConfigMap]
	domains   *reflector.Cache[*unstructured.Unstructured]
	inputs    *inputs.Inputs
}

func follow(ctx context.Context, config *rest.Config, namespace string, concerns func(namespace string) bool) (*cluster, error) {
	protobuf := rest.CopyConfig(config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	core, coreErr := corev1client.NewForConfig(protobuf)
	discovery, discoveryErr := discoveryv1client.NewForConfig(protobuf)
	objects, objectsErr := dynamic.NewForConfig(config)
	routes, routesErr := routeClient(config)
	if err := errors.Join(coreErr, discoveryErr, objectsErr, routesErr); err != nil {
		return nil, fmt.Errorf("making the router's clients: %w", err)
	}

	c := &cluster{core: core, changed: notify.New()}
	always := func(string) { c.changed.Send() }
	ifConcerned := func(namespace string) {
		if concerns(namespace) {
			c.changed.Send()
		}
	}
	all := func(client cache.Getter, resource string) *cache.ListWatch {
		return cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	}
	bundle := cache.NewListWatchFromClient(core.RESTClient(), "configmaps", namespace, fields.OneTermEqualSelector("metadata.name", project.ServiceCAConfigMap))

	c.routes = reflector.Start(ctx, all(routes, "routes"), &routev1.Route{}, nil, always)
	c.services = reflector.Start(ctx, all(core.RESTClient(), "services"), &corev1.Service{}, trimService, ifConcerned)
	c.slices = reflector.Start(ctx, all(discovery.RESTClient(), "endpointslices"), &discoveryv1.EndpointSlice{}, nil, ifConcerned)
	c.pods = reflector.Start(ctx, all(core.RESTClient(), "pods"), &corev1.Pod{}, trimPod, ifConcerned)
	c.serviceCA = reflector.Start(ctx, bundle, &corev1.ConfigMap{}, nil, always)
	c.domains = inputs.Specs(ctx, objects.Resource(configv1.GroupVersion.WithResource("ingresses")), c.changed.Send)

	var err error
	c.inputs, err = inputs.Follow(ctx, config, c.changed.Send)
	return c, err
}

func routeClient(config *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := routev1.Install(scheme); err != nil {
		return nil, err
	}

	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &routev1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientFor(config)
}

func trimService(service *corev1.Service) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name, UID: service.UID, Annotations: idling.Annotations(service)},
		Spec:       corev1.ServiceSpec{Ports: service.Spec.Ports, ClusterIPs: service.Spec.ClusterIPs},
	}
}

func trimPod(pod *corev1.Pod) *corev1.Pod {
	kept := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, DeletionTimestamp: pod.DeletionTimestamp}}
	// A pod that has ended still shows its address, which may be another's by now.
	if !corepod.Ended(pod) {
		kept.Status.PodIPs, kept.Status.HostIPs = pod.Status.PodIPs, pod.Status.HostIPs
	}
	return kept
}

func (c *cluster) synced() bool {
	return c.routes.Synced() && c.services.Synced() && c.slices.Synced() && c.pods.Synced() &&
		c.serviceCA.Synced() && c.domains.Synced() && c.inputs.Synced()
}

func (c *cluster) snapshot() snapshot {
	s := snapshot{routes: c.routes.List(), services: c.services.List(), slices: c.slices.List(), pods: c.pods.List(), inputs: c.inputs}
	for _, bundle := range c.serviceCA.List() {
		s.serviceCA = bundle.Data[project.ServiceCAKey]
	}

	if config, found := c.domains.Get(types.NamespacedName{Name: "cluster"}); found {
		domain, _, _ := unstructured.NestedString(config.Object, "spec", "domain")
		appsDomain, _, _ := unstructured.NestedString(config.Object, "spec", "appsDomain")
		s.domain = cmp.Or(appsDomain, domain)
	}
	return s
}
