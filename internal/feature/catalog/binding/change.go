package binding

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/operation"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/osb"
)

// maxRetired bounds the credentials that pile up at a broker that fails to revoke them.
const maxRetired = 5

// An offer is the instance to be bound, with all that a request about it needs.
type offer struct {
	inst   *sc.ServiceInstance
	class  sc.Class
	plan   sc.Plan
	broker *offering.Connection
}

func (s *subject) Change(ctx context.Context) (*operation.Change, error) {
	st := &s.binding.Status
	if st.UnbindStatus == "" {
		st.UnbindStatus = sc.CleanupNotRequired
	}
	osbContext, namespace, err := s.loop.BrokerContext(ctx, s.binding.Namespace)
	if err != nil {
		return nil, err
	}
	if namespace.DeletionTimestamp != nil {
		return nil, status.Problemf(reasonInjecting, "namespace %q is being deleted", namespace.Name)
	}

	intact, err := s.checkSecret(ctx)
	if s.bound() && !intact {
		status.Set(&st.CommonStatus, sc.ConditionReady, false, "SecretMissing", "The Secret no longer holds the credentials; condition Rotated tells how its repair is going")
	} else if past(st.ExpiresAt) {
		status.Set(&st.CommonStatus, sc.ConditionReady, false, "CredentialsExpired", "The credentials have expired; condition Rotated tells how their renewal is going")
	}
	if err != nil {
		return nil, err
	}

	var unfinished error
	if st.RolloutPending {
		unfinished = s.rollOut(ctx, st.ExternalID)
	}

	outdated := !s.bound() || st.PendingExternalID != "" || st.ReconciledGeneration != s.binding.Generation || past(st.RenewAt)
	if !outdated && intact {
		if past(st.ExpiresAt) {
			return nil, status.Problemf("CredentialsExpired", "The broker gave credentials that expired at once; they are renewed at status.renewAt")
		}
		return nil, unfinished
	}

	o, err := s.findOffer(ctx)
	if err != nil {
		return nil, err
	}
	if !outdated && o.class.ClassSpec().BindingRetrievable {
		return &operation.Change{
			Kind: operation.Update, Properties: st.ExternalProperties.DeepCopy(), Broker: o.broker,
			Begin: s.checkSources, Send: fetch(o.broker, s.target(o.inst, st.ExternalID)),
		}, nil
	}
	return s.bind(ctx, o, osbContext, string(namespace.UID))
}

func past(at *metav1.Time) bool { return at != nil && !at.After(time.Now()) }

func (s *subject) findOffer(ctx context.Context) (o offer, err error) {
	if o.inst, err = s.instance(ctx, s.loop.Client); err == nil {
		err = s.checkInstance(o.inst)
	}
	if err == nil {
		o.class, o.plan, err = offering.Held(ctx, s.loop.Client, o.inst)
	}
	if err != nil {
		return o, err
	}
	if o.class == nil || o.plan == nil {
		return o, status.Problemf("ErrorInstanceRefsUnresolved", "the class or plan of instance %q is gone; look at its broker, %q", o.inst.Name, o.inst.Status.BrokerName)
	}
	if !planschema.Bindable(o.class, o.plan) {
		return o, status.Problemf("ErrorNonbindableServiceClass", "plan %q of class %q cannot be bound", o.plan.OfferingSpec().ExternalName, o.class.OfferingSpec().ExternalName)
	}
	o.broker, err = s.loop.Brokers.Connect(ctx, offering.ScopeOf(o.inst).Key(o.inst.Status.BrokerName), false)
	return o, err
}

// checkInstance returns a Problem if an instance cannot be bound now. One whose update has failed can.
func (s *subject) checkInstance(inst *sc.ServiceInstance) error {
	const reason = "ErrorInstanceNotReady"
	switch st := &inst.Status; {
	case inst.DeletionTimestamp != nil && !s.bound():
		return status.Problemf(reason, "instance %q is being deleted", inst.Name)
	case st.Unusable:
		return status.Problemf(reason, "the broker says that instance %q is unusable since its last operation failed", inst.Name)
	case st.ProvisionStatus != sc.Provisioned || st.CurrentOperation != "":
		return status.Problemf(reason, "waiting for instance %q (%s)", inst.Name, cmp.Or(st.LastConditionState, "new"))
	}
	return nil
}

func (s *subject) bind(ctx context.Context, o offer, osbContext osb.Context, app string) (*operation.Change, error) {
	spec, st := &s.binding.Spec, &s.binding.Status
	if len(st.Retired) >= maxRetired && st.PendingExternalID == "" {
		return nil, status.Problemf("TooManyRetiredCredentials", "%d old credentials are still valid; new ones are issued once the oldest is revoked", len(st.Retired))
	}

	given, err := parameters.Build(ctx, s.loop.Live, s.binding.Namespace, &spec.RequestSpec, nil)
	if err == nil {
		err = given.Check(o.plan.PlanSpec().ServiceBindingCreateParameterSchema)
	}
	if err != nil {
		return nil, err
	}

	id := cmp.Or(st.PendingExternalID, spec.ExternalID)
	if s.bound() && st.PendingExternalID == "" {
		id = uuid.NewString()
	}
	request := &osb.BindRequest{
		Target: s.target(o.inst, id), AcceptsIncomplete: true,
		Context: osbContext, AppGUID: app, BindResource: osb.BindResource{AppGUID: app}, Parameters: given.Values,
	}
	// Where the protocol's rotation is not allowed, an ordinary second binding does the same job.
	if s.bound() && o.plan.PlanSpec().BindingRotatable && !past(st.ExpiresAt) && given.Checksum == st.ExternalProperties.ParameterChecksum {
		request.PredecessorBindingID, request.Parameters = st.ExternalID, nil
	}

	properties := given.Properties(spec.UserInfo.DeepCopy())
	properties.RotateRequests = spec.RotateRequests
	return &operation.Change{
		Kind: operation.Create, Properties: properties, Broker: o.broker,
		Begin: func(ctx context.Context) error { return s.begin(ctx, request) },
		Send: func(ctx context.Context) (operation.Result, error) {
			out, err := o.broker.Bind(ctx, request)
			if err != nil {
				return operation.Result{}, err
			}
			return operation.Result{Progress: out.Progress, Exists: out.Exists, Binding: out.Binding}, nil
		},
	}, nil
}

func (s *subject) begin(ctx context.Context, request *osb.BindRequest) error {
	holds := func(binding client.Object) bool {
		return binding.(*sc.ServiceBinding).Status.UnbindStatus == sc.CleanupRequired
	}
	if err := s.loop.CheckID(ctx, s.binding, request.BindingID, holds); err != nil {
		return err
	}
	if err := s.checkSources(ctx); err != nil {
		return err
	}
	// The cache may not show yet that the instance is being deleted.
	inst, err := s.instance(ctx, s.loop.Live)
	if err == nil {
		err = s.checkInstance(inst)
	}
	if err != nil {
		return err
	}
	if inst.Spec.ExternalID != request.InstanceID {
		return operation.ErrAgain
	}
	st := &s.binding.Status
	st.UnbindStatus, st.PendingExternalID, st.InstanceExternalID = sc.CleanupRequired, request.BindingID, request.InstanceID
	return nil
}
