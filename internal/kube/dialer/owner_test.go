package dialer

import (
	"errors"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// No connection is made here: the check alone is asked.
func TestAProjectReachesOnlyItsOwnPodsAndServices(t *testing.T) {
	cluster := fake.NewClientBuilder().WithIndex(&corev1.Pod{}, "status.podIP", func(obj client.Object) []string {
		return []string{obj.(*corev1.Pod).Status.PodIP}
	})
	pod := func(project, name string, phase corev1.PodPhase, ips ...corev1.PodIP) {
		status := corev1.PodStatus{Phase: phase, PodIP: ips[0].IP, PodIPs: ips}
		cluster.WithObjects(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: project, Name: name}, Status: status})
	}
	service := func(project, name, ip, endpoint string) {
		cluster.WithObjects(&networkingv1.IPAddress{
			ObjectMeta: metav1.ObjectMeta{Name: ip},
			Spec:       networkingv1.IPAddressSpec{ParentRef: &networkingv1.ParentReference{Namespace: project, Name: name}},
		}, &discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Namespace: project, Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name}},
			Endpoints:  []discoveryv1.Endpoint{{Addresses: []string{endpoint}}},
		})
	}
	pod("mine", "a", corev1.PodRunning, corev1.PodIP{IP: "192.0.2.1"})
	pod("theirs", "ended", corev1.PodSucceeded, corev1.PodIP{IP: "192.0.2.1"})
	pod("theirs", "b", corev1.PodRunning, corev1.PodIP{IP: "192.0.2.2"}, corev1.PodIP{IP: "fd00::2"})
	service("mine", "a", "198.51.100.1", "192.0.2.1")
	service("theirs", "b", "198.51.100.2", "192.0.2.2")
	service("mine", "detour", "198.51.100.3", "192.0.2.2")
	service("mine", "node", "198.51.100.4", "203.0.113.7")
	service("theirs", "shared", "198.51.100.5", "192.0.2.2")
	service("openshift-image-registry", "image-registry", "198.51.100.6", "203.0.113.7")

	policy := Policy{Deny: []netip.Prefix{netip.MustParsePrefix("203.0.113.7/32")}, Allow: []netip.Prefix{netip.MustParsePrefix("198.51.100.5/32")}}
	d := &Dialer{cluster: cluster.Build()}
	for address, want := range map[string]error{
		"192.0.2.1": nil, "198.51.100.1": nil, "198.51.100.5": nil, "198.51.100.6": nil, "203.0.113.9": nil,
		"192.0.2.2": ErrDenied, "::ffff:192.0.2.2": ErrDenied, "fd00::2": ErrDenied,
		"198.51.100.2": ErrDenied, "198.51.100.3": ErrDenied, "198.51.100.4": ErrDenied,
	} {
		if err := d.For("mine").check(t.Context(), policy, netip.MustParseAddr(address)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", address, err, want)
		}
	}

	if err := d.check(t.Context(), policy, netip.MustParseAddr("192.0.2.1")); !errors.Is(err, ErrDenied) {
		t.Errorf("a dialer of no project reaches a pod: %v", err)
	}
}
