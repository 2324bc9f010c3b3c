package bundle

import (
	"context"

	"github.com/slipway-project/slipway/internal/feature/brokers"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/osb"
)

// maxRecord leaves room in a Secret for the results of the operations that are accepted.
const maxRecord = 600 << 10

// Bind hands out the credentials of the provision, or notes that the bundle is to make some.
func (b *Broker) Bind(ctx context.Context, req *osb.BindRequest) (out *osb.BindResponse, err error) {
	request := brokers.Digest(req.Parameters)
	err = b.records.Modify(ctx, req.InstanceID, func(inst *record.Instance) (err error) {
		binding := inst.Bindings[req.BindingID]
		out = &osb.BindResponse{Exists: binding != nil}
		switch op := inst.Operation; {
		case inst.Gone:
			return brokers.ErrNoInstance
		case op.Pending() && op.Action != record.Update:
			return busyWith(op)
		case !inst.Ready:
			return brokers.ErrUnprocessable.Describe("the instance was never provisioned")
		case binding == nil:
			binding = &record.Held{Request: request}
			err = b.admitBinding(ctx, inst, binding, req)
		case binding.Request != request:
			return osb.ErrConflict.Describe("a binding with this id and other parameters exists")
		case binding.Operation.Pending() && binding.Operation.Action != record.Bind:
			return busyWith(binding.Operation)
		}
		if err == nil && !binding.Ready && !binding.Operation.Pending() {
			err = b.ask(ctx, inst, record.Bind, req.Target, req.AcceptsIncomplete)
		}
		if out.Progress = progressOf(binding.Operation); binding.Ready {
			out.Credentials = credentialsOf(inst, binding)
		}
		return err
	})
	return out, err
}

func (b *Broker) admitBinding(ctx context.Context, inst *record.Instance, binding *record.Held, req *osb.BindRequest) error {
	cfg, err := b.settings.Load(ctx)
	if err != nil {
		return err
	}
	bundle, err := b.newest(ctx, inst)
	if err != nil {
		return err
	}
	plan := bundle.Spec.Plan(inst.Plan)
	if plan == nil {
		plan = &apb.Plan{} // It has been withdrawn.
	}
	launches := cfg.Broker.LaunchOnBind || bundle.Spec.LaunchOnBind
	switch {
	case !bundle.Spec.CanBind(plan):
		return osb.ErrBadRequest.Describe("plan %q of %s cannot be bound", inst.Plan, bundle.Class)
	case req.PredecessorBindingID != "":
		return osb.ErrBadRequest.Describe("this broker's bindings are not rotatable; make a new one")
	case !launches && inst.Credentials == nil:
		return osb.ErrBadRequest.Describe("the bundle gave no credentials when it provisioned, and launch_apb_on_bind is off")
	case inst.Size() > maxRecord:
		return brokers.ErrUnprocessable.Describe("the instance has as many bindings as the broker can store; delete some")
	}
	if err := checkDeclared(bundle, plan.BindParameters, req.Parameters); err != nil {
		return err
	}

	inst.Bindings = merged(inst.Bindings, map[string]*record.Held{req.BindingID: binding})
	if binding.Ready = !launches; launches {
		binding.Parameters, err = complete(bundle, plan.BindParameters, req.Parameters)
	}
	return err
}

func credentialsOf(inst *record.Instance, binding *record.Held) map[string]any {
	if binding.Credentials != nil {
		return binding.Credentials
	}
	return inst.Credentials
}

// Unbind forgets a binding. If the bundle ran to make it, it first runs to undo that.
func (b *Broker) Unbind(ctx context.Context, req *osb.DeleteRequest) (out *osb.Progress, err error) {
	err = b.records.Modify(ctx, req.InstanceID, func(inst *record.Instance) (err error) {
		binding := inst.Bindings[req.BindingID]
		switch {
		case binding == nil:
			return osb.ErrGone
		case binding.Operation.Pending() && binding.Operation.Action == record.Unbind:
		case inst.Runs(binding.Operation):
			return busyWith(binding.Operation)
		case inst.Operation.Pending() && inst.Operation.Action == record.Deprovision:
			return busyWith(inst.Operation)
		case binding.Touched:
			err = b.ask(ctx, inst, record.Unbind, req.Target, req.AcceptsIncomplete)
		default:
			binding.Operation = nil
			delete(inst.Bindings, req.BindingID)
		}
		out = new(progressOf(binding.Operation))
		return err
	})
	return out, err
}

// GetBinding returns the credentials of a binding that is made.
func (b *Broker) GetBinding(ctx context.Context, req *osb.GetRequest) (*osb.Binding, error) {
	inst, err := b.records.Get(ctx, record.Key(req.InstanceID))
	if err != nil {
		return nil, err
	}
	binding := inst.Bindings[req.BindingID]
	if binding == nil || !binding.Ready {
		return nil, osb.ErrNotFound.Describe("the broker has no such binding")
	}
	return &osb.Binding{Credentials: credentialsOf(inst, binding)}, nil
}
