package install

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-project/slipway/internal/kube/apply"
)

// FrontAnnotation, set to "true" on a Service without a selector, puts it in
// front of the platform. Each targetPort is the name of a listener.
const FrontAnnotation = "slipway.internal/front"

// The listeners of the platform and the router.
const (
	APIPort       = "api"
	RegistryPort  = "registry"
	RouterPort    = "router"
	RouterTLSPort = "router-tls"
	ConsolePort   = "console"
)

// PodPorts are the numbers of the platform's listeners in a pod.
var PodPorts = map[string]int32{APIPort: 9443, RegistryPort: 5000, ConsolePort: 9000}

func isFront(obj Object) bool {
	return obj.GetKind() == "Service" && obj.GetAnnotations()[FrontAnnotation] == "true"
}

// selectPods gives obj a selector if it is a front that can have one: selectors do not cross namespaces.
func (at Endpoint) selectPods(obj Object) error {
	if !at.inPods() || !isFront(obj) || obj.GetNamespace() != Namespace {
		return nil
	}
	return unstructured.SetNestedStringMap(obj.Object, podLabels(Name), "spec", "selector")
}

// Fronts returns the Services among objects that are in front of the platform.
func Fronts(objects []Object) []Object {
	return slices.DeleteFunc(slices.Clone(objects), func(obj Object) bool { return !isFront(obj) })
}

// FrontHosts returns the names by which the cluster reaches the platform.
func FrontHosts(objects []Object) []string {
	var hosts []string
	for _, obj := range Fronts(objects) {
		host := obj.GetName() + "." + obj.GetNamespace() + ".svc"
		hosts = append(hosts, host, host+".cluster.local")
	}
	return hosts
}

// Slices returns an EndpointSlice for each front among objects that has no selector.
func Slices(objects []Object, ports map[string]int32, endpoints []discoveryv1.Endpoint) ([]Object, error) {
	var typed []any
	for _, obj := range Fronts(objects) {
		var service corev1.Service
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &service); err != nil {
			return nil, fmt.Errorf("reading %s: %w", apply.Describe(obj), err)
		}
		if service.Spec.Selector != nil {
			continue
		}
		slice := newSlice(&service, endpoints)
		for _, port := range service.Spec.Ports {
			number, known := ports[port.TargetPort.StrVal]
			if !known {
				return nil, fmt.Errorf("%s: targetPort %s is not one of the platform's listeners", apply.Describe(obj), port.TargetPort.String())
			}
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &number, Protocol: new(corev1.ProtocolTCP)})
		}
		typed = append(typed, slice)
	}
	made, err := manifests(typed...)
	return finish(made), err
}

func newSlice(service *corev1.Service, endpoints []discoveryv1.Endpoint) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		TypeMeta: metav1.TypeMeta{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"},
		ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name + "-platform", Labels: map[string]string{
			discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: "slipway.internal",
		}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   append([]discoveryv1.Endpoint{}, endpoints...),
	}
	if len(endpoints) > 0 {
		if address, _ := netip.ParseAddr(endpoints[0].Addresses[0]); address.Is6() {
			slice.AddressType = discoveryv1.AddressTypeIPv6
		}
	}
	return slice
}
