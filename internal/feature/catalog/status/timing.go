package status

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// maxRetryAfter keeps a mistaken Retry-After from parking an object for good.
const maxRetryAfter = time.Hour

// Timing says how often brokers are called, and how long they may take.
type Timing struct {
	// FirstRetry is the first back-off. It doubles up to LastRetry. Polling scales with it.
	FirstRetry, LastRetry time.Duration
	// Call limits one request, and Operation an asynchronous operation.
	Call, Operation time.Duration
}

// DefaultTiming is the platform's.
var DefaultTiming = Timing{FirstRetry: 2 * time.Second, LastRetry: 10 * time.Minute, Call: time.Minute, Operation: 7 * 24 * time.Hour}

// Backoff returns the pause after a number of failures, or what the broker asked for if that is longer.
func (t Timing) Backoff(failures int, retryAfter time.Duration) time.Duration {
	return max(wait.Jitter(backoff.Doubling(t.FirstRetry, t.LastRetry, failures), 0.2), min(retryAfter, maxRetryAfter))
}

// Fail counts a failure in the status, and makes the next operation wait.
func (t Timing) Fail(st *sc.CommonStatus, next sc.Operation, retryAfter time.Duration) {
	failures := 1
	if st.Retry != nil {
		failures += st.Retry.Failures
	}
	st.Retry = &sc.Retry{Operation: next, Failures: failures, NotBefore: metav1.NewMicroTime(time.Now().Add(t.Backoff(failures, retryAfter)))}
}

// Poll returns the pause before the next poll of an operation that has run for some time. The end
// of a short operation is noticed at once, and a long one costs few requests.
func (t Timing) Poll(elapsed, retryAfter time.Duration) time.Duration {
	if retryAfter > 0 {
		return min(retryAfter, maxRetryAfter)
	}
	early := min(t.FirstRetry/8+elapsed/4, t.FirstRetry*3/4)
	return max(early, min(elapsed/40, t.Recheck()))
}

// Recheck is how often a Problem is looked at again, in case its end is one that nothing watches.
func (t Timing) Recheck() time.Duration { return 15 * t.FirstRetry }
