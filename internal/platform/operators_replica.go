package platform

import (
	"context"
	"errors"
	"strconv"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/operands"
	"github.com/slipway-project/slipway/internal/feature/operators/render"
)

// replica applies the operators' settings that hold for each process, leader or not.
type replica struct {
	env    *Env
	client *operators.Client
	// least is the verbosity that the process was started with.
	least int
}

func (r replica) follow(ctx context.Context) (busy bool, err error) {
	for _, kind := range kinds.Operators() {
		obj, err := r.client.Read(ctx, kind)
		if err != nil {
			return false, err
		}
		spec, _ := operators.Section[operators.Spec](obj, "spec") // Its operator reports one that cannot be read.
		status, _ := operators.Section[operators.Status](obj, "status")
		if err := r.setLevels(kind, spec); err != nil {
			return false, err
		}
		switch {
		case kind == kinds.ImageRegistry:
			r.env.registryRemoved.Store(operands.RegistryRemoved(spec, &status))
		case kind == kinds.CatalogAPIServer && status.Removed:
			if err := r.forgetCatalog(ctx); err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

func (r replica) setLevels(kind *kinds.Kind, spec operators.Spec) error {
	controls := r.env.controls[kind]
	operand, operator := max(r.least, render.Verbosity(spec.LogLevel)), max(r.least, render.Verbosity(spec.OperatorLogLevel))
	if changed := controls.OperandLog.Set(operand); !controls.OperatorLog.Set(operator) && !changed {
		return nil
	}
	klog.InfoS("Changing the log levels", "of", kind.Name, "operand", operand, "operator", operator)
	if kind != kinds.OpenShiftAPIServer {
		return nil
	}
	// The API server's library, like all that has no logger of its own, goes by the level of the process.
	return new(klog.Level).Set(strconv.Itoa(operand))
}

// flagVerbosity returns the level of the process.
func flagVerbosity() (verbosity int) {
	for verbosity < 10 && klog.V(klog.Level(verbosity+1)).Enabled() {
		verbosity++
	}
	return verbosity
}

// forgetCatalog ends the shared watches of an API that is off. They would fill the log, and be stale for a while after its return.
func (r replica) forgetCatalog(ctx context.Context) (err error) {
	for name := range r.env.Scheme.KnownTypes(sc.GroupVersion) {
		blank, _ := r.env.Scheme.New(sc.GroupVersion.WithKind(name))
		if obj, ok := blank.(client.Object); ok {
			err = errors.Join(err, r.env.Cache.RemoveInformer(ctx, obj))
		}
	}
	return err
}
