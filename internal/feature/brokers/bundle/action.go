package bundle

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/osb"
)

// Limits in bytes.
const (
	maxMessage = 1000
	maxLog     = 3000
	maxURL     = 2048
	maxState   = 128 << 10
)

// maxInterruptions is how often an action that the cluster cut short is run again, before the platform is told.
// Until then the instance cannot be deleted.
const maxInterruptions = 4

// followSandbox builds the active sandbox, follows its pod, and records the outcome.
func (r *runner) followSandbox(ctx context.Context, t *pass) error {
	box, op := t.inst.Sandbox, t.running()
	if op == nil {
		return fmt.Errorf("the record %s is damaged: its sandbox has no operation", t.key)
	}
	pod, err := r.sandboxes.Pod(ctx, box)
	switch {
	case err != nil:
		return err
	case box.Phase == record.Building && pod == nil:
		return r.build(ctx, t)
	case box.Phase == record.Building:
		box.Phase = record.Running
		return r.records.Save(ctx, t.inst)
	}

	v := sandbox.Judge(pod, time.Since(box.Since), t.cfg.Sandbox)
	if v.State != osb.InProgress {
		return r.finish(ctx, t, v)
	}
	if v.Started && t.inst.Bundle.Runtime == 1 && box.Credentials == nil {
		if credentials := r.sandboxes.Collect(ctx, box); credentials != nil {
			return r.records.Modify(ctx, t.inst.ID, func(inst *record.Instance) error {
				if inst.Runs(op) {
					inst.Sandbox.Credentials = credentials
				}
				return nil
			})
		}
	}

	if v.Message == "" || v.Message == op.Description {
		return nil
	}
	_, hidden, err := r.results(ctx, t)
	if progress := hidden.clean(v.Message, maxMessage); err == nil && progress != op.Description {
		op.Description = progress
		return r.records.Save(ctx, t.inst)
	}
	return err
}

func (r *runner) results(ctx context.Context, t *pass) (sandbox.Results, secrets, error) {
	results, err := r.sandboxes.Results(ctx, t.inst.Sandbox)
	if err != nil {
		return results, nil, err
	}
	hidden, err := r.secretsOf(ctx, t, results)
	return results, hidden, err
}

// build makes the sandbox. If that cannot be done, the operation fails and what was made is removed.
func (r *runner) build(ctx context.Context, t *pass) error {
	op := t.running()
	job := sandbox.Job{Instance: t.inst, Action: op.Action, Config: t.cfg}
	var err error
	// The requester may have lost their rights while the operation waited.
	if job.Project, err = r.authorize(ctx, t.inst, op.Action, op.User); err == nil {
		job.ExtraVars = extraVars(t.inst, op, r.clusterKind(ctx), job.Project)
		err = r.retain(ctx, t.inst)
	}
	if err == nil {
		err = r.sandboxes.Build(ctx, job)
	}
	if err == nil {
		t.inst.Sandbox.Phase = record.Running
		return r.records.Save(ctx, t.inst)
	}

	cause := "its sandbox cannot be made: " + err.Error()
	refusal, refused := errors.AsType[*osb.Error](err)
	if refused {
		cause = refusal.Description
	}
	lasting := refused || backoff.Refused(err)
	if !lasting && time.Since(t.inst.Sandbox.Since) < t.cfg.Sandbox.StartTimeout.Duration {
		return err
	}

	interrupted := !lasting || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	return r.finish(ctx, t, sandbox.Verdict{State: osb.Failed, Message: "the bundle did not run: " + cause, Interrupted: interrupted})
}

// clusterKind is the extra-var "cluster". Bundles take "openshift" to mean the API of OpenShift 3.
func (r *runner) clusterKind(ctx context.Context) string {
	if r.Kube.Discovery().RESTClient().Get().AbsPath("/version/openshift").Do(ctx).Error() == nil {
		return "openshift"
	}
	return "kubernetes"
}

