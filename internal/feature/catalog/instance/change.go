package instance

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/operation"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/osb"
)

// An order is what an instance's spec comes to.
type order struct {
	class      sc.Class
	plan       sc.Plan
	defaults   *runtime.RawExtension
	parameters *parameters.Set
}

func (s *subject) Change(ctx context.Context) (*operation.Change, error) {
	inst, st := s.inst, &s.inst.Status
	s.describe()

	// A settled instance goes on working whatever becomes of its plan or its Secrets.
	settled := s.provisioned() && st.ReconciledGeneration == inst.Generation && st.InProgressProperties == nil
	var o order
	var err error
	if o.class, o.plan, err = offering.Resolve(ctx, s.loop.Client, inst); err != nil {
		if _, isProblem := errors.AsType[*status.Problem](err); isProblem && settled {
			return nil, nil
		}
		return nil, err
	}

	if s.provisioned() {
		o.defaults, st.AvailableUpgrade = st.DefaultProvisionParameters, availableUpgrade(st.ExternalProperties, o.plan)
	} else {
		o.defaults = parameters.Defaults(o.class, o.plan)
	}
	if settled && len(inst.Spec.ParametersFrom) == 0 {
		return nil, nil
	}

	o.parameters, err = parameters.Build(ctx, s.loop.Live, inst.Namespace, &inst.Spec.RequestSpec, o.defaults)
	if settled && (errors.Is(err, parameters.ErrNoSecret) || err == nil && o.parameters.Checksum == st.ExternalProperties.ParameterChecksum) {
		return nil, nil
	}
	if err == nil {
		err = s.checkOffer(ctx, o)
	}
	if err == nil {
		err = s.saveRefs(ctx, o)
	}
	if err != nil {
		return nil, err
	}

	if s.provisioned() {
		return s.update(ctx, o)
	}
	return s.provision(ctx, o)
}

// describe fills in what follows from the spec alone.
func (s *subject) describe() {
	st := &s.inst.Status
	class, plan := offering.Selectors(s.inst)
	st.UserSpecifiedClassName, st.UserSpecifiedPlanName = offering.ScopeOf(s.inst).Kind("Class")+"/"+class.String(), plan.String()
	if st.ProvisionStatus == "" {
		st.ProvisionStatus, st.DeprovisionStatus = sc.NotProvisioned, sc.CleanupNotRequired
	}
}

func availableUpgrade(has *sc.Properties, plan sc.Plan) *sc.MaintenanceInfo {
	offered := plan.PlanSpec().MaintenanceInfo
	if offered == nil || has == nil || offering.PlanID(has) != plan.OfferingSpec().ExternalID || has.MaintenanceVersion == offered.Version {
		return nil
	}
	return offered.DeepCopy()
}

// checkOffer returns a Problem if the catalog does not allow the order.
func (s *subject) checkOffer(ctx context.Context, o order) error {
	st, class, plan := &s.inst.Status, o.class.OfferingSpec(), o.plan.OfferingSpec()
	switch {
	case st.DeprovisionStatus == sc.CleanupRequired && (st.BrokerName != o.class.BrokerName() || st.ClassExternalID != class.ExternalID):
		return status.Problemf("ReferencesNonexistentServiceClass", "the instance's class, with the id %q at broker %q, is gone; register that broker again", st.ClassExternalID, st.BrokerName)
	case s.provisioned() && offering.HeldPlanID(s.inst) == plan.ExternalID:
		return nil
	case !s.provisioned() && o.class.OfferingStatus().RemovedFromBrokerCatalog:
		return status.Problemf("ReferencesDeletedServiceClass", "the broker no longer offers class %q", class.ExternalName)
	case o.plan.OfferingStatus().RemovedFromBrokerCatalog:
		return status.Problemf("ReferencesDeletedServicePlan", "the broker no longer offers plan %q of class %q; choose another", plan.ExternalName, class.ExternalName)
	}
	return offering.CheckPlanChange(ctx, s.loop.Client, s.inst, o.class, o.plan)
}

// saveRefs completes the spec of an instance that was made before its class or plan. For any
// other, admission has done so.
func (s *subject) saveRefs(ctx context.Context, o order) error {
	if class, plan := offering.Refs(s.inst); class == o.class.GetName() && plan == o.plan.GetName() {
		return nil
	}
	if err := s.loop.Writer.Patch(ctx, s.inst, func() { offering.SetRefs(s.inst, o.class.GetName(), o.plan.GetName()) }); err != nil {
		return err
	}
	return operation.ErrAgain
}

