package binding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/domain/redact"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/operation"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/osb"
)

const (
	defaultOverlap   = 10 * time.Minute
	reasonNoInstance = "ReferencesNonexistentInstance"
)

// A subject is a binding as the operation loop sees it. At the broker it stands for up to three
// kinds of binding: one that is pending, the one in use, and retired ones.
type subject struct {
	loop    *operation.Loop
	binding *sc.ServiceBinding
}

func (s *subject) Object() client.Object       { return s.binding }
func (s *subject) Spec() any                   { return &s.binding.Spec }
func (s *subject) Status() *sc.OperationStatus { return &s.binding.Status.OperationStatus }

func (s *subject) bound() bool { return s.binding.Status.ExternalID != "" }

func (s *subject) Words(kind operation.Kind) operation.Words {
	w := operation.Words{
		Operation: sc.Bind, Condition: sc.ConditionReady, Action: "bind the instance", Counter: "spec.rotateRequests",
		InFlight: "BindingRequestInFlight", Polling: "Binding",
		Refused: "BindCallFailed", Unanswered: "BindCallFailed", Failed: "ServiceBindingReturnedFailure",
		Succeeded: "InjectedBindResult", SuccessMessage: "Injected bind result", Orphaned: "ServiceBindingNeedsOrphanMitigation",
	}
	// While the credentials in the Secret work, work on others leaves the binding Ready.
	inUse := s.bound() && s.binding.DeletionTimestamp == nil
	if inUse {
		w.Condition, w.Action, w.SuccessMessage = sc.ConditionRotated, "issue new credentials", "The Secret holds the current credentials"
	}
	switch kind {
	case operation.Update:
		w.Operation, w.Action, w.Refused, w.Unanswered = sc.Restore, "hand out the credentials again", "FetchingBindingFailed", "FetchingBindingFailed"
	case operation.Remove:
		w.Operation, w.Action, w.InFlight, w.Polling = sc.Unbind, "unbind the instance", "UnbindingRequestInFlight", "Unbinding"
		w.Refused, w.Unanswered = "UnbindCallFailed", "UnbindCallFailed"
		w.Succeeded, w.SuccessMessage = "UnboundSuccessfully", "The binding was deleted successfully"
		if inUse {
			w.Action, w.Succeeded, w.SuccessMessage = "revoke the old credentials", "RevokedOldCredentials", "The old credentials were revoked"
		}
		if inUse && status.Reason(&s.binding.Status.CommonStatus, sc.ConditionRotated) == sc.ReasonCredentialsUnchanged {
			// Rotated must go on saying so.
			w.Condition, w.Succeeded, w.SuccessMessage = "", "RemovedOldBinding", "The broker's earlier binding was removed"
		}
	}
	return w
}

func (s *subject) Holdings() operation.Holdings {
	st := &s.binding.Status
	held := operation.Holdings{Delivered: s.bound(), Unconfirmed: st.PendingExternalID != ""}
	if len(st.Retired) > 0 {
		held.RevokeAt = st.Retired[0].RevokeAt.Time
	}
	for _, at := range []*metav1.Time{st.ExpiresAt, st.RenewAt} {
		if at != nil && at.After(time.Now()) {
			held.RenewAt = at.Time
		}
	}
	return held
}

// instance returns the binding's instance, or a Problem if that is gone or is now another of the same name.
func (s *subject) instance(ctx context.Context, from client.Reader) (*sc.ServiceInstance, error) {
	inst, name, boundTo := &sc.ServiceInstance{}, s.binding.Spec.InstanceRef.Name, s.binding.Status.InstanceExternalID
	switch err := from.Get(ctx, instanceKey(s.binding), inst); {
	case apierrors.IsNotFound(err):
		return nil, status.Problemf(reasonNoInstance, "instance %q does not exist", name)
	case err != nil:
		return nil, fmt.Errorf("reading instance %s: %w", name, err)
	case boundTo != "" && (boundTo != inst.Spec.ExternalID || inst.Status.DeprovisionStatus != sc.CleanupRequired):
		return nil, status.Problemf(reasonNoInstance, "the instance %q that was bound is gone; make the binding again", name)
	}
	return inst, nil
}

func (s *subject) Address(ctx context.Context) (*operation.Address, error) {
	inst, err := s.instance(ctx, s.loop.Client)
	if err != nil {
		return nil, err
	}
	broker, err := s.loop.Brokers.Connect(ctx, offering.ScopeOf(inst).Key(inst.Status.BrokerName), true)
	if err != nil {
		return nil, err
	}
	_, plan, err := offering.Held(ctx, s.loop.Client, inst)
	if err != nil {
		return nil, err
	}
	st := &s.binding.Status
	id := st.ExternalID
	if st.PendingExternalID != "" {
		id = st.PendingExternalID
	} else if len(st.Retired) > 0 {
		id = st.Retired[0].ExternalID
	}
	target := s.target(inst, id)
	return &operation.Address{Broker: broker, Target: target, Plan: plan, Fetch: fetch(broker, target)}, nil
}

func (s *subject) target(inst *sc.ServiceInstance, id string) osb.Target {
	return osb.Target{
		InstanceID: inst.Spec.ExternalID, BindingID: id, ServiceID: inst.Status.ClassExternalID, PlanID: offering.HeldPlanID(inst),
		User: operation.User(s.binding.Spec.UserInfo),
	}
}