// finish ends the operation. The sandbox has lost its rights before anyone can learn of that.
func (r *runner) finish(ctx context.Context, t *pass, v sandbox.Verdict) error {
	inst, box, op := t.inst, t.inst.Sandbox, t.running()
	if err := r.sandboxes.Revoke(ctx, inst); err != nil {
		return fmt.Errorf("taking a sandbox's rights away: %w", err)
	}
	results, hidden, err := r.results(ctx, t)
	if err != nil {
		return err
	}

	if problem := t.keepResults(results, v.State == osb.Succeeded); problem != nil {
		v.State, v.Message = osb.Failed, problem.Error()
	}

	subject := inst.Subject(op.Binding)
	subject.Touched = subject.Touched || v.Started
	box.Phase, box.Since, box.Failed, box.Credentials = record.Leaving, time.Now(), v.State == osb.Failed, nil
	if box.Failed {
		cause := hidden.clean(v.Message, maxMessage)
		if tail := hidden.clean(r.sandboxes.Log(ctx, box), maxLog); tail != "" {
			cause += "\nThe end of the bundle's log:\n" + tail
		}
		t.fail(op, cause, v.Interrupted)
	} else {
		t.succeed(op, results.Credentials, v.DashboardURL)
	}

	// A pod that has not exited must not go on, so its sandbox is never kept.
	if v.Exited && t.cfg.Sandbox.Keeps(box.Failed) {
		box.Phase = record.Kept
	}
	if err := r.records.Save(ctx, inst); err != nil {
		return err
	}
	log.FromContext(ctx).Info("A bundle has run", "action", op.Action, "instance", inst.ID, "sandbox", box.Namespace, "result", op.State)
	return nil
}

// keepResults keeps the state that a bundle left, even a failed one. It says why a success is none after all.
func (t *pass) keepResults(results sandbox.Results, succeeded bool) (problem error) {
	inst, op := t.inst, t.running()
	state, size := merged(inst.State, results.State), 0
	for key, value := range state {
		size += len(key) + len(value)
	}
	if size <= maxState {
		inst.State = state
	}

	plan := inst.Bundle.Spec.Plan(inst.Plan)
	launches := t.cfg.Broker.LaunchOnBind || inst.Bundle.Spec.LaunchOnBind
	none := results.Credentials == nil && inst.Credentials == nil
	switch {
	case !succeeded || op.Action.Removes():
		return nil
	case results.Unusable != nil:
		return results.Unusable
	case size > maxState:
		return fmt.Errorf("the bundle's state is larger than the limit of %d KiB", maxState>>10)
	case none && op.Action == record.Bind:
		return errors.New("the bundle gave no credentials, on provision or on bind")
	case none && op.Action == record.Provision && !launches && plan != nil && inst.Bundle.Spec.CanBind(plan):
		return errors.New("the bundle is bindable, but gave no credentials")
	}
	return nil
}

// fail starts the action's back-off. An operation that was interrupted stays pending, and so runs again after that.
func (t *pass) fail(op *record.Operation, cause string, interrupted bool) {
	f := record.Failure{Count: t.inst.Failures[op.Action].Count + 1, At: time.Now(), Image: t.inst.Bundle.Image, Cause: cause}
	t.inst.Failures = merged(t.inst.Failures, map[record.Action]record.Failure{op.Action: f})
	op.Description = cause

	if interrupted && op.Interruptions < maxInterruptions {
		op.Interruptions++
		return
	}
	op.State, op.Interrupted, op.User, op.Parameters = osb.Failed, interrupted, nil, nil
}

func (t *pass) succeed(op *record.Operation, credentials map[string]any, dashboard string) {
	inst, subject := t.inst, t.inst.Subject(op.Binding)
	delete(inst.Failures, op.Action)
	if subject.Ready = true; credentials != nil {
		subject.Credentials = credentials
	}
	if dashboard != "" && len(dashboard) <= maxURL {
		inst.DashboardURL = dashboard
	}
	switch op.Action {
	case record.Update:
		inst.Plan, inst.Parameters = op.Plan, op.Parameters
	case record.Unbind:
		delete(inst.Bindings, op.Binding)
	case record.Deprovision:
		inst.Forget()
	}
	op.State, op.Description, op.User, op.Parameters = osb.Succeeded, "", nil, nil
}
