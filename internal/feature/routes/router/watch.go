package router

import (
	"context"
	"fmt"
	"net"

	routev1 "github.com/openshift/api/route/v1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Run follows the cluster and serves until ctx ends. Until it knows the routes, clients wait to be accepted.
func (r *Router) Run(ctx context.Context, cluster cache.Cache, plain, secure net.Listener) error {
	changed := make(chan struct{}, 1)
	notify := func(obj any) {
		if r.matters(obj) {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
	handler := toolscache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(old, obj any) { notify(old); notify(obj) }}
	for _, kind := range []client.Object{&routev1.Route{}, &corev1.Service{}, &discoveryv1.EndpointSlice{}} {
		informer, err := cluster.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(handler)
		}
		if err != nil {
			return unlessStopped(ctx, fmt.Errorf("watching %T: %w", kind, err))
		}
	}
	if err := r.refresh(ctx, cluster); err != nil {
		return unlessStopped(ctx, err)
	}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return r.serve(running, plain, secure) })
	group.Go(func() error {
		for {
			select {
			case <-running.Done():
				return nil
			case <-changed:
				if err := r.refresh(running, cluster); err != nil {
					return err
				}
			}
		}
	})
	return unlessStopped(ctx, group.Wait())
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// matters spares a new table for the many services that no route names. While one is being built, any might be named.
func (r *Router) matters(obj any) bool {
	if r.building.Load() {
		return true
	}
	current := r.table.Load()
	switch obj := obj.(type) {
	case *corev1.Service:
		return current == nil || current.services[client.ObjectKeyFromObject(obj)]
	case *discoveryv1.EndpointSlice:
		return current == nil || current.services[serviceOf(obj)]
	}
	return true
}

func (r *Router) refresh(ctx context.Context, cluster client.Reader) error {
	r.building.Store(true)
	defer r.building.Store(false)
	var (
		routes   routev1.RouteList
		services corev1.ServiceList
		slices   discoveryv1.EndpointSliceList
	)
	for _, list := range []client.ObjectList{&routes, &services, &slices} {
		if err := cluster.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("reading %T: %w", list, err)
		}
	}
	r.update(routes.Items, newDirectory(services.Items, slices.Items))
	return nil
}
