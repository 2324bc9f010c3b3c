package instance

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/operation"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/osb"
)

// maxMetadata keeps a broker from making a status too large to store.
const maxMetadata = 64 << 10

var words = map[operation.Kind]operation.Words{
	operation.Create: {
		Operation: sc.Provision, Action: "provision the instance",
		InFlight: "ProvisionRequestInFlight", Polling: "Provisioning",
		Refused: "ProvisionCallFailed", Unanswered: "ErrorCallingProvision", Failed: "ClusterServiceBrokerReturnedFailure",
		Succeeded: "ProvisionedSuccessfully", SuccessMessage: "The instance was provisioned successfully",
		Orphaned: "StartingInstanceOrphanMitigation",
	},
	operation.Update: {
		Operation: sc.Update, Action: "update the instance",
		InFlight: "UpdateInstanceRequestInFlight", Polling: "UpdatingInstance",
		Refused: "UpdateInstanceCallFailed", Unanswered: "ErrorCallingUpdateInstance", Failed: "UpdateInstanceCallFailed",
		Succeeded: "InstanceUpdatedSuccessfully", SuccessMessage: "The instance was updated successfully",
	},
	operation.Remove: {
		Operation: sc.Deprovision, Action: "deprovision the instance",
		InFlight: "DeprovisionRequestInFlight", Polling: "Deprovisioning",
		Refused: "DeprovisionCallFailed", Unanswered: "DeprovisionCallFailed",
		Succeeded: "DeprovisionedSuccessfully", SuccessMessage: "The instance was deprovisioned successfully",
	},
}

// A subject is an instance as the operation loop sees it.
type subject struct {
	loop *operation.Loop
	inst *sc.ServiceInstance
}

func (s *subject) Object() client.Object       { return s.inst }
func (s *subject) Spec() any                   { return &s.inst.Spec }
func (s *subject) Status() *sc.OperationStatus { return &s.inst.Status.OperationStatus }

func (*subject) Words(kind operation.Kind) operation.Words {
	w := words[kind]
	w.Condition, w.Counter = sc.ConditionReady, "spec.updateRequests"
	return w
}

func (s *subject) provisioned() bool { return s.inst.Status.ProvisionStatus == sc.Provisioned }

func (s *subject) Holdings() operation.Holdings {
	held := s.inst.Status.DeprovisionStatus == sc.CleanupRequired
	return operation.Holdings{Delivered: held && s.provisioned(), Unconfirmed: held && !s.provisioned()}
}

func (s *subject) Address(ctx context.Context) (*operation.Address, error) {
	inst := s.inst
	// An operation that has begun is seen through, even if the broker's Secret has gone.
	broker, err := s.loop.Brokers.Connect(ctx, offering.ScopeOf(inst).Key(inst.Status.BrokerName), true)
	if err != nil {
		return nil, err
	}
	class, plan, err := offering.Held(ctx, s.loop.Client, inst)
	if err != nil {
		return nil, err
	}
	target := s.target(inst.Status.ClassExternalID, offering.HeldPlanID(inst))
	at := &operation.Address{Broker: broker, Target: target, Plan: plan}
	if class != nil && class.ClassSpec().InstanceRetrievable {
		at.Fetch = func(ctx context.Context) (operation.Result, error) {
			fetched, err := broker.GetInstance(ctx, &osb.GetRequest{Target: osb.Target{InstanceID: target.InstanceID, ServiceID: target.ServiceID, User: target.User}})
			if err != nil {
				return operation.Result{Warning: fmt.Errorf("the instance is ready, but its details are unknown: %w", err)}, nil
			}
			return operation.Result{Instance: *fetched}, nil
		}
	}
	return at, nil
}

func (s *subject) target(classID, planID string) osb.Target {
	return osb.Target{InstanceID: s.inst.Spec.ExternalID, ServiceID: classID, PlanID: planID, User: operation.User(s.inst.Spec.UserInfo)}
}

func (s *subject) Accepted(result operation.Result) {
	st, told := &s.inst.Status, result.Instance
	if told.DashboardURL != "" && len(told.DashboardURL) <= maxMetadata {
		st.DashboardURL = told.DashboardURL
	}
	metadata := map[string]any{}
	for name, values := range map[string]map[string]any{"labels": told.Metadata.Labels, "attributes": told.Metadata.Attributes} {
		if len(values) > 0 {
			metadata[name] = values
		}
	}
	if raw := parameters.Raw(metadata); raw != nil && len(raw.Raw) <= maxMetadata {
		st.ExternalMetadata = raw
	}
}

func (s *subject) Delivered(_ context.Context, _ operation.Kind, result operation.Result) (*status.Problem, error) {
	s.Accepted(result)
	st := &s.inst.Status
	st.ProvisionStatus, st.Unusable = sc.Provisioned, false
	if sent := st.InProgressProperties; st.AvailableUpgrade != nil && sent != nil && sent.MaintenanceVersion == st.AvailableUpgrade.Version {
		st.AvailableUpgrade = nil
	}
	return nil, nil
}

func (s *subject) Removed(existed bool) {
	st := &s.inst.Status
	st.ProvisionStatus, st.DeprovisionStatus = sc.NotProvisioned, sc.CleanupNotRequired
	if existed {
		st.DeprovisionStatus = sc.CleanupSucceeded
	}
	st.ExternalProperties, st.DashboardURL, st.ExternalMetadata, st.Unusable = nil, "", nil, false
}

func (s *subject) Damaged() { s.inst.Status.Unusable = true }

// MayRemove waits for the instance's bindings. A binding reads its instance live before it binds,
// and this lists bindings live after the instance is marked deleted, so one of them sees the other.
func (s *subject) MayRemove(ctx context.Context) error {
	if !s.provisioned() {
		return nil
	}
	var bindings sc.ServiceBindingList
	err := s.loop.Live.List(ctx, &bindings, client.InNamespace(s.inst.Namespace), client.MatchingFields{"spec.instanceRef.name": s.inst.Name})
	if err != nil {
		return fmt.Errorf("listing the instance's bindings: %w", err)
	}
	var names []string
	for _, binding := range bindings.Items {
		if binding.Status.InstanceExternalID == "" || binding.Status.InstanceExternalID == s.inst.Spec.ExternalID {
			names = append(names, binding.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return status.Problemf("DeprovisionBlockedByExistingCredentials", "The instance is deprovisioned once its bindings are deleted: %s", status.Enumerate(names))
}

func (*subject) Detached(context.Context) (bool, error) { return false, nil }

func (*subject) Release(context.Context) error { return nil }

func (s *subject) Secrets(ctx context.Context) ([]string, error) {
	found, err := parameters.Secrets(ctx, s.loop.Live, s.inst.Namespace, s.inst.Spec.ParametersFrom)
	if err != nil {
		return nil, err
	}
	return offering.WithoutPublished(ctx, s.loop.Client, s.inst, found)
}