func fetch(broker *offering.Connection, target osb.Target) func(context.Context) (operation.Result, error) {
	return func(ctx context.Context) (operation.Result, error) {
		fetched, err := broker.GetBinding(ctx, &osb.GetRequest{Target: target})
		if err != nil {
			return operation.Result{}, err
		}
		return operation.Result{Binding: *fetched}, nil
	}
}

func (*subject) Accepted(operation.Result) {}

func (s *subject) Delivered(ctx context.Context, kind operation.Kind, result operation.Result) (caveat *status.Problem, err error) {
	st := &s.binding.Status
	id := st.PendingExternalID
	if kind == operation.Update {
		id = st.ExternalID
	}

	var changed bool
	kept := s.binding.DeletionTimestamp == nil
	if kept {
		if changed, err = s.store(ctx, id, result); err != nil {
			return nil, err
		}
	}
	if kind == operation.Update {
		return nil, nil
	}

	st.ExpiresAt, st.RenewAt = lifetime(result.Binding.Metadata, time.Now(), s.loop.Timing.Recheck())
	if s.bound() {
		s.retire()
		switch {
		case changed:
			_ = s.rollOut(ctx, id) // Change tries again, and tells of a failure.
		case kept && s.askedForOthers():
			caveat = &status.Problem{Reason: sc.ReasonCredentialsUnchanged, Message: "Nothing was rotated: the broker gave the same credentials again, " +
				"as it does for a service whose bindings share one account. Change them in the service itself, and then rotate again"}
		}
	}
	st.ExternalID, st.PendingExternalID = id, ""
	return caveat, nil
}

// askedForOthers reports whether the user wants the request under way to give other credentials.
// A renewal, or a change of the Secret's form, may well bring the same ones.
func (s *subject) askedForOthers() bool {
	before, now := s.binding.Status.ExternalProperties, s.binding.Status.InProgressProperties
	return before == nil || now == nil || now.RotateRequests != before.RotateRequests || now.ParameterChecksum != before.ParameterChecksum
}

// retire has the credentials in use revoked after the overlap.
func (s *subject) retire() {
	st, overlap := &s.binding.Status, defaultOverlap
	if given := s.binding.Spec.RotationOverlap; given != nil {
		overlap = given.Duration
	}
	st.Retired = append(st.Retired, sc.RetiredCredentials{ExternalID: st.ExternalID, RevokeAt: wholeSecond(time.Now().Add(overlap))})
}

// lifetime returns when credentials expire and when to renew them: when the broker says, or after
// four fifths of their life, but never so soon that one renewal chases the next.
func lifetime(told osb.BindingMetadata, now time.Time, atLeast time.Duration) (expires, renew *metav1.Time) {
	at := told.RenewBefore
	if !told.ExpiresAt.IsZero() {
		expires = &metav1.Time{Time: told.ExpiresAt.Truncate(time.Second)}
		if at.IsZero() || at.After(told.ExpiresAt) {
			at = now.Add(told.ExpiresAt.Sub(now) / 5 * 4)
		}
	}
	if at.IsZero() {
		return nil, nil
	}
	if earliest := now.Add(atLeast); at.Before(earliest) {
		return expires, new(wholeSecond(earliest))
	}
	return expires, &metav1.Time{Time: at.Truncate(time.Second)}
}

// wholeSecond rounds up, as storing a time would round it down.
func wholeSecond(at time.Time) metav1.Time {
	return metav1.NewTime(at.Add(time.Second - 1).Truncate(time.Second))
}

func (s *subject) Removed(existed bool) {
	st := &s.binding.Status
	switch {
	case st.PendingExternalID != "":
		st.PendingExternalID = ""
	case len(st.Retired) > 0:
		st.Retired = st.Retired[1:]
	default:
		st.ExternalID, st.ExternalProperties = "", nil
	}
	if !s.bound() {
		st.InstanceExternalID, st.UnbindStatus = "", sc.CleanupNotRequired
		if existed {
			st.UnbindStatus = sc.CleanupSucceeded
		}
	}
}

func (*subject) Damaged() {}

func (*subject) MayRemove(context.Context) error { return nil }

// Detached is true once the instance has been abandoned, as that is the only way for it to go first.
func (s *subject) Detached(ctx context.Context) (bool, error) {
	if _, err := s.instance(ctx, s.loop.Client); err == nil {
		return false, nil
	}
	_, err := s.instance(ctx, s.loop.Live)
	if _, gone := errors.AsType[*status.Problem](err); gone {
		return true, nil
	}
	return false, err
}

// Secrets are the binding's and its instance's parameters from Secrets, and the credentials in use.
func (s *subject) Secrets(ctx context.Context) ([]string, error) {
	inst := &sc.ServiceInstance{}
	if err := s.loop.Client.Get(ctx, instanceKey(s.binding), inst); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	found, err := parameters.Secrets(ctx, s.loop.Live, s.binding.Namespace, slices.Concat(s.binding.Spec.ParametersFrom, inst.Spec.ParametersFrom))
	if err != nil {
		return nil, err
	}

	var secret corev1.Secret
	if err := s.loop.Live.Get(ctx, secretKey(s.binding), &secret); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if s.owns(&secret) {
		for _, value := range secret.Data {
			found = append(append(found, string(value)), redact.Values(planschema.Decode(value))...)
		}
	}
	return offering.WithoutPublished(ctx, s.loop.Client, inst, found)
}
