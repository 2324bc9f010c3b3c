package operation

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/osb"
)

// ErrUnusable, wrapped by an error of Delivered, has a result removed and asked for anew.
var ErrUnusable = errors.New("the broker's answer cannot be used")

// A reply is what came of one call or poll.
type reply struct {
	kind   Kind
	broker *offering.Connection
	// again is true if an earlier call for the same thing may have taken effect.
	again  bool
	result Result
	err    error

	// polled is true for a poll. Its last is nil if the poll failed, and otherwise err is that of the fetch.
	polled   bool
	last     *osb.LastOperation
	streak   streak
	deadline time.Time

	// firstTried is when the result was first tried to be taken in.
	firstTried time.Time
}

// record puts a reply into the status. It is repeated until the status is saved.
func (t *pass) record(ctx context.Context, r *reply) error {
	if t.st.CurrentOperation == "" || kindOf(t.st.CurrentOperation) != r.kind {
		return nil // It was saved, and the answer to that write was lost.
	}
	if err := t.findSecrets(ctx, r); err != nil {
		return err
	}

	words := t.words(r.kind)
	switch {
	case r.polled:
		return t.recordPoll(ctx, r)
	case r.err != nil:
		reason := words.Unanswered
		if _, refused := errors.AsType[*osb.Error](r.err); refused {
			reason = words.Refused
		}
		t.fail(r, judge(r.kind, r.err, r.again), reason, t.quote(t.explain(r.err)))
		return nil
	case r.result.Async:
		t.st.AsyncOpInProgress, t.st.LastOperation = true, r.result.Operation
		if r.kind != Remove {
			t.Accepted(r.result)
		}
		t.progress(words.Polling, "")
		return t.poll(ctx, t.Timing.Poll(0, r.result.RetryAfter), streak{})
	}
	return t.succeed(ctx, r)
}

func (t *pass) explain(err error) string {
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, osb.ErrNotSent) {
		return fmt.Sprintf("the broker did not answer within %s", t.Timing.Call)
	}
	return err.Error()
}

// withdrawn ends an operation whose call was never made.
func (t *pass) withdrawn(r reply) {
	if r.kind == Create && !r.again && t.st.CurrentOperation != "" {
		t.Removed(false)
	}
	t.endOperation()
}

func (t *pass) succeed(ctx context.Context, r *reply) error {
	if r.kind == Remove {
		t.removed()
		return nil
	}
	words := t.words(r.kind)
	if r.firstTried.IsZero() {
		r.firstTried = time.Now()
	}

	caveat, err := t.Delivered(ctx, r.kind, r.result)
	if err != nil {
		_, final := errors.AsType[*status.Problem](err)
		if !final && !errors.Is(err, ErrUnusable) && time.Since(r.firstTried) < t.Timing.Recheck() {
			t.wakeAt(time.Now().Add(t.Timing.FirstRetry))
			return errors.Join(err, ErrAgain) // The broker may never give these credentials again.
		}
		t.fail(r, verdict{orphan: true, final: final}.forKind(r.kind), "ErrorInjectingBindResult", err.Error())
		return nil
	}
	if r.result.Warning != nil {
		message := t.quote(r.result.Warning.Error())
		t.then(func() { t.Events.Warning(t.obj, "FetchingInstanceFailed", message) })
	}

	t.st.ExternalProperties, t.st.InProgressProperties = t.st.InProgressProperties, nil
	t.st.ReconciledGeneration, t.st.Retry = t.st.ObservedGeneration, nil
	status.Clear(&t.st.CommonStatus, sc.ConditionFailed)
	if !t.deleting() {
		t.set(words.Condition, true, words.Succeeded, words.SuccessMessage)
		t.set(sc.ConditionReady, true, words.Succeeded, words.SuccessMessage)
	}

	if caveat != nil {
		t.set(words.Condition, false, caveat.Reason, caveat.Message)
		t.outcome(failed, caveat.Reason, caveat.Message)
		return nil
	}
	t.outcome(succeeded, words.Succeeded, words.SuccessMessage)
	return nil
}

func (t *pass) removed() {
	words, mitigated := t.words(Remove), t.mitigating()
	t.Removed(true)
	t.endMitigation()
	switch retry := t.st.Retry; {
	case mitigated && retry != nil && !status.Holds(&t.st.CommonStatus, sc.ConditionFailed):
		// A broker that fails each create and grants each clean-up must not be asked ever faster.
		retry.Operation = t.Words(Create).Operation
		retry.NotBefore = metav1.NewMicroTime(time.Now().Add(t.Timing.Backoff(retry.Failures, 0)))
	default:
		t.st.Retry = nil
	}
	if !mitigated {
		status.Set(&t.st.CommonStatus, words.Condition, !t.deleting(), words.Succeeded, words.SuccessMessage)
	}
	t.outcome(succeeded, words.Succeeded, words.SuccessMessage)
}

// fail ends an operation, and sets up what the verdict says comes next.
func (t *pass) fail(r *reply, v verdict, reason, cause string) {
	words := t.words(r.kind)
	message := fmt.Sprintf("Cannot %s: %s", words.Action, cause)
	t.set(words.Condition, words.Condition == sc.ConditionOrphanMitigation, reason, message)
	if v.untouched && r.kind == Create {
		t.Removed(false)
	}
	if v.unusable {
		t.Damaged()
	}
	if v.relist {
		t.then(r.broker.Relist)
	}
	if v.final {
		t.set(sc.ConditionFailed, true, words.Failed, fmt.Sprintf("%s. To try again, change the spec or raise %s", message, words.Counter))
	}
	switch {
	case v.orphan:
		t.startMitigation()
		t.Timing.Fail(&t.st.CommonStatus, t.Words(Remove).Operation, v.retryAfter)
	case v.final:
		t.st.Retry = nil
	default:
		t.Timing.Fail(&t.st.CommonStatus, words.Operation, v.retryAfter)
	}
	t.outcome(failed, reason, message)
}

func (t *pass) endOperation() {
	t.st.CurrentOperation, t.st.OperationStartTime, t.st.LastOperation = "", nil, ""
	t.st.AsyncOpInProgress, t.st.AwaitingResult = false, false
}

func (t *pass) mitigating() bool { return t.st.OrphanMitigationInProgress && !t.deleting() }

func (t *pass) startMitigation() {
	reason, message := t.Words(Create).Orphaned, "The broker may hold the remains of a failed request, which will be deleted"
	t.st.OrphanMitigationInProgress = true
	t.set(sc.ConditionOrphanMitigation, true, reason, message)
	t.then(func() { t.Events.Warning(t.obj, reason, message) })
}

func (t *pass) endMitigation() {
	t.st.OrphanMitigationInProgress = false
	status.Clear(&t.st.CommonStatus, sc.ConditionOrphanMitigation)
}
