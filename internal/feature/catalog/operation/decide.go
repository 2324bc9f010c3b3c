package operation

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/osb"
)

// observed is what decides the next step of an object that is neither deleted nor in an operation.
type observed struct {
	wanted      bool // there is a change to send
	different   bool // and it is not the one that was last sent
	failed      bool // the one that was last sent has failed for good
	unconfirmed bool
	revokeDue   bool
}

type step int

const (
	rest step = iota
	send
	mitigate
	revoke
)

func next(o observed) step {
	switch {
	case o.unconfirmed && o.different:
		return mitigate // Sent under the same id, it could be taken for a repeat.
	case o.wanted && (o.different || !o.failed):
		return send
	case o.revokeDue && o.unconfirmed:
		return mitigate
	case o.revokeDue:
		return revoke
	}
	return rest
}

// decide starts the next operation, if one is due.
func (t *pass) decide(ctx context.Context) error {
	// An operation that is still noted here was cut off by a restart. The holdings say what it may have done.
	t.st.CurrentOperation, t.st.OperationStartTime = "", nil
	if err := t.noticeSpec(); err != nil {
		return err
	}
	if t.deleting() {
		t.endMitigation()
		status.Clear(&t.st.CommonStatus, sc.ConditionFailed)
	}
	if t.stage() == Remove {
		return t.remove(ctx)
	}

	change, problem := t.Change(ctx)
	if _, ok := errors.AsType[*status.Problem](problem); problem != nil && !ok {
		return problem
	}
	held := t.Holdings()
	o := observed{
		wanted:      change != nil,
		different:   change != nil && t.st.InProgressProperties != nil && !same(change.Properties, t.st.InProgressProperties),
		failed:      status.Holds(&t.st.CommonStatus, sc.ConditionFailed),
		unconfirmed: held.Unconfirmed,
		revokeDue:   !held.RevokeAt.IsZero() && !held.RevokeAt.After(time.Now()),
	}
	if o.different {
		t.startAfresh()
	}
	for _, at := range []time.Time{held.RevokeAt, held.RenewAt} {
		if at.After(time.Now()) {
			t.wakeAt(at)
		}
	}
	switch next(o) {
	case send:
		return t.send(ctx, change)
	case mitigate:
		t.startMitigation()
		return t.remove(ctx)
	case revoke:
		return t.remove(ctx)
	}
	if problem == nil && change == nil {
		t.settle()
	}
	return problem
}

// noticeSpec ends the back-off if the spec has changed.
func (t *pass) noticeSpec() error {
	spec, err := json.Marshal(t.Spec())
	if err != nil {
		return fmt.Errorf("encoding the spec: %w", err)
	}
	t.st.ObservedGeneration = t.obj.GetGeneration()
	if checksum := fmt.Sprintf("%.16x", sha256.Sum256(spec)); checksum != t.st.SpecChecksum {
		t.st.SpecChecksum = checksum
		t.startAfresh()
	}
	return nil
}

func (t *pass) startAfresh() {
	t.st.Retry = nil
	status.Clear(&t.st.CommonStatus, sc.ConditionFailed)
}

// same reports whether two requests ask the same of the broker, whoever made them.
func same(a, b *sc.Properties) bool {
	return offering.PlanID(a) == offering.PlanID(b) && a.ParameterChecksum == b.ParameterChecksum && a.MaintenanceVersion == b.MaintenanceVersion
}

// settle takes back a problem that went away without an operation.
func (t *pass) settle() {
	words := t.Words(Create)
	for _, kind := range []string{sc.ConditionReady, words.Condition} {
		reason := status.Reason(&t.st.CommonStatus, kind)
		if reason != "" && reason != sc.ReasonCredentialsUnchanged && !status.Holds(&t.st.CommonStatus, kind) {
			t.set(kind, true, words.Succeeded, words.SuccessMessage)
		}
	}
}

// backingOff reports whether an operation has to wait.
func (t *pass) backingOff(kind Kind) bool {
	retry := t.st.Retry
	if retry == nil || retry.Operation != t.Words(kind).Operation || !retry.NotBefore.After(time.Now()) {
		return false
	}
	t.wakeAt(retry.NotBefore.Time)
	return true
}

func (t *pass) send(ctx context.Context, change *Change) error {
	if t.backingOff(change.Kind) {
		return nil
	}
	if !controllerutil.ContainsFinalizer(t.obj, sc.Finalizer) {
		// Only now is it put back, since taking it off is how svcat abandons an object.
		return errors.Join(t.Writer.AddFinalizer(ctx, t.obj), ErrAgain)
	}
	again := t.Holdings().Unconfirmed
	if err := change.Begin(ctx); err != nil {
		return err
	}
	t.st.InProgressProperties = change.Properties
	t.launch(change.Kind, change.Broker, again, change.Send)
	return nil
}

func (t *pass) remove(ctx context.Context) error {
	if t.backingOff(Remove) {
		if t.deleting() {
			t.explainWait()
		}
		return nil
	}
	if t.deleting() {
		if err := t.MayRemove(ctx); err != nil {
			return err
		}
	}
	at, err := t.Address(ctx)
	if err != nil {
		return err
	}
	t.launch(Remove, at.Broker, false, func(ctx context.Context) (Result, error) {
		call := at.Broker.Deprovision
		if at.Target.BindingID != "" {
			call = at.Broker.Unbind
		}
		switch progress, err := call(ctx, &osb.DeleteRequest{Target: at.Target, AcceptsIncomplete: true}); {
		case errors.Is(err, osb.ErrGone):
			return Result{}, nil
		case err != nil:
			return Result{}, err
		default:
			return Result{Progress: *progress}, nil
		}
	})
	return nil
}

// launch writes down an operation, and makes its call once that is saved.
func (t *pass) launch(kind Kind, broker *offering.Connection, again bool, call func(context.Context) (Result, error)) {
	words := t.words(kind)
	t.st.CurrentOperation, t.st.OperationStartTime, t.forceSave = words.Operation, new(metav1.Now()), true
	t.set(words.Condition, words.Condition == sc.ConditionOrphanMitigation, words.InFlight, "Asking the broker to "+words.Action+t.lastFailure())
	t.then(func() {
		t.calls.Go(t.obj, 0, broker.Slots, reply{kind: kind, broker: broker, again: again}, func(ctx context.Context, r *reply) {
			r.result, r.err = call(ctx)
		})
	})
}
