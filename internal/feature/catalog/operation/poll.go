package operation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-project/slipway/osb"
)

// notFoundLimit is how many polls in a row must answer 404 to be believed. A broker may need a
// moment to find what it has just accepted.
const notFoundLimit = 3

// A streak counts the polls in a row that have failed, and how many of the last of them answered 404.
type streak struct{ failures, notFound int }

// poll asks, after a pause, how the current operation is going, and fetches its result if it has one.
func (t *pass) poll(ctx context.Context, pause time.Duration, before streak) error {
	at, err := t.Address(ctx)
	if err != nil {
		return err
	}
	limit := t.Timing.Operation
	if at.Plan != nil && at.Plan.PlanSpec().MaximumPollingDuration != nil {
		limit = min(limit, at.Plan.PlanSpec().MaximumPollingDuration.Duration)
	}
	r := reply{kind: t.stage(), broker: at.Broker, polled: true, streak: before}
	r.deadline = t.started().Add(limit + time.Second) // The start time has lost its fraction.
	request, ended := &osb.LastOperationRequest{Target: at.Target, Operation: t.st.LastOperation}, t.st.AwaitingResult

	t.then(func() {
		t.calls.Go(t.obj, min(pause, time.Until(r.deadline)), at.Broker.Slots, r, func(ctx context.Context, r *reply) {
			if !ended {
				r.last, r.err = at.Broker.LastOperation(ctx, request)
			}
			if errors.Is(r.err, osb.ErrNotFound) && before.notFound+1 >= notFoundLimit {
				r.last, r.err = missing(ctx, at, r.kind)
			}
			if ended || (r.kind == Remove && errors.Is(r.err, osb.ErrGone)) {
				r.last, r.err = &osb.LastOperation{State: osb.Succeeded}, nil
			}
			if r.err == nil && r.last.State == osb.Succeeded && r.kind != Remove && at.Fetch != nil {
				r.result, r.err = at.Fetch(ctx)
			}
		})
	})
	return nil
}

// missing says how an operation has ended whose instance or binding does not exist, which is what 404
// means. A proxy before a broker that is away answers the same, so the broker must show that it is there.
func missing(ctx context.Context, at *Address, kind Kind) (*osb.LastOperation, error) {
	if _, err := at.Broker.Catalog(ctx, &osb.CatalogRequest{}); err != nil {
		return nil, err
	}

	if kind == Remove {
		return &osb.LastOperation{State: osb.Succeeded}, nil
	}
	return &osb.LastOperation{State: osb.Failed, InstanceUsable: new(kind == Create), Description: "what it was working on does not exist (404 Not Found)"}, nil
}

func (t *pass) recordPoll(ctx context.Context, r *reply) error {
	words := t.words(r.kind)
	switch {
	case r.err == nil && r.last.State == osb.Succeeded:
		return t.succeed(ctx, r)
	case r.err == nil && r.last.State == osb.Failed:
		cause := "the broker reports a failure"
		if r.last.Description != "" {
			cause += ": " + t.quote(r.last.Description)
		}
		t.fail(r, judgeAsync(r.kind, r.last), words.Refused, cause)
		return nil
	case !time.Now().Before(r.deadline):
		limit := r.deadline.Sub(t.started()) - time.Second
		t.fail(r, judgeAsync(r.kind, &osb.LastOperation{}), "AsyncOperationTimeout", fmt.Sprintf("the broker did not finish within %s", limit))
		return nil
	case r.err == nil:
		t.progress(words.Polling, t.quote(r.last.Description))
		return t.poll(ctx, t.Timing.Poll(time.Since(t.started()), r.last.RetryAfter), streak{})
	}

	reason, message := "ErrorPollingLastOperation", "Cannot learn how the broker's work is going: "
	if r.last != nil {
		t.st.AwaitingResult = true
		reason, message = "FetchingBindingFailed", "Cannot fetch the credentials that the broker has made: "
	}
	t.warn(words.Condition, reason, message+t.quote(t.explain(r.err)))

	now := streak{failures: r.streak.failures + 1}
	if r.last == nil && errors.Is(r.err, osb.ErrNotFound) {
		now.notFound = r.streak.notFound + 1
	}
	pause := t.Timing.Backoff(now.failures, judge(r.kind, r.err, false).retryAfter)
	if 0 < now.notFound && now.notFound < notFoundLimit {
		pause = t.Timing.FirstRetry
	}
	return t.poll(ctx, pause, now)
}

func (t *pass) started() time.Time {
	if t.st.OperationStartTime == nil {
		return t.obj.GetCreationTimestamp().Time
	}
	return t.st.OperationStartTime.Time
}
