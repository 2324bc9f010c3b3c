package platform

import (
	"context"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/kube/notify"
	"github.com/slipway-project/slipway/internal/kube/reflector"
	"github.com/slipway-project/slipway/internal/platform/install"
)

// keepFronts copies the endpoints of the platform's own Service to its Services
// in other namespaces, which no selector can reach from there.
func (s *setup) keepFronts(ctx context.Context) error {
	objects, err := install.Render(s.env.contents, install.Endpoint{})
	if err != nil {
		return err
	}
	objects = install.Fronts(objects)

	own := cache.NewFilteredListWatchFromClient(s.env.Kube.DiscoveryV1().RESTClient(), "endpointslices", s.env.Namespace,
		func(o *metav1.ListOptions) { o.LabelSelector = discoveryv1.LabelServiceName + "=" + install.Name })
	changed := notify.New()
	sources := reflector.Start(ctx, own, &discoveryv1.EndpointSlice{}, nil, func(string) { changed.Send() })

	for pause := repairPeriod; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(pause):
		}
		pause = repairPeriod
		if err := s.mirror(ctx, objects, sources.List()); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Pointing Services at the platform failed")
			pause = 5 * time.Second
		}
	}
}

func (s *setup) mirror(ctx context.Context, fronts []install.Object, sources []*discoveryv1.EndpointSlice) error {
	var endpoints []discoveryv1.Endpoint
	for _, source := range sources {
		for _, e := range source.Endpoints {
			endpoints = append(endpoints, discoveryv1.Endpoint{Addresses: e.Addresses, Conditions: e.Conditions, NodeName: e.NodeName})
		}
	}
	slices, err := install.Slices(fronts, install.PodPorts, endpoints)
	if err != nil {
		return err
	}
	return s.cluster.Apply(ctx, slices)
}
