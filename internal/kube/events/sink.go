package events

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// Writes a second, over all objects.
	outcomeRate, chatterRate = 500, 25
	// outcomeWriters keep up with the operations that a busy catalog ends at once.
	outcomeWriters = 8
	// The least time between two writes of one Event.
	outcomeGap, chatterGap = 250 * time.Millisecond, 2 * time.Second
	// maxChatter bounds the backlog of chatter while the API server is away.
	maxChatter = 10000
	// idleTTL is how long a quiet object's events are still folded into.
	idleTTL = 30 * time.Minute
	// eventTTL is how long the API server keeps an Event by default. An older outcome is not told.
	eventTTL = time.Hour
	// An outcome that is older than recentAge has most likely been told, by an earlier process.
	recentAge    = 10 * time.Second
	writeTimeout = 10 * time.Second
	flushTimeout = 3 * time.Second
)

// A Sink writes the events of all its Recorders at a bounded rate. A process needs one.
type Sink struct {
	client client.Client
	born   time.Time
	// Old outcomes have a lane of their own, as after a restart there may be thousands to look up.
	outcomes, old, chatter *lane
	refusals               rate.Sometimes

	mu        sync.Mutex
	histories map[corev1.ObjectReference]*history
}

// A lane is a queue of series with unwritten changes, and its speed limits.
type lane struct {
	queue   workqueue.TypedRateLimitingInterface[*series]
	limiter *rate.Limiter
	gap     time.Duration
}

func newLane(perSecond int, gap time.Duration) *lane {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[*series](250*time.Millisecond, 30*time.Second)
	return &lane{workqueue.NewTypedRateLimitingQueue(backoff), rate.NewLimiter(rate.Limit(perSecond), perSecond), gap}
}

// NewSink returns a Sink that writes through c, whose scheme must know the objects reported on.
// Nothing is written before Start.
func NewSink(c client.Client) *Sink {
	return &Sink{
		client:    c,
		born:      time.Now(),
		old:       newLane(outcomeRate, outcomeGap),
		outcomes:  newLane(outcomeRate, outcomeGap),
		chatter:   newLane(chatterRate, chatterGap),
		refusals:  rate.Sometimes{Interval: time.Minute},
		histories: map[corev1.ObjectReference]*history{},
	}
}

// For returns the Recorder of a component, which `oc describe` shows under From.
func (s *Sink) For(component string) *Recorder { return &Recorder{s, component} }

// Start writes events until ctx ends, and then the outcomes that are still unwritten.
func (s *Sink) Start(ctx context.Context) error {
	var writers sync.WaitGroup
	for _, l := range append(slices.Repeat([]*lane{s.outcomes}, outcomeWriters), s.old, s.chatter) {
		writers.Go(func() { s.drain(ctx, l) })
	}
	wait.Until(s.forgetQuiet, time.Minute, ctx.Done())
	s.outcomes.queue.ShutDown()
	s.old.queue.ShutDown()
	s.chatter.queue.ShutDown()
	writers.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	s.mu.Lock()
	all := slices.Collect(maps.Keys(s.histories))
	s.mu.Unlock()
	for _, ref := range all {
		if err := s.flush(ctx, ref); err != nil {
			klog.ErrorS(err, "Cannot write the last events before stopping")
			break
		}
	}
	return nil
}

