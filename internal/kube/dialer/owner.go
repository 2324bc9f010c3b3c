package dialer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/corepod"
)

var errOtherProject = fmt.Errorf("%w: it belongs to another project; an administrator can allow it in the ConfigMap %s", ErrDenied, ConfigMapName)

// registryServices lead to the built-in registry, which serves all projects and checks each request itself.
var registryServices = []client.ObjectKey{{Namespace: "openshift-image-registry", Name: "image-registry"}, {Namespace: "default", Name: "docker-registry"}}

// check refuses an address that the policy denies, or that leads into another project.
func (d *Dialer) check(ctx context.Context, policy Policy, addr netip.Addr) error {
	addr = addr.Unmap().WithZone("")
	if err := policy.check(addr); err != nil || d.cluster == nil || contains(policy.Allow, addr) {
		return err
	}

	service, err := d.serviceAt(ctx, addr)
	switch {
	case err != nil:
		return err
	case service.Name == "":
		return d.checkPods(ctx, addr)
	case slices.Contains(registryServices, service):
		return nil
	case service.Namespace != d.project:
		return errOtherProject
	}
	return d.checkEndpoints(ctx, policy, service)
}

// serviceAt returns the Service whose cluster IP addr is, or an empty key.
func (d *Dialer) serviceAt(ctx context.Context, addr netip.Addr) (client.ObjectKey, error) {
	var allocated networkingv1.IPAddress
	if err := d.cluster.Get(ctx, client.ObjectKey{Name: addr.String()}, &allocated); client.IgnoreNotFound(err) != nil {
		return client.ObjectKey{}, fmt.Errorf("looking for a Service at %s: %w", addr, err)
	}

	if owner := allocated.Spec.ParentRef; owner != nil {
		return client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}, nil
	}
	return client.ObjectKey{}, nil
}

// checkEndpoints looks behind a Service, whose endpoints may be stale or written by hand.
func (d *Dialer) checkEndpoints(ctx context.Context, policy Policy, service client.ObjectKey) error {
	var list discoveryv1.EndpointSliceList
	if err := d.cluster.List(ctx, &list, client.InNamespace(service.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service.Name}); err != nil {
		return fmt.Errorf("reading the endpoints of Service %s: %w", service, err)
	}

	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			for _, address := range endpoint.Addresses {
				addr, err := netip.ParseAddr(address)
				if err != nil || contains(policy.Allow, addr) {
					continue // Services do not forward to names.
				}
				if err := policy.check(addr); err != nil {
					return err
				}
				if err := d.checkPods(ctx, addr); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (d *Dialer) checkPods(ctx context.Context, addr netip.Addr) error {
	// A selector sees only a pod's first address, which on a dual-stack cluster is rarely the IPv6 one.
	var narrow []client.ListOption
	if addr.Is4() || !addr.IsPrivate() {
		narrow = append(narrow, client.MatchingFields{"status.podIP": addr.String()})
	}
	var pods corev1.PodList
	if err := d.cluster.List(ctx, &pods, narrow...); err != nil {
		return fmt.Errorf("looking for a pod at %s: %w", addr, err)
	}

	for _, pod := range pods.Items {
		ended := corepod.Ended(&pod)
		if !ended && pod.Namespace != d.project && slices.Contains(pod.Status.PodIPs, corev1.PodIP{IP: addr.String()}) {
			return errOtherProject
		}
	}
	return nil
}
