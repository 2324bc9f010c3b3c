package bundle

import (
	"context"
	"maps"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/brokers"
	"github.com/slipway-project/slipway/internal/feature/brokers/access"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/offer"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
	"github.com/slipway-project/slipway/osb"
)

func busyWith(op *record.Operation) error {
	return osb.ErrConcurrency.Describe("the bundle's %s is still in progress", op.Action)
}

func progressOf(op *record.Operation) osb.Progress {
	if !op.Pending() {
		return osb.Progress{}
	}
	return osb.Progress{Async: true, Operation: op.ID}
}

// Catalog offers the bundles that the last scans found.
func (b *Broker) Catalog(ctx context.Context, _ *osb.CatalogRequest) (*osb.Catalog, error) {
	bundles, err := b.bundles.List(ctx)
	catalog := &osb.Catalog{}
	for _, bundle := range bundles {
		catalog.Services = append(catalog.Services, bundle.Spec.Service(bundle.Class, bundle.Hidden...))
	}
	return catalog, err
}

// newest returns the bundle that is to run for an instance: what is offered now, so that pushing a mended
// bundle mends its instances, or else what it ran before.
func (b *Broker) newest(ctx context.Context, inst *record.Instance) (*offer.Bundle, error) {
	offered, err := b.bundles.Get(ctx, apb.ClassID(inst.Bundle.Class))
	if offered != nil || err != nil {
		return offered, err
	}
	return b.retained(ctx, inst)
}

// authorize refuses a user who lacks a right that the sandbox would have. In a project that is being
// deleted nobody has rights any more, and only removal goes ahead.
func (b *Broker) authorize(ctx context.Context, inst *record.Instance, action record.Action, user *osb.User) (sandbox.ProjectPhase, error) {
	phase, err := b.sandboxes.ProjectPhase(ctx, inst)
	if err != nil || (phase != sandbox.Live && action.Removes()) {
		return phase, err
	}
	if phase != sandbox.Live {
		return phase, osb.ErrBadRequest.Describe("project %q is deleted", inst.Project)
	}
	cfg, err := b.settings.Load(ctx)
	if err != nil {
		return phase, err
	}
	if rule := cfg.Broker.UserAuthRule; rule != "" {
		act := access.Act{Namespace: inst.Project, Verb: "create", Group: "automationbroker.io", Resource: rule}
		if err := access.Require(ctx, b.Client, user, act); err != nil {
			return phase, err
		}
	}
	return phase, access.RequireRole(ctx, b.Client, b.Policy, user, inst.Project, cfg.Sandbox.Role)
}

// ask notes an operation for the leader to run.
func (b *Broker) ask(ctx context.Context, inst *record.Instance, action record.Action, target osb.Target, acceptsIncomplete bool) error {
	if !acceptsIncomplete {
		return osb.ErrAsyncRequired.Describe("a bundle takes time to %s", action)
	}
	if _, err := b.authorize(ctx, inst, action, target.User); err != nil {
		return err
	}
	inst.Subject(target.BindingID).Operation = &record.Operation{
		ID: uuid.NewString(), Action: action, Binding: target.BindingID, User: target.User, Asked: time.Now(), State: osb.InProgress,
	}
	return nil
}

// Provision notes a new instance.
func (b *Broker) Provision(ctx context.Context, req *osb.ProvisionRequest) (out *osb.ProvisionResponse, err error) {
	request := brokers.Digest(req.ServiceID, req.PlanID, req.Context.Namespace, req.Parameters)
	err = b.records.Modify(ctx, req.InstanceID, func(inst *record.Instance) (err error) {
		switch op := inst.Operation; {
		case inst.Gone:
			inst.Request = request
			err = b.admit(ctx, inst, req)
		case inst.Request != request:
			return osb.ErrConflict.Describe("an instance with this id and other attributes exists")
		case op.Pending() && op.Action != record.Provision:
			return busyWith(op)
		}
		if err == nil && !inst.Ready && !inst.Operation.Pending() {
			err = b.ask(ctx, inst, record.Provision, req.Target, req.AcceptsIncomplete)
		}
		out = &osb.ProvisionResponse{Progress: progressOf(inst.Operation), Exists: inst.Ready, DashboardURL: inst.DashboardURL}
		return err
	})
	return out, err
}

