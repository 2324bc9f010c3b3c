package faults

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

// A point is the moment after a write or a broker call has taken effect, and before its caller knows.
type point struct {
	step, call string
	nth        int
}

func (p point) String() string {
	return fmt.Sprintf("%s:%s:%d", p.step, strings.ReplaceAll(p.call, "/", "."), p.nth)
}

// A trap does something to the process that reaches a point.
type trap struct {
	at point
	// spring reports whether the caller still gets its reply.
	spring func(*process) bool
	sprung atomic.Bool
	// undone is true if a broker was making something, which the protocol has removed after a lost reply.
	undone atomic.Bool
}

// A run is one performance of a script. Only its processes use it from other goroutines.
type run struct {
	*bench
	scenario
	script

	t         *testing.T
	ctx       context.Context
	namespace string
	trap      *trap
	current   atomic.Pointer[process]
	denied    atomic.Pointer[string]
	// owed counts, by reason, the outcome events of the steps so far.
	owed map[string]int

	mu     sync.Mutex
	step   string
	seen   map[point]int
	points []point
	made   map[string]int
}

// changed is the course in which b follows a, and remade the one in which it starts afresh.
func (r *run) changed() []step { return slices.Concat(r.open, []step{r.a, r.b, r.remove}) }

func (r *run) remade() []step {
	fresh := r.b
	fresh.name, fresh.tells = "fresh", r.a.tells
	return slices.Concat(r.open, []step{r.a, r.remove, fresh, r.remove})
}

// follow takes the steps. When the trap springs it calls react, which returns the steps to take
// from then on, the first of them being under way.
func (r *run) follow(steps []step, react func(left []step) []step) {
	r.t.Helper()
	if r.current.Load() == nil {
		r.owed = map[string]int{}
		r.enter(steps[0])
		r.restart()
	}
	for ; len(steps) > 0; steps = steps[1:] {
		r.begin(steps[0])
		r.await(steps[0], func() bool { return react != nil && r.trap.sprung.Load() })
		r.enter(step{}) // A call that trails the step is no point, so no trap springs once it is too late to react.
		if react != nil && r.trap.sprung.Load() {
			steps, react = react(steps), nil
			r.settle(steps[0])
		}
	}
}

func (r *run) enter(s step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.step = s.name
}

// begin makes a step's edits.
func (r *run) begin(s step) {
	r.t.Helper()
	r.enter(s)
	for _, reason := range s.tells {
		if r.owed != nil {
			r.owed[reason]++
		}
	}
	for _, obj := range r.objects(s.apply) {
		must(r.t, r.Client.Apply(r.ctx, client.ApplyConfigurationFromUnstructured(obj.Unstructured), client.FieldOwner("user"), client.ForceOwnership))
	}
	for _, obj := range r.objects(s.delete) {
		must(r.t, r.Client.Delete(r.ctx, obj.Unstructured))
	}
}

// overtake begins a step before the last has settled. Which outcomes there will be is then open.
func (r *run) overtake(s step) {
	r.t.Helper()
	r.owed = nil
	r.begin(s)
}

func (r *run) objects(text string) []manifest.Object {
	r.t.Helper()
	file, err := manifest.Read("step", strings.NewReader(text))
	must(r.t, err)
	for _, obj := range file.Objects {
		if !r.clusterWide && obj.GetNamespace() == "" {
			obj.SetNamespace(r.namespace)
		}
	}
	return file.Objects
}

func (r *run) settle(s step) {
	r.t.Helper()
	r.await(s, func() bool { return false })
}

// await returns once a step has settled, or enough says so.
func (r *run) await(s step, enough func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(*patience); !enough(); time.Sleep(50 * time.Millisecond) {
		if r.hadRights(); r.tend != nil {
			r.tend(r.view(r.watched))
		}
		if r.settled(s, r.watched) && r.settled(s, r.Client) {
			return
		}
		if time.Now().After(deadline) {
			diff := cmp.Diff(slices.Sorted(slices.Values(s.settled)), r.state(r.Client))
			r.t.Fatalf("step %s does not settle in namespace %s (-want +got):\n%s\nThe calls: %v", s.name, r.namespace, diff, r.calls())
		}
	}
}

func (r *run) settled(s step, from client.Reader) bool {
	return slices.Equal(r.state(from), slices.Sorted(slices.Values(s.settled)))
}

// state says how things are, and which outcomes have yet to be told.
func (r *run) state(from client.Reader) []string {
	v := r.view(from)
	r.describe(v)
	told := v.told()
	for reason, owed := range r.owed {
		if told[reason] < owed {
			v.say("lost: %d of %d events %s", owed-told[reason], owed, reason)
		}
	}
	slices.Sort(v.lines)
	return v.lines
}

// passed notes a call that has taken effect, and reports whether its caller gets the reply.
func (r *run) passed(p *process, call string, making bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := point{step: r.step, call: call}
	r.seen[at]++
	at.nth = r.seen[at]
	r.points = append(r.points, at)
	if r.trap == nil || r.trap.at != at {
		return true
	}
	defer r.trap.sprung.Store(true)
	r.trap.undone.Store(making)
	return r.trap.spring(p)
}

func (r *run) calls() []point {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.points)
}

// created counts a thing that has come into being, or a job that has run.
func (r *run) created(kind string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.made[kind]++
}

// compare holds the number of things of each kind to the clean run's.
func (r *run) compare(clean *run, fits func(kind string, got, want int) bool) {
	r.t.Helper()
	r.stop()
	kinds := maps.Clone(clean.made)
	maps.Copy(kinds, r.made)
	for kind := range kinds {
		if !fits(kind, r.made[kind], clean.made[kind]) {
			r.t.Errorf("%s: %d created, and %d in the clean run. The calls: %v", kind, r.made[kind], clean.made[kind], r.calls())
		}
	}
}

// toldOnce checks that no outcome was told more often than it happened.
func (r *run) toldOnce() {
	r.t.Helper()
	told := r.view(r.Client).told()
	for reason, owed := range r.owed {
		if told[reason] != owed {
			r.t.Errorf("%s happened %d times, and was told %d times", reason, owed, told[reason])
		}
	}
}
