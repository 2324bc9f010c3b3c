// Package calls makes calls to brokers outside a controller's workers, so that a slow broker holds
// up nobody else. A reply is kept until the controller has recorded it.
package calls

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Slots limit how many calls are under way at once.
type Slots chan struct{}

// A Call is one request on behalf of one object.
type Call[R any] struct {
	uid   types.UID
	done  chan struct{}
	abort context.CancelFunc

	// Withdraw ends the call if it has not begun.
	Withdraw context.CancelFunc
	// Reply is the caller's record of the call. It belongs to the call until that is done.
	Reply R
	// Withdrawn is true if the call ended without being made.
	Withdrawn bool
}

// Done reports whether the call is over.
func (c *Call[R]) Done() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// A Tracker holds at most one call for each object of a controller. It is a source of that
// controller's work: an object is reconciled when its call is done.
type Tracker[R any] struct {
	// Timeout limits a call from when it has its slot.
	Timeout time.Duration

	mu    sync.Mutex
	ctx   context.Context
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
	calls map[client.ObjectKey]*Call[R]
}

// Start implements source.Source. Calls end with ctx.
func (t *Tracker[R]) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ctx, t.queue, t.calls = ctx, queue, map[client.ObjectKey]*Call[R]{}
	return nil
}

func (*Tracker[R]) String() string { return "replies of brokers" }

// Go replaces the call of obj with one that waits for delay and a slot, and then runs send.
func (t *Tracker[R]) Go(obj client.Object, delay time.Duration, slots Slots, reply R, send func(context.Context, *R)) {
	key := client.ObjectKeyFromObject(obj)
	t.Drop(key)

	t.mu.Lock()
	defer t.mu.Unlock()
	ctx, abort := context.WithCancel(t.ctx)
	waiting, withdraw := context.WithCancel(ctx)
	c := &Call[R]{uid: obj.GetUID(), done: make(chan struct{}), abort: abort, Withdraw: withdraw, Reply: reply}
	t.calls[key] = c

	go func() {
		defer abort()
		c.Withdrawn = !slots.take(waiting, delay)
		if !c.Withdrawn {
			ctx, cancel := context.WithTimeout(ctx, t.Timeout)
			defer cancel()
			send(ctx, &c.Reply)
			<-slots
		}

		if t.ctx.Err() == nil { // A call that was cut off by a shutdown has no reply to record.
			close(c.done)
			t.Enqueue(key)
		}
	}()
}

// Enqueue has an object reconciled. Before Start it does nothing, as all objects are reconciled then.
func (t *Tracker[R]) Enqueue(key client.ObjectKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queue != nil {
		t.queue.Add(reconcile.Request{NamespacedName: key})
	}
}

// Of returns the call of obj, or nil. That of an earlier object of the same name is dropped.
func (t *Tracker[R]) Of(obj client.Object) *Call[R] {
	key := client.ObjectKeyFromObject(obj)
	t.mu.Lock()
	c := t.calls[key]
	t.mu.Unlock()

	if c != nil && c.uid != obj.GetUID() {
		t.Drop(key)
		return nil
	}
	return c
}

// Drop ends and forgets the call of an object, if it has one.
func (t *Tracker[R]) Drop(key client.ObjectKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.calls[key]; c != nil {
		c.abort()
		delete(t.calls, key)
	}
}

func (s Slots) take(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return false
	}

	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
