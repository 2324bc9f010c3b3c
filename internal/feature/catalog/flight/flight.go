// Package flight makes calls to brokers outside a controller's workers, so that a slow broker holds
// up nobody else. A reply is kept until the controller has recorded it.
package flight

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Slots limit how many flights are under way at once. Nil is no limit.
type Slots chan struct{}

// A Flight is one call on behalf of one object.
type Flight[R any] struct {
	uid  types.UID
	done chan struct{}
	// leaveQueue ends the wait for a slot, and abort the call too.
	leaveQueue, abort context.CancelFunc

	// Reply is the caller's record of the call. It belongs to the flight until that has landed.
	Reply R
	// Withdrawn is true if the flight landed without making its call.
	Withdrawn bool
}

// Landed reports whether the flight is over.
func (f *Flight[R]) Landed() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// Withdraw lands the flight if its call has not begun.
func (f *Flight[R]) Withdraw() { f.leaveQueue() }

// A Board holds at most one flight for each object of a controller. It is a source of that
// controller's work: an object is reconciled when its flight lands.
type Board[R any] struct {
	mu      sync.Mutex
	ctx     context.Context
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	flights map[client.ObjectKey]*Flight[R]
}

// Start implements source.Source. Flights end with ctx.
func (b *Board[R]) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ctx, b.queue, b.flights = ctx, queue, map[client.ObjectKey]*Flight[R]{}
	return nil
}

func (*Board[R]) String() string { return "replies of brokers" }

// Launch replaces the flight of obj with one that waits for delay and a slot, and then runs call.
func (b *Board[R]) Launch(obj client.Object, delay time.Duration, slots Slots, reply R, call func(context.Context, *R)) {
	key := client.ObjectKeyFromObject(obj)
	b.Drop(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	ctx, abort := context.WithCancel(b.ctx)
	waiting, leaveQueue := context.WithCancel(ctx)
	f := &Flight[R]{uid: obj.GetUID(), done: make(chan struct{}), leaveQueue: leaveQueue, abort: abort, Reply: reply}
	b.flights[key] = f
	go func() {
		defer abort()
		if f.Withdrawn = !slots.take(waiting, delay); !f.Withdrawn {
			call(ctx, &f.Reply)
			slots.give()
		}
		if b.ctx.Err() == nil { // A call that was cut off by a shutdown has no reply to record.
			close(f.done)
			b.queue.Add(reconcile.Request{NamespacedName: key})
		}
	}()
}

// Of returns the flight of obj, or nil. That of an earlier object of the same name is dropped.
func (b *Board[R]) Of(obj client.Object) *Flight[R] {
	key := client.ObjectKeyFromObject(obj)
	b.mu.Lock()
	f := b.flights[key]
	b.mu.Unlock()
	if f != nil && f.uid != obj.GetUID() {
		b.Drop(key)
		return nil
	}
	return f
}

// Drop ends and forgets the flight of an object, if it has one.
func (b *Board[R]) Drop(key client.ObjectKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if f := b.flights[key]; f != nil {
		f.abort()
		delete(b.flights, key)
	}
}

func (s Slots) take(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	if s == nil || ctx.Err() != nil {
		return ctx.Err() == nil
	}
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s Slots) give() {
	if s != nil {
		<-s
	}
}
