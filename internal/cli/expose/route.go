package expose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// routeTo returns the route that the flags describe.
func routeTo(service *corev1.Service, flag func(string) string) (*routev1.Route, error) {
	port, err := choosePort(service, cmp.Or(flag("target-port"), flag("port")))
	if err != nil {
		return nil, err
	}
	route := &routev1.Route{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(flag("name"), service.Name), Labels: service.Labels},
		Spec: routev1.RouteSpec{
			Host: flag("hostname"), Path: flag("path"), Port: &routev1.RoutePort{TargetPort: port},
			To: routev1.RouteTargetReference{Kind: "Service", Name: service.Name, Weight: new(int32(100))},
		},
	}
	if flag("labels") != "" {
		if route.Labels, err = labels.ConvertSelectorToLabelsMap(flag("labels")); err != nil {
			return nil, fmt.Errorf("--labels: %w", err)
		}
	}
	switch termination := routev1.TLSTerminationType(flag("tls")); termination {
	case "":
	case routev1.TLSTerminationEdge, routev1.TLSTerminationPassthrough:
		route.Spec.TLS = &routev1.TLSConfig{Termination: termination, InsecureEdgeTerminationPolicy: routev1.InsecureEdgeTerminationPolicyRedirect}
	default:
		return nil, fmt.Errorf("--tls must be edge or passthrough, not %q; other routes are written as manifests", termination)
	}
	return route, nil
}

// choosePort takes a port by its name or either of its numbers, and by default the first.
func choosePort(service *corev1.Service, want string) (intstr.IntOrString, error) {
	var choices []string
	for _, p := range service.Spec.Ports {
		if p.Protocol != corev1.ProtocolTCP {
			continue
		}
		number := strconv.Itoa(int(p.Port))
		switch {
		case want != "" && !slices.Contains([]string{p.Name, number, p.TargetPort.String()}, want):
			choices = append(choices, cmp.Or(p.Name, number))
		case p.Name != "":
			return intstr.FromString(p.Name), nil
		default:
			return p.TargetPort, nil
		}
	}
	if len(choices) == 0 {
		return intstr.IntOrString{}, fmt.Errorf("service %q has no TCP port", service.Name)
	}
	return intstr.IntOrString{}, fmt.Errorf("service %q has no port %s; its ports are %s", service.Name, want, strings.Join(choices, ", "))
}
