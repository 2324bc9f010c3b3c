package events

import (
	"context"
	"encoding/json"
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
	outcomeRate, chatterRate = 100, 25
	// The least time between two writes of one Event.
	outcomeGap, chatterGap = 250 * time.Millisecond, 2 * time.Second
	// maxChatter bounds the backlog of chatter while the API server is away.
	maxChatter = 10000
	// memory is how long a quiet object's events are still folded into.
	memory       = 30 * time.Minute
	writeTimeout = 10 * time.Second
	flushTimeout = 3 * time.Second
)

// A Sink writes the events of all its Recorders at a bounded rate. A process needs one.
type Sink struct {
	client            client.Client
	outcomes, chatter *lane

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
		outcomes:  newLane(outcomeRate, outcomeGap),
		chatter:   newLane(chatterRate, chatterGap),
		histories: map[corev1.ObjectReference]*history{},
	}
}

// For returns the Recorder of a component, which `oc describe` shows under From.
func (s *Sink) For(component string) *Recorder { return &Recorder{s, component} }

// NeedLeaderElection tells a controller manager that every replica writes its own events.
func (*Sink) NeedLeaderElection() bool { return false }

// Start writes events until ctx ends, and then the outcomes that are still unwritten.
func (s *Sink) Start(ctx context.Context) error {
	var writers sync.WaitGroup
	for _, l := range []*lane{s.outcomes, s.outcomes, s.chatter} {
		writers.Go(func() { s.drain(ctx, l) })
	}
	wait.Until(s.forgetQuiet, time.Minute, ctx.Done())
	s.outcomes.queue.ShutDown()
	s.chatter.queue.ShutDown()
	writers.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	for _, outcome := range s.unwrittenOutcomes() {
		if err := s.write(ctx, outcome); err != nil {
			klog.ErrorS(err, "Cannot write the last events before stopping")
			break
		}
	}
	return nil
}

func (s *Sink) add(ref corev1.ObjectReference, rep report) {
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
	l.queue.Add(h.fold(ref, rep, time.Now()))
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

// write stores a series. Counts are absolute, so repeating a write whose reply was lost is safe.
func (s *Sink) write(ctx context.Context, next *series) error {
	s.mu.Lock()
	event, exists := next.event.DeepCopy(), next.written > 0
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := s.upsert(ctx, event, exists)
	switch {
	case apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		// The namespace is going, and its events with it.
	case apierrors.IsInvalid(err):
		klog.ErrorS(err, "The API server refuses an event", "reason", event.Reason)
	case err != nil:
		klog.V(2).InfoS("Will write an event again", "reason", event.Reason, "err", err)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next.written, next.writtenAt = event.Count, time.Now()
	return nil
}

func (s *Sink) upsert(ctx context.Context, event *corev1.Event, exists bool) error {
	if !exists {
		if err := s.client.Create(ctx, event.DeepCopy()); !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	patch, err := json.Marshal(map[string]any{"count": event.Count, "message": event.Message, "lastTimestamp": event.LastTimestamp})
	if err != nil {
		return err
	}
	if err := s.client.Patch(ctx, event.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); !apierrors.IsNotFound(err) {
		return err
	}
	return s.client.Create(ctx, event.DeepCopy()) // It has expired.
}

func (s *Sink) unwrittenOutcomes() []*series {
	s.mu.Lock()
	defer s.mu.Unlock()
	var unwritten []*series
	for _, h := range s.histories {
		for rep, one := range h.series {
			if rep.outcome && one.pending() {
				unwritten = append(unwritten, one)
			}
		}
	}
	return unwritten
}

func (s *Sink) forgetQuiet() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ref, h := range s.histories {
		for rep, one := range h.series {
			if !one.pending() && time.Since(one.writtenAt) > memory {
				delete(h.series, rep)
			}
		}
		if len(h.series) == 0 {
			delete(s.histories, ref)
		}
	}
}
