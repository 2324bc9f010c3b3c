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
)

// directory knows the pods behind each service.
type directory struct {
	ports  map[types.NamespacedName][]corev1.ServicePort
	slices map[types.NamespacedName][]*discoveryv1.EndpointSlice
}

func newDirectory(services []corev1.Service, endpoints []discoveryv1.EndpointSlice) directory {
	d := directory{map[types.NamespacedName][]corev1.ServicePort{}, map[types.NamespacedName][]*discoveryv1.EndpointSlice{}}
	for i := range services {
		d.ports[types.NamespacedName{Namespace: services[i].Namespace, Name: services[i].Name}] = services[i].Spec.Ports
	}
	for i := range endpoints {
		// Kubernetes keeps loopback and link-local addresses out of slices, but cannot check a name.
		if slice := &endpoints[i]; slice.AddressType != discoveryv1.AddressTypeFQDN {
			d.slices[serviceOf(slice)] = append(d.slices[serviceOf(slice)], slice)
		}
	}
	return d
}

func serviceOf(slice *discoveryv1.EndpointSlice) types.NamespacedName {
	return types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
}

// addresses returns a service's ready pods or, with none, those that still serve while they stop.
func (d directory) addresses(service types.NamespacedName, want *routev1.RoutePort) []string {
	var ready, stopping []string
	for _, slice := range d.slices[service] {
		port := portOf(slice, d.ports[service], want)
		for _, e := range slice.Endpoints {
			if port == 0 || len(e.Addresses) == 0 {
				continue
			}
			address := net.JoinHostPort(e.Addresses[0], strconv.Itoa(int(port)))
			if ptr.Deref(e.Conditions.Ready, true) {
				ready = append(ready, address)
			} else if ptr.Deref(e.Conditions.Serving, false) {
				stopping = append(stopping, address)
			}
		}
	}
	if len(ready) == 0 {
		ready = stopping
	}
	slices.Sort(ready)
	return slices.Compact(ready)
}

// portOf finds the pods' port. A name is that of a service's port. A number is the pods', or failing that the service's.
func portOf(slice *discoveryv1.EndpointSlice, declared []corev1.ServicePort, want *routev1.RoutePort) int32 {
	find := func(match func(name string, number int32) bool) int32 {
		for _, p := range slice.Ports {
			if p.Port != nil && ptr.Deref(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP && match(ptr.Deref(p.Name, ""), *p.Port) {
				return *p.Port
			}
		}
		return 0
	}
	if want != nil {
		target := want.TargetPort
		port := find(func(name string, number int32) bool {
			return target == intstr.FromString(name) || target == intstr.FromInt32(number) || target == intstr.FromString(strconv.Itoa(int(number)))
		})
		if port != 0 {
			return port
		}
	}
	for _, p := range declared {
		if want == nil || want.TargetPort == intstr.FromInt32(p.Port) || want.TargetPort == p.TargetPort {
			if port := find(func(name string, _ int32) bool { return name == p.Name }); port != 0 {
				return port
			}
		}
	}
	return 0
}
