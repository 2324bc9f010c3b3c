package router

import (
	"net"
	"slices"
	"strconv"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/domain/idling"
	"github.com/slipway-project/slipway/internal/domain/project"
)

// index knows the pods behind each service, and whose each address is.
type index struct {
	services map[types.NamespacedName]*corev1.Service
	slices   map[types.NamespacedName][]*discoveryv1.EndpointSlice
	// pods goes by address. Those on a node's network share one.
	pods map[string][]*corev1.Pod
	// shared holds the addresses of nodes and Services, which may lead to any project.
	shared map[string]bool
}

func newIndex(s snapshot) index {
	x := index{
		services: map[types.NamespacedName]*corev1.Service{}, slices: map[types.NamespacedName][]*discoveryv1.EndpointSlice{},
		pods: map[string][]*corev1.Pod{}, shared: map[string]bool{},
	}

	for _, service := range s.services {
		x.services[types.NamespacedName{Namespace: service.Namespace, Name: service.Name}] = service
		for _, ip := range service.Spec.ClusterIPs {
			x.shared[ip] = true
		}
	}
	for _, slice := range s.slices {
		// Kubernetes keeps loopback and link-local addresses out of slices, but cannot check a name.
		if slice.AddressType != discoveryv1.AddressTypeFQDN {
			service := types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
			x.slices[service] = append(x.slices[service], slice)
		}
	}
	for _, pod := range s.pods {
		for _, ip := range pod.Status.PodIPs {
			x.pods[ip.IP] = append(x.pods[ip.IP], pod)
		}
		for _, ip := range pod.Status.HostIPs {
			x.shared[ip.IP] = true
		}
	}
	return x
}

// endpoints are where a route may send the requests for one of its services.
type endpoints struct {
	// addresses are those of the ready pods or, with none, of those that still serve while they stop.
	addresses []string
	// settling is set if a slice lags behind its pods, so that a better one is on its way.
	settling bool
	// manual is set if an endpoint names no pod.
	manual bool
}

func (x index) endpoints(service types.NamespacedName, want *routev1.RoutePort) (found endpoints) {
	var ready, stopping []string
	for _, slice := range x.slices[service] {
		ports := x.ports(service, slice, want)
		for _, e := range slice.Endpoints {
			isReady := ptr.Deref(e.Conditions.Ready, true)
			if len(e.Addresses) == 0 || !isReady && !ptr.Deref(e.Conditions.Serving, false) || !x.usable(service.Namespace, e, &found) {
				continue
			}

			for _, port := range ports {
				address := net.JoinHostPort(e.Addresses[0], strconv.Itoa(int(port)))
				if isReady {
					ready = append(ready, address)
				} else {
					stopping = append(stopping, address)
				}
			}
		}
	}

	if len(ready) == 0 && !found.settling && !x.held(service) {
		ready = stopping
	}
	slices.Sort(ready)
	found.addresses = slices.Compact(ready)
	return found
}

// usable checks an endpoint against the pods, and notes in found what it learns.
func (x index) usable(namespace string, e discoveryv1.Endpoint, found *endpoints) bool {
	pods := x.pods[e.Addresses[0]]
	if e.TargetRef == nil || e.TargetRef.Kind != "Pod" {
		found.manual = true
		own := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Namespace == namespace })
		return own || systemNamespace(namespace) || len(pods) == 0 && !x.shared[e.Addresses[0]]
	}

	// A slice can outlive its pod, whose address then goes to anyone's.
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Namespace == namespace && pod.Name == e.TargetRef.Name })
	// The kubelet hears of a deletion before the slice does, and a request that meets the app's shutdown is lost.
	if i < 0 || pods[i].DeletionTimestamp != nil && !ptr.Deref(e.Conditions.Terminating, false) {
		found.settling = true
		return false
	}
	return true
}

// systemNamespace reports whether a namespace is one that no tenant can ask for. Their Services may lead anywhere.
func systemNamespace(namespace string) bool {
	return namespace == corev1.NamespaceDefault || project.Reserved(namespace)
}

// ports finds the pods' ports. With no wish that is all of them, as on OpenShift. A name is that of
// a service's port. A number is the pods', or failing that the service's.
func (x index) ports(service types.NamespacedName, slice *discoveryv1.EndpointSlice, want *routev1.RoutePort) []int32 {
	find := func(match func(name string, number int32) bool) (ports []int32) {
		for _, p := range slice.Ports {
			if p.Port != nil && ptr.Deref(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP && match(ptr.Deref(p.Name, ""), *p.Port) {
				ports = append(ports, *p.Port)
			}
		}
		return ports
	}

	ports := find(func(name string, number int32) bool {
		return want == nil || want.TargetPort.String() == name || want.TargetPort.String() == strconv.Itoa(int(number))
	})
	if len(ports) > 0 || want == nil || x.services[service] == nil {
		return ports
	}

	for _, p := range x.services[service].Spec.Ports {
		if want.TargetPort == intstr.FromInt32(p.Port) || want.TargetPort == p.TargetPort {
			ports = append(ports, find(func(name string, _ int32) bool { return name == p.Name })...)
		}
	}
	return ports
}

// held reports whether a service is idle or waking.
func (x index) held(service types.NamespacedName) bool {
	return x.services[service] != nil && idling.Held(x.services[service])
}
