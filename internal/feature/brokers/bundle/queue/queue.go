// Package queue decides which instances may have a sandbox.
package queue

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// leavingFactor lets this many times the cap be terminating. Beyond that the cluster is not
// deleting namespaces, and is given no more.
const leavingFactor = 5

// A State is where an instance stands.
type State int

// The states.
const (
	// Idle needs nothing.
	Idle State = iota
	// Deferred is held back by something other than the queue.
	Deferred
	Waiting
	Running
	Kept
	Leaving
)

// An Entry is an instance's place.
type Entry struct {
	State   State
	Project string
	// Since is when it asked, or when it was kept.
	Since time.Time
}

// A Queue shares the running sandboxes out between projects. It is safe for concurrent use.
type Queue struct {
	wake func(key string)

	mu                  sync.Mutex
	entries             map[string]Entry
	maxRunning, maxKept int
	// served is the turn that each project last had, while it has entries.
	served map[string]int
	turn   int
}

// New returns a queue that lets nothing run until it has limits. It calls wake, which must not
// block, for an instance that should look at its place again.
func New(wake func(key string)) *Queue {
	return &Queue{wake: wake, entries: map[string]Entry{}, served: map[string]int{}}
}

// Limit sets the caps.
func (q *Queue) Limit(running, kept int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.maxRunning != running || q.maxKept != kept {
		q.maxRunning, q.maxKept = running, kept
		q.settle()
	}
}

// Set notes where an instance stands, and returns where it is to go: from Waiting to Running when it
// is its turn, and from Kept to Leaving when newer ones need the room.
func (q *Queue) Set(key string, e Entry) State {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch old := q.entries[key].State; {
	case old == e.State, old == Running && e.State == Waiting, old == Leaving && e.State == Kept:
		return old
	case e.State == Idle:
		delete(q.entries, key)
	default:
		q.entries[key] = e
	}
	q.settle()
	return q.entries[key].State
}

// Keys returns the instances that are not idle.
func (q *Queue) Keys() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Keys(q.entries))
}

func (q *Queue) settle() {
	if q.maxRunning == 0 {
		return
	}
	keys, running, served := map[State][]string{}, map[string]int{}, map[string]int{}
	for key, e := range q.entries {
		keys[e.State] = append(keys[e.State], key)
		served[e.Project] = q.served[e.Project]
		if e.State == Running {
			running[e.Project]++
		}
	}
	q.served = served
	older := func(a, b string) int {
		return cmp.Or(q.entries[a].Since.Compare(q.entries[b].Since), cmp.Compare(a, b))
	}
	slices.SortFunc(keys[Kept], older)
	for _, key := range keys[Kept][:max(0, len(keys[Kept])-q.maxKept)] {
		q.move(key, Leaving)
	}
	if len(keys[Leaving]) >= leavingFactor*q.maxRunning {
		return
	}
	waiting := keys[Waiting]
	for room := q.maxRunning - len(keys[Running]); room > 0 && len(waiting) > 0; room-- {
		next := slices.MinFunc(waiting, func(a, b string) int {
			pa, pb := q.entries[a].Project, q.entries[b].Project
			return cmp.Or(running[pa]-running[pb], q.served[pa]-q.served[pb], older(a, b))
		})
		waiting = slices.DeleteFunc(waiting, func(key string) bool { return key == next })
		q.turn++
		q.served[q.entries[next].Project] = q.turn
		running[q.entries[next].Project]++
		q.move(next, Running)
	}
}

func (q *Queue) move(key string, to State) {
	e := q.entries[key]
	e.State = to
	q.entries[key] = e
	q.wake(key)
}
