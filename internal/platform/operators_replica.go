package platform

import (
	"context"
	"errors"
	"strconv"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/operators"
	"github.com/slipway-project/slipway/internal/operators/kinds"
	"github.com/slipway-project/slipway/internal/operators/operands"
	"github.com/slipway-project/slipway/internal/operators/render"
)

// replica applies the operators' settings that hold for each process, leader or not.
type replica struct {
	env       *Env
	client    *operators.Client
	verbosity int
}

func (r *replica) follow(ctx context.Context) (busy bool, err error) {
	verbosity := 0
	for _, kind := range kinds.Operators() {
		obj, err := r.client.Read(ctx, kind)
		if err != nil {
			return false, err
		}
		spec, _ := operators.Section[operators.Spec](obj, "spec") // Its operator reports one that cannot be read.
		status, _ := operators.Section[operators.Status](obj, "status")
		// The parts share one process and one log, so the most talkative setting wins.
		verbosity = max(verbosity, render.Verbosity(spec.OperatorLogLevel))
		if kind != kinds.KubeAPIServer {
			verbosity = max(verbosity, render.Verbosity(spec.LogLevel))
		}
		switch {
		case kind == kinds.ImageRegistry:
			operatedParts(r.env).removed.Store("image-registry", operands.RegistryRemoved(spec, &status))
		case kind == kinds.CatalogAPIServer && status.Removed:
			if err := r.forgetCatalog(ctx); err != nil {
				return false, err
			}
		}
	}
	if verbosity == r.verbosity {
		return false, nil
	}
	r.verbosity = verbosity
	klog.FromContext(ctx).Info("Changing the log level", "verbosity", verbosity)
	return false, new(klog.Level).Set(strconv.Itoa(verbosity))
}

// forgetCatalog ends the shared watches of an API that is off. They would fill the log, and be stale for a while after its return.
func (r *replica) forgetCatalog(ctx context.Context) (err error) {
	for name := range r.env.Scheme.KnownTypes(sc.GroupVersion) {
		blank, _ := r.env.Scheme.New(sc.GroupVersion.WithKind(name))
		if obj, ok := blank.(client.Object); ok {
			err = errors.Join(err, r.env.Cache.RemoveInformer(ctx, obj))
		}
	}
	return err
}