// prepare returns what a provision and an update share.
func (s *subject) prepare(ctx context.Context, kind operation.Kind, o order) (*operation.Change, osb.Context, string, error) {
	broker, err := s.loop.Brokers.Connect(ctx, offering.ScopeOf(s.inst).Key(o.class.BrokerName()), false)
	if err != nil {
		return nil, osb.Context{}, "", err
	}
	osbContext, namespace, err := s.loop.BrokerContext(ctx, s.inst.Namespace)
	if err != nil {
		return nil, osb.Context{}, "", err
	}

	osbContext.InstanceName = s.inst.Name
	properties := o.parameters.Properties(s.inst.Spec.UserInfo.DeepCopy())
	properties.UpgradeRequests, properties.SecretChecksums = s.inst.Spec.UpgradeRequests, o.parameters.SecretChecksums()
	offering.SetPlan(properties, o.plan)
	if info := o.plan.PlanSpec().MaintenanceInfo; info != nil {
		properties.MaintenanceVersion = info.Version
	}
	return &operation.Change{Kind: kind, Properties: properties, Broker: broker}, osbContext, string(namespace.UID), nil
}

func (s *subject) provision(ctx context.Context, o order) (*operation.Change, error) {
	if err := o.parameters.Check(o.plan.PlanSpec().InstanceCreateParameterSchema); err != nil {
		return nil, err
	}
	change, osbContext, space, err := s.prepare(ctx, operation.Create, o)
	if err != nil {
		return nil, err
	}
	if change.Broker.Leaving {
		return nil, status.Problemf("ReferencesNonexistentBroker", "broker %q is being deleted", o.class.BrokerName())
	}

	request := &osb.ProvisionRequest{
		Target: s.target(o.class.OfferingSpec().ExternalID, o.plan.OfferingSpec().ExternalID), AcceptsIncomplete: true,
		Context: osbContext, OrganizationGUID: osbContext.ClusterID, SpaceGUID: space,
		Parameters: o.parameters.Values, MaintenanceInfo: maintenance(change.Properties.MaintenanceVersion),
	}

	change.Begin = func(ctx context.Context) error {
		holds := func(inst client.Object) bool {
			return inst.(*sc.ServiceInstance).Status.DeprovisionStatus == sc.CleanupRequired
		}
		if err := s.loop.CheckID(ctx, s.inst, request.InstanceID, holds); err != nil {
			return err
		}
		st := &s.inst.Status
		st.DeprovisionStatus, st.DefaultProvisionParameters = sc.CleanupRequired, o.defaults
		st.BrokerName, st.ClassExternalID = o.class.BrokerName(), request.ServiceID
		return nil
	}
	change.Send = func(ctx context.Context) (operation.Result, error) {
		out, err := change.Broker.Provision(ctx, request)
		if err != nil {
			return operation.Result{}, err
		}
		return operation.Result{Progress: out.Progress, Instance: osb.Instance{DashboardURL: out.DashboardURL, Metadata: out.Metadata}}, nil
	}
	return change, nil
}

func (s *subject) update(ctx context.Context, o order) (*operation.Change, error) {
	change, osbContext, _, err := s.prepare(ctx, operation.Update, o)
	if err != nil {
		return nil, err
	}
	has, wants, tried := s.inst.Status.ExternalProperties, change.Properties, s.inst.Status.InProgressProperties
	request := &osb.UpdateRequest{
		Target: s.target(s.inst.Status.ClassExternalID, ""), AcceptsIncomplete: true, Context: osbContext,
		PreviousValues: osb.PreviousValues{PlanID: offering.PlanID(has), MaintenanceInfo: maintenance(has.MaintenanceVersion)},
	}

	// Only what changes is sent. An update that was not confirmed may have changed things too.
	if tried == nil {
		tried = has
	}
	newPlan := offering.PlanID(wants) != offering.PlanID(has)
	if newPlan || offering.PlanID(wants) != offering.PlanID(tried) {
		request.PlanID = offering.PlanID(wants)
	}
	if newPlan || wants.UpgradeRequests > has.UpgradeRequests {
		request.MaintenanceInfo = maintenance(wants.MaintenanceVersion)
	} else {
		wants.MaintenanceVersion = has.MaintenanceVersion
	}
	if wants.ParameterChecksum != has.ParameterChecksum || wants.ParameterChecksum != tried.ParameterChecksum {
		if request.Parameters, err = o.parameters.ForUpdate(o.plan.PlanSpec().InstanceUpdateParameterSchema, has); err != nil {
			return nil, err
		}
	}

	change.Begin = func(context.Context) error { return nil }
	change.Send = func(ctx context.Context) (operation.Result, error) {
		out, err := change.Broker.Update(ctx, request)
		if err != nil {
			return operation.Result{}, err
		}
		return operation.Result{Progress: out.Progress, Instance: osb.Instance{DashboardURL: out.DashboardURL, Metadata: out.Metadata}}, nil
	}
	return change, nil
}

func maintenance(version string) *osb.MaintenanceInfo {
	if version == "" {
		return nil
	}
	return &osb.MaintenanceInfo{Version: version}
}
