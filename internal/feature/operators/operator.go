// Package operators is the core that every operator runs on. Each pass of an operator observes the
// cluster's configuration, has its operand follow its spec, and reports.
package operators

import (
	"context"
	"errors"
	"strings"

	operatorv1 "github.com/openshift/api/operator/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/render"
	"github.com/slipway-project/slipway/internal/feature/operators/writelimit"
	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/internal/kube/loglevel"
)

// Spec is the part of an operator's spec that the core knows.
type Spec struct {
	ManagementState            operatorv1.ManagementState `json:"managementState,omitempty"`
	LogLevel                   operatorv1.LogLevel        `json:"logLevel,omitempty"`
	OperatorLogLevel           operatorv1.LogLevel        `json:"operatorLogLevel,omitempty"`
	ForceRedeploymentReason    string                     `json:"forceRedeploymentReason,omitempty"`
	UnsupportedConfigOverrides map[string]any             `json:"unsupportedConfigOverrides,omitempty"`
	ObservedConfig             map[string]any             `json:"observedConfig,omitempty"`
}

// Status is an operator's status.
type Status struct {
	operatorv1.StaticPodOperatorStatus `json:",inline"`
	// Removed says that an optional operand has been turned off. It stays so while Unmanaged, and when new orders come.
	Removed bool `json:"removed,omitempty"`
	// Switched is when the catalog's API was last turned off or on.
	Switched *metav1.MicroTime `json:"switched,omitempty"`
	// Domain is the ingress operator's.
	Domain string `json:"domain,omitempty"`
}

// Operand makes what is operated follow the spec, as far as it can now, and says how it is.
type Operand func(ctx context.Context, pass *Pass) Health

// Pass is what an operand works with.
type Pass struct {
	// Spec has a managementState that the operator honours, and a fresh observedConfig.
	Spec Spec
	// Status is saved afterwards. Its conditions are the core's.
	Status *Status
	Client *Client
	// Tell records an outcome on the operator's resource, before Status is saved. Telling one again does nothing.
	Tell func(events.Outcome)
}

// Health is how an operand is. The zero value is good health.
type Health struct {
	Unavailable, Progressing, Degraded Problem
	// Removed, if set, says that the operand is off on purpose, and why.
	Removed string
}

// Problem is absent if it has no reason.
type Problem struct{ Reason, Message string }

// Failed returns the problem that err is, if any.
func Failed(reason string, err error) Problem {
	if err == nil {
		return Problem{}
	}
	return Problem{reason, err.Error()}
}

// Operator looks after one part of the platform.
type Operator struct {
	// Name is that of its ClusterOperator.
	Name      string
	Kind      *kinds.Kind
	Observers []Observer
	// Watches are further kinds whose changes the operand must hear of at once.
	Watches []*kinds.Kind
	Operand Operand
	// Controls may be nil if nothing else shares them.
	Controls *Controls
}

// Controls are an operator's hold on what runs for it in this process.
type Controls struct {
	// OperandLog follows spec.logLevel, and OperatorLog spec.operatorLogLevel.
	OperandLog, OperatorLog loglevel.Level
	// Writes limits the operator and the operand's controllers.
	Writes writelimit.Limiter
}

// running is an operator at work.
type running struct {
	Operator
	client  *Client
	events  *events.Recorder
	version string
}

// pass returns whether the operator should look again soon.
func (o *running) pass(ctx context.Context) (busy bool, err error) {
	resource, err := o.client.Ensure(ctx, o.Kind)
	if err != nil {
		return false, err
	}
	spec, err := Section[Spec](resource, "spec")
	if err != nil {
		return false, err
	}
	status, _ := Section[Status](resource, "status") // One that cannot be read is written anew.

	var state Problem
	if !o.Kind.Honours(spec.ManagementState) {
		state = Problem{"Unsupported", "managementState cannot be " + string(spec.ManagementState) + " here, and is taken as Managed"}
	}
	if state.Reason != "" || spec.ManagementState == "" {
		spec.ManagementState = operatorv1.Managed
	}

	observed, unread := Observe(ctx, o.client, o.Observers, spec.ObservedConfig)
	unwritten := o.saveObserved(ctx, resource, observed)
	if apierrors.IsConflict(unwritten) {
		return false, unwritten // The next pass sees what the other writer wrote.
	}
	spec.ObservedConfig = observed

	tell := func(outcome events.Outcome) {
		o.events.Tell(resource, outcome)
		_ = o.events.Flush(ctx, resource) // Failing that, it stays queued.
	}
	health := o.Operand(ctx, &Pass{Spec: spec, Status: &status, Client: o.client, Tell: tell})
	if ctx.Err() != nil {
		return false, ctx.Err() // What was cut short says nothing about the operand.
	}

	inputs := []condition{
		expect("OperandAvailable", health.Unavailable),
		expect("OperandProgressing", health.Progressing),
		expect("OperandDegraded", health.Degraded),
		expect("ConfigObservationDegraded", Failed("Error", errors.Join(unread, unwritten))),
		expect("ManagementStateDegraded", state),
		expect("WriteLoopDegraded", Failed("RepeatedWrites", o.Controls.Writes.Slowed())),
		expect("UnsupportedConfigOverridesUpgradeable", overridden(spec)),
	}
	busy = health.Progressing.Reason != "" || health.Unavailable.Reason != ""
	return busy, o.report(ctx, resource, status, inputs, summarize(inputs, spec.ManagementState, health.Removed))
}

func overridden(spec Spec) Problem {
	if paths := render.Leaves(spec.UnsupportedConfigOverrides); len(paths) > 0 {
		return Problem{"UnsupportedConfigOverridesSet", "setting: " + strings.Join(paths, ", ")}
	}
	return Problem{}
}
