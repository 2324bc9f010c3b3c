package operation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/redact"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/events"
)

const (
	succeeded, failed = "Succeeded", "Failed"
	reasonWaiting     = "ErrorAsyncOperationInProgress"
	maxHistory        = 10
	maxEvent          = 1024
)

var operationCount = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "servicecatalog_operations_total", Help: "Operations on instances and bindings that have ended.",
}, []string{"operation", "result"})

// words are the subject's, except that orphan mitigation has its own, and leaves the failure that
// caused it in the Ready condition.
func (t *pass) words(kind Kind) Words {
	words := t.Words(kind)
	if kind == Remove && t.mitigating() {
		const failure = "OrphanMitigationFailed"
		words.Condition, words.Action = sc.ConditionOrphanMitigation, "delete the remains of a failed request"
		words.Refused, words.Unanswered = failure, failure
		words.Succeeded, words.SuccessMessage = "OrphanMitigationSuccessful", "Orphan mitigation was completed successfully"
	}
	return words
}

// set sets a condition. Whatever a deletion waits for, its Ready condition names the way out.
func (t *pass) set(kind string, holds bool, reason, message string) bool {
	if t.deleting() && kind == sc.ConditionReady && !strings.HasSuffix(message, status.AbandonRemedy) {
		message = strings.TrimRight(message, ". \n") + ". " + status.AbandonRemedy
	}
	return status.Set(&t.st.CommonStatus, kind, holds, reason, message)
}

// explainWait is for a deletion that waits out a back-off from before it.
func (t *pass) explainWait() {
	ready := meta.FindStatusCondition(t.st.Conditions, sc.ConditionReady)
	if n := len(t.st.History) - 1; n >= 0 && (ready == nil || !strings.HasSuffix(ready.Message, status.AbandonRemedy)) {
		last := t.st.History[n]
		t.set(sc.ConditionReady, false, last.Reason, "The deletion waits until status.retry.notBefore, because of an earlier failure. "+last.Message)
	}
}

// warn reports a problem that holds up the object.
func (t *pass) warn(kind, reason, message string) {
	if t.set(kind, kind == sc.ConditionOrphanMitigation, reason, message) {
		t.then(func() { t.Events.Warning(t.obj, reason, message) })
	}
}

// progress reports that the broker is at work, with what it says about that.
func (t *pass) progress(reason, description string) {
	words := t.words(t.stage())
	message := "The broker is working to " + words.Action
	if t.deleting() && t.stage() != Remove {
		words.Condition, reason, message = sc.ConditionReady, reasonWaiting, "The deletion waits for the broker to "+words.Action
	}
	if description != "" {
		message += ": " + description
	}
	if t.set(words.Condition, words.Condition == sc.ConditionOrphanMitigation, reason, message) {
		t.then(func() { t.Events.Progress(t.obj, reason, message) })
	}
}

// outcome ends the current operation, and tells of it in the history.
func (t *pass) outcome(result, reason, message string) {
	record := sc.OperationRecord{
		Operation: t.st.CurrentOperation, Result: result, Reason: reason, Message: status.Shorten(message, 2048),
		StartTime: metav1.NewTime(t.started()), EndTime: metav1.Now(), Attempts: 1,
	}
	history := t.st.History
	if n := len(history) - 1; n >= 0 && result == failed && history[n].Operation == record.Operation && history[n].Message == record.Message {
		record.StartTime, record.Attempts, history = history[n].StartTime, history[n].Attempts+1, history[:n]
	}
	t.st.History = append(history[max(0, len(history)+1-maxHistory):], record)
	t.endOperation()

	final := t.finalFailure() == len(t.st.History)-1
	t.then(func() {
		// The next pass may be behind thousands of others.
		t.tellHistory()
		if result == failed && !final { // One that is tried again is chatter: its text may differ every time.
			t.Events.Warning(t.obj, reason, status.Shorten(message, maxEvent))
		}
		operationCount.WithLabelValues(string(record.Operation), result).Inc()
	})
}

// finalFailure returns the place in the history of the failure that stands, or -1.
func (t *pass) finalFailure() int {
	for i, record := range slices.Backward(t.st.History) {
		if record.Result == failed && kindOf(record.Operation) != Remove && status.Holds(&t.st.CommonStatus, sc.ConditionFailed) {
			return i
		}
	}
	return -1
}

// tellHistory gives the stored outcomes their events. Coming from the status, none is lost with the
// reply to the write that stored it, or in a crash just after.
func (t *pass) tellHistory() {
	final, at := t.finalFailure(), time.Time{}
	for i, record := range t.st.History {
		if at = at.Add(1); record.EndTime.After(at) { // Stored times are whole seconds.
			at = record.EndTime.Time
		}
		if record.Result == succeeded || i == final {
			t.Events.Tell(t.obj, events.Outcome{Reason: record.Reason, Message: status.Shorten(record.Message, maxEvent), Failed: i == final, At: at})
		}
	}
}

// lastFailure keeps the cause of a retry in view while the retry is under way.
func (t *pass) lastFailure() string {
	if n := len(t.st.History) - 1; n >= 0 && t.st.Retry != nil && t.st.History[n].Result == failed {
		return fmt.Sprintf(" (the last attempt: %s)", t.st.History[n].Message)
	}
	return ""
}

// findSecrets gathers what a reply must not show, if it has any words of the broker's.
func (t *pass) findSecrets(ctx context.Context, r *reply) error {
	if r.err == nil && r.result.Warning == nil && (r.last == nil || r.last.Description == "") {
		return nil
	}

	secrets, err := t.Secrets(ctx)
	t.secrets = append(secrets, r.broker.Secrets()...)
	return err
}

// quote makes a broker's words safe to show.
func (t *pass) quote(text string) string { return redact.Text(text, t.secrets...) }
