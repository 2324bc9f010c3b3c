// Package operation is the one loop that takes instances and bindings through their operations at
// a broker: intent, call, polling, result, back-off and orphan mitigation.
//
// Two rules keep a crash, a stale cache or a lost reply from leaking or doubling anything. A change
// is sent only after a status write that names it, which fails if the object was out of date. And
// whatever may exist at the broker stays in the status until the broker says that it is gone.
package operation

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/osb"
)

// A Kind is what an operation does to the thing at the broker.
type Kind int

// The kinds of operation.
const (
	Create Kind = iota
	Update
	Remove
)

func kindOf(op sc.Operation) Kind {
	switch op {
	case sc.Provision, sc.Bind:
		return Create
	case sc.Update, sc.Restore:
		return Update
	}
	return Remove
}

// ErrAgain ends a pass in which the object was written outside its status.
var ErrAgain = errors.New("the object has changed")

// A Subject is one instance or binding, for one pass of the loop. Its methods change the status in
// memory, and the loop saves it. An error that is a *status.Problem is shown in a condition.
type Subject interface {
	Object() client.Object
	Spec() any
	Status() *sc.OperationStatus
	Words(Kind) Words
	Holdings() Holdings

	// Change returns what must be sent for the spec to hold, or nil.
	Change(context.Context) (*Change, error)
	// Address says where to poll and what to remove: the unconfirmed thing if there is one, then
	// one that was replaced, and last the one in use.
	Address(context.Context) (*Address, error)
	// Accepted takes in what comes with the start of an asynchronous create or update.
	Accepted(Result)
	// Delivered takes in the result of a create or update. An error that is a Problem makes it a
	// failure for good. A caveat says that the result is kept, but is not what was asked for.
	Delivered(context.Context, Kind, Result) (caveat *status.Problem, err error)
	// Removed notes that the broker does not hold what Address names. If existed is false, it never did.
	Removed(existed bool)
	// Damaged notes that the broker called the instance unusable.
	Damaged()

	// MayRemove is asked before a deleted object's thing is removed.
	MayRemove(context.Context) error
	// Detached reports whether a deleted object has nothing left to ask a broker about.
	Detached(context.Context) (bool, error)
	// Release tidies up before the object goes.
	Release(context.Context) error
	// Secrets returns what must be hidden if the broker repeats it.
	Secrets(context.Context) ([]string, error)
}

// Holdings say what the broker holds for a subject.
type Holdings struct {
	// Delivered is true if something is in use.
	Delivered bool
	// Unconfirmed is true if a create was sent that may have taken effect.
	Unconfirmed bool
	// RevokeAt is when something that was replaced is due to be removed.
	RevokeAt time.Time
	// RenewAt is when Change will next have something to send.
	RenewAt time.Time
}

// A Change is a create or an update.
type Change struct {
	Kind       Kind
	Properties *sc.Properties
	Broker     *offering.Connection
	// Begin makes the last checks, and notes in the status what the broker may hold from now on.
	Begin func(context.Context) error
	// Send makes the call, outside the pass.
	Send func(context.Context) (Result, error)
}

// An Address is a thing at a broker.
type Address struct {
	Broker *offering.Connection
	Target osb.Target
	// Plan, which may be nil, can limit how long an operation takes.
	Plan sc.Plan
	// Fetch, if not nil, gets the result of an asynchronous create or update, outside the pass.
	Fetch func(context.Context) (Result, error)
}

// A Result is a broker's answer to a change.
type Result struct {
	osb.Progress
	// Exists is true if the broker had the thing already.
	Exists   bool
	Instance osb.Instance
	Binding  osb.Binding
	// Warning is about a part of the answer that could be done without.
	Warning error
}

// Words are what users read about one kind of operation.
type Words struct {
	Operation sc.Operation
	// Condition is the one that follows the operation, if any does.
	Condition string
	// Action completes "The broker is working to ..." and "Cannot ...".
	Action string
	// InFlight, Polling and Succeeded are the reasons of the stages.
	InFlight, Polling, Succeeded string
	// Refused, Unanswered and Failed are the reasons for an error status, for no usable answer, and
	// for a failure that will not be tried again.
	Refused, Unanswered, Failed string
	// Orphaned is the reason for orphan mitigation after this operation.
	Orphaned       string
	SuccessMessage string
	// Counter is the field of the spec that is raised to try again.
	Counter string
}
