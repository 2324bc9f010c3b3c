// Package catalog is the service catalog: it offers what Open Service Brokers list, orders it, and
// hands the credentials to workloads. This package puts its parts together.
package catalog

import (
	"context"
	"embed"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/catalog/binding"
	"github.com/slipway-project/slipway/internal/feature/catalog/instance"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/operation"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/dialer"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// Manifests holds the CRDs, the roles and the webhook's configuration.
//
//go:embed manifests
var Manifests embed.FS

// Options are what the controllers need beside their manager.
type Options struct {
	// Namespace is the platform's own.
	Namespace string
	// Guard dials namespaced brokers.
	Guard  *dialer.Dialer
	Events *events.Recorder
	Timing status.Timing
}

// Setup adds the catalog's controllers.
func Setup(ctx context.Context, mgr manager.Manager, opts Options) error {
	live, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}

	brokers := &offering.Directory{Client: mgr.GetClient(), Cache: mgr.GetCache(), Live: live, Guard: opts.Guard, Namespace: opts.Namespace}
	if err := offering.Setup(ctx, mgr, brokers, opts.Events, opts.Timing); err != nil {
		return err
	}
	env := &operation.Env{Client: mgr.GetClient(), Cache: mgr.GetCache(), Live: live, Brokers: brokers, Events: opts.Events, Timing: opts.Timing}
	if err := instance.Setup(ctx, mgr, env); err != nil {
		return err
	}
	return binding.Setup(ctx, mgr, env)
}
