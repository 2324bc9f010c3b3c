// Package record is all that the bundle broker remembers about an instance. It is one Secret, so
// every change to it is atomic, whichever replica makes it.
package record

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/offer"
	"github.com/slipway-project/slipway/osb"
)

// An Action is a bundle's first argument.
type Action string

// The actions.
const (
	Provision   Action = "provision"
	Update      Action = "update"
	Deprovision Action = "deprovision"
	Bind        Action = "bind"
	Unbind      Action = "unbind"
)

// Removes reports whether the action takes something away.
func (a Action) Removes() bool { return a == Deprovision || a == Unbind }

// Held is what instances and bindings have in common.
type Held struct {
	// Request identifies the request that made it, to tell a repeat from a conflict.
	Request     string         `json:"request,omitempty"`
	Parameters  map[string]any `json:"parameters,omitempty"`
	Credentials map[string]any `json:"credentials,omitempty"`
	// Ready is true once it is made. Touched is true once a bundle may have run for it.
	Ready   bool `json:"ready,omitempty"`
	Touched bool `json:"touched,omitempty"`
	// Operation is the newest.
	Operation *Operation `json:"operation,omitempty"`
}

// An Instance is the record of a service instance.
type Instance struct {
	ID         string    `json:"id"`
	Project    string    `json:"project,omitempty"`
	ProjectUID types.UID `json:"projectUID,omitempty"`
	// Bundle is the one that last ran, so the instance can be removed after its class is withdrawn.
	Bundle offer.Bundle `json:"bundle,omitzero"`
	Plan   string       `json:"plan,omitempty"`
	Held
	DashboardURL string            `json:"dashboardURL,omitempty"`
	State        map[string]string `json:"state,omitempty"`
	Bindings     map[string]*Held  `json:"bindings,omitempty"`

	// Gone is true after deprovisioning. The record stays until its sandbox and its back-off have ended.
	Gone     bool               `json:"gone,omitempty"`
	Failures map[Action]Failure `json:"failures,omitempty"`
	// Sandbox is written before its namespace is made, and cleared only when that is no more. There
	// is room for one.
	Sandbox *Sandbox `json:"sandbox,omitempty"`

	resourceVersion string
	uid             types.UID
}

// An Operation is a request to run a bundle.
type Operation struct {
	ID          string    `json:"id"`
	Action      Action    `json:"action"`
	Binding     string    `json:"binding,omitempty"`
	User        *osb.User `json:"user,omitempty"`
	Asked       time.Time `json:"asked"`
	State       osb.State `json:"state"`
	Description string    `json:"description,omitempty"`
	// Interruptions counts the attempts that the cluster cut short. Interrupted is true if it has failed for that.
	Interruptions int  `json:"interruptions,omitempty"`
	Interrupted   bool `json:"interrupted,omitempty"`
	// Plan and Parameters are those of an update. They become the instance's if it succeeds.
	Plan       string         `json:"plan,omitempty"`
	Parameters map[string]any `json:"parameters,omitempty"`
}

// Pending reports whether there is an operation and it has not ended.
func (o *Operation) Pending() bool { return o != nil && o.State == osb.InProgress }

// A Failure counts the failures in a row of one action.
type Failure struct {
	Count int       `json:"count"`
	At    time.Time `json:"at"`
	// Image is what failed. Another image need not wait.
	Image string `json:"image"`
	Cause string `json:"cause"`
}

// A Phase is a stage in the life of a sandbox.
type Phase string

// The phases, in order.
const (
	Building Phase = "Building"
	Running  Phase = "Running"
	Kept     Phase = "Kept"
	Leaving  Phase = "Leaving"
)

// A Sandbox is the namespace and pod in which one operation runs.
type Sandbox struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Operation string `json:"operation"`
	// Project is the target. ImageProject holds the bundle's image stream, if there is one.
	Project      string `json:"project"`
	ImageProject string `json:"imageProject,omitempty"`
	Phase        Phase  `json:"phase"`
	// Since is when it was begun or, once it is kept, when it ended.
	Since  time.Time `json:"since"`
	Failed bool      `json:"failed,omitempty"`
	// Credentials are those that a bundle of runtime 1 has handed over, which it does only once.
	Credentials map[string]any `json:"credentials,omitempty"`
}

// Active reports whether there is a sandbox and its bundle may be at work.
func (s *Sandbox) Active() bool { return s != nil && (s.Phase == Building || s.Phase == Running) }

// Runs reports whether an operation has begun and not ended.
func (i *Instance) Runs(o *Operation) bool {
	return o != nil && i.Sandbox.Active() && i.Sandbox.Operation == o.ID
}

// Subject returns the binding with that id, which may be nil, or for no id the instance itself.
func (i *Instance) Subject(binding string) *Held {
	if binding == "" {
		return &i.Held
	}
	return i.Bindings[binding]
}

// Pending returns the operations that have not ended, oldest first.
func (i *Instance) Pending() (pending []*Operation) {
	if i.Operation.Pending() {
		pending = append(pending, i.Operation)
	}
	for _, b := range i.Bindings {
		if b.Operation.Pending() {
			pending = append(pending, b.Operation)
		}
	}
	slices.SortFunc(pending, func(a, b *Operation) int { return cmp.Or(a.Asked.Compare(b.Asked), cmp.Compare(a.ID, b.ID)) })
	return pending
}

// Forget drops all but what the bounds on sandboxes depend on.
func (i *Instance) Forget() {
	*i = Instance{ID: i.ID, Project: i.Project, Gone: true, Failures: i.Failures, Sandbox: i.Sandbox, resourceVersion: i.resourceVersion, uid: i.uid}
}