func (b *Broker) admit(ctx context.Context, inst *record.Instance, req *osb.ProvisionRequest) error {
	bundle, err := b.bundles.Get(ctx, req.ServiceID)
	if err != nil {
		return err
	}
	if bundle == nil || bundle.PlanByID(req.PlanID) == nil {
		return osb.ErrBadRequest.Describe("the broker offers no plan %q of a service %q", req.PlanID, req.ServiceID)
	}
	if req.Context.Namespace == "" {
		return osb.ErrBadRequest.Describe("the context needs a namespace")
	}

	project, plan := &corev1.Namespace{}, bundle.PlanByID(req.PlanID)
	if err := b.Client.Get(ctx, client.ObjectKey{Name: req.Context.Namespace}, project); apierrors.IsNotFound(err) {
		return osb.ErrBadRequest.Describe("project %q does not exist", req.Context.Namespace)
	} else if err != nil {
		return err
	}
	if err := checkDeclared(bundle, plan.Parameters, req.Parameters); err != nil {
		return err
	}

	inst.Gone, inst.Project, inst.ProjectUID, inst.Bundle, inst.Plan = false, project.Name, project.UID, *bundle, plan.Name
	inst.Parameters, err = complete(bundle, plan.Parameters, req.Parameters)
	return err
}

// Update notes a change of plan or parameters.
func (b *Broker) Update(ctx context.Context, req *osb.UpdateRequest) (out *osb.UpdateResponse, err error) {
	out = &osb.UpdateResponse{}
	err = b.records.Modify(ctx, req.InstanceID, func(inst *record.Instance) error {
		op := inst.Operation
		switch {
		case inst.Gone:
			return brokers.ErrNoInstance
		case op.Pending() && op.Action != record.Update:
			return busyWith(op)
		case !inst.Ready:
			return brokers.ErrUnprocessable.Describe("the instance was never provisioned")
		}
		bundle, err := b.newest(ctx, inst)
		if err != nil {
			return err
		}
		plan, parameters, err := changed(bundle, inst, req)
		if err != nil {
			return err
		}
		switch wanted := brokers.Digest(plan, parameters); {
		case op.Pending() && wanted != brokers.Digest(op.Plan, op.Parameters):
			return busyWith(op)
		case op.Pending():
		case wanted == brokers.Digest(inst.Plan, inst.Parameters) && op.State == osb.Succeeded:
			// After a failure the bundle does run, to undo what may be half done.
		default:
			if err := b.ask(ctx, inst, record.Update, req.Target, req.AcceptsIncomplete); err != nil {
				return err
			}
			inst.Operation.Plan, inst.Operation.Parameters = plan, parameters
		}
		out.Progress = progressOf(inst.Operation)
		return nil
	})
	return out, err
}

// Deprovision notes that an instance is to go. Bindings that the platform has abandoned go with it.
func (b *Broker) Deprovision(ctx context.Context, req *osb.DeleteRequest) (out *osb.Progress, err error) {
	err = b.records.Modify(ctx, req.InstanceID, func(inst *record.Instance) (err error) {
		if inst.Gone {
			return osb.ErrGone
		}
		for _, op := range inst.Pending() {
			if op.Action != record.Deprovision && (op.Binding != "" || inst.Runs(op)) {
				return busyWith(op)
			}
		}
		switch op := inst.Operation; {
		case op.Pending() && op.Action == record.Deprovision:
		case inst.Touched:
			err = b.ask(ctx, inst, record.Deprovision, req.Target, req.AcceptsIncomplete)
		default:
			inst.Forget()
		}
		out = new(progressOf(inst.Operation))
		return err
	})
	return out, err
}

// GetInstance returns a provisioned instance, without its parameters, which may be secret.
func (b *Broker) GetInstance(ctx context.Context, req *osb.GetRequest) (*osb.Instance, error) {
	inst, err := b.records.Get(ctx, record.Key(req.InstanceID))
	switch {
	case err != nil:
		return nil, err
	case !inst.Ready:
		return nil, brokers.ErrNoInstance
	case inst.Operation.Pending() && inst.Operation.Action == record.Update:
		return nil, busyWith(inst.Operation)
	}
	return &osb.Instance{ServiceID: apb.ClassID(inst.Bundle.Class), PlanID: apb.PlanID(inst.Bundle.Class, inst.Plan), DashboardURL: inst.DashboardURL}, nil
}

// LastOperation reports on the newest operation of an instance or a binding.
func (b *Broker) LastOperation(ctx context.Context, req *osb.LastOperationRequest) (*osb.LastOperation, error) {
	inst, err := b.records.Get(ctx, record.Key(req.InstanceID))
	if err != nil {
		return nil, err
	}
	switch subject := inst.Subject(req.BindingID); {
	case inst.Gone || subject == nil:
		return nil, osb.ErrGone
	case subject.Operation == nil:
		return &osb.LastOperation{State: osb.Succeeded}, nil
	default:
		op := subject.Operation
		return &osb.LastOperation{State: op.State, Description: op.Description, Interrupted: op.Interrupted}, nil
	}
}

// merged returns the entries of both maps, those of the second winning.
func merged[K comparable, V any](base, over map[K]V) map[K]V {
	all := map[K]V{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}