// add queues a report, unless its series has had its mark. With no mark it is new, and with no time it is of now.
func (s *Sink) add(ref corev1.ObjectReference, rep report, mark int64, at time.Time) {
	l := s.outcomes
	if !rep.outcome {
		if l = s.chatter; l.queue.Len() >= maxChatter {
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.histories[ref]
	if h == nil {
		h = &history{series: map[report]*series{}}
		s.histories[ref] = h
	}
	now := time.Now()
	one := h.of(ref, rep, now)
	switch {
	case mark == 0:
		mark = max(now.UnixNano(), one.newest+1)
	case mark <= one.newest:
		return
	}
	if at.IsZero() || at.After(s.born) && now.Sub(at) < recentAge {
		at = h.stamp(rep.outcome, now)
	} else {
		l, one.unsure = s.old, true
	}
	one.fold(rep.message, mark, at)
	l.queue.Add(one)
}

func (s *Sink) drain(ctx context.Context, l *lane) {
	for {
		next, closed := l.queue.Get()
		if closed {
			return
		}
		s.mu.Lock()
		pending, early := next.pending(), time.Until(next.writtenAt.Add(l.gap))
		s.mu.Unlock()
		switch {
		case !pending:
		case early > 0:
			l.queue.AddAfter(next, early)
		case l.limiter.Wait(ctx) == nil && s.write(ctx, next) == nil:
			l.queue.Forget(next)
		default:
			l.queue.AddRateLimited(next)
		}
		l.queue.Done(next)
	}
}

// write stores a series. It can be repeated after a lost reply.
func (s *Sink) write(ctx context.Context, one *series) error {
	one.writing.Lock()
	defer one.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := s.upsert(ctx, one)
	if apierrors.IsAlreadyExists(err) {
		err = s.upsert(ctx, one)
	}
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		// The namespace is going, and its events with it.
	case apierrors.IsInvalid(err):
		klog.ErrorS(err, "The API server refuses an event")
	case apierrors.IsForbidden(err):
		// Only a person can mend a quota or a role, so they must hear of it.
		s.refusals.Do(func() { klog.ErrorS(err, "Events are refused, and will be tried again") })
		return err
	default:
		klog.V(2).InfoS("Will write an event again", "err", err)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	one.unwritten, one.writtenAt = nil, time.Now()
	return nil
}

func (s *Sink) upsert(ctx context.Context, one *series) error {
	s.mu.Lock()
	key, unsure := client.ObjectKeyFromObject(&one.event), one.unsure && one.pending()
	s.mu.Unlock()
	stored := &corev1.Event{}
	if unsure {
		if err := s.client.Get(ctx, key, stored); client.IgnoreNotFound(err) != nil {
			return err
		}
	}

	s.mu.Lock()
	if stored.Count > 0 {
		one.learn(stored)
	}
	event, exists := one.next(), one.event.Count > 0
	s.mu.Unlock()
	if event == nil {
		return nil
	}
	err := s.put(ctx, event, exists)

	s.mu.Lock()
	defer s.mu.Unlock()
	if one.unsure = true; err == nil {
		one.learn(event)
	}
	return err
}

func (s *Sink) put(ctx context.Context, event *corev1.Event, exists bool) error {
	if exists {
		patch, err := json.Marshal(map[string]any{
			"metadata": map[string]any{"annotations": event.Annotations},
			"count":    event.Count, "message": event.Message, "lastTimestamp": event.LastTimestamp,
		})
		if err != nil {
			return err
		}
		if err := s.client.Patch(ctx, event.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); !apierrors.IsNotFound(err) {
			return err
		}
	}
	return s.client.Create(ctx, event.DeepCopy()) // It is new, or has expired.
}

// flush writes an object's unwritten outcomes. A refusal, such as a quota's, holds nothing up.
func (s *Sink) flush(ctx context.Context, ref corev1.ObjectReference) error {
	var unwritten []*series
	s.mu.Lock()
	if h := s.histories[ref]; h != nil {
		for rep, one := range h.series {
			if rep.outcome && one.pending() {
				unwritten = append(unwritten, one)
			}
		}
	}
	s.mu.Unlock()
	for _, one := range unwritten {
		if err := s.write(ctx, one); err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("writing an event: %w", err)
		}
	}
	return nil
}

func (s *Sink) forgetQuiet() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ref, h := range s.histories {
		for rep, one := range h.series {
			if !one.pending() && time.Since(one.writtenAt) > idleTTL {
				delete(h.series, rep)
			}
		}
		if len(h.series) == 0 {
			delete(s.histories, ref)
		}
	}
}
