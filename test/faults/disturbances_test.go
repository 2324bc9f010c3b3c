package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A recording holds a scenario's clean runs. Between them they show that b comes to the same
// whether it follows a or starts afresh.
type recording struct{ changed, remade *run }

// A trial is one disturbed run.
type trial struct {
	name string
	play func(*run)
}

var disturbances = []struct {
	name   string
	trials func(*recording) []trial
}{
	{"settled", restartWhenSettled},
	{"crash", crash},
	{"stale-cache", staleCache},
	{"pause", pause},
	{"lost-reply", lostReply},
	{"a-then-b", changeOfMind},
	{"lost-child", lostChild},
}

// at returns a trial for each point of the clean run or, if steps are named, for each of theirs at
// which something other than an event was written.
func (c *recording) at(spring func(*process) bool, play func(*run), steps ...string) (trials []trial) {
	for _, p := range c.changed.calls() {
		// One poll that brings no news is like the next, and how many there are is chance.
		idle := strings.HasSuffix(p.call, "in progress") && p.nth > 1
		covered := c.changed.covered != nil && c.changed.covered.MatchString(p.call)
		chosen := len(steps) == 0 || slices.Contains(steps, p.step) && !strings.HasSuffix(p.call, "-events")
		if p.step != "" && chosen && !idle && !covered {
			trials = append(trials, trial{p.String(), func(r *run) {
				r.trap = &trap{at: p, spring: spring}
				play(r)
			}})
		}
	}
	return trials
}

func crashes(p *process) bool {
	p.crash()
	return false
}

func exactly(_ string, got, want int) bool { return got == want }

func atMost(_ string, got, want int) bool { return got <= want }

// onceMore allows for what the protocol asks when the fate of a request is unknown: that it be
// undone, and made again. The scenarios' own brokers see to it that the undoing came first.
func onceMore(_ string, got, want int) bool { return got <= 2*want }

// restartWhenSettled checks that a new process finds nothing to write, after each step.
func restartWhenSettled(c *recording) (trials []trial) {
	for i, s := range c.changed.changed() {
		trials = append(trials, trial{s.name, func(r *run) {
			steps := r.changed()
			r.follow(steps[:i+1], nil)
			for r.stop(); !r.settled(steps[i], r.Client); r.stop() {
				r.restart() // It only seemed settled, between two reads.
				r.settle(steps[i])
			}
			before := len(r.calls())
			r.restart()
			r.current.Load().rest(time.Second)
			for _, p := range r.calls()[before:] {
				if !strings.HasPrefix(p.call, "broker-GET") {
					r.t.Errorf("after a restart, with all settled: %s", p.call)
				}
			}
			r.follow(steps[i+1:], nil)
			r.compare(c.changed, exactly)
			r.toldOnce()
		}})
	}
	return trials
}

func crash(c *recording) []trial {
	return c.at(crashes, func(r *run) {
		r.follow(r.changed(), func(left []step) []step {
			r.restart()
			return left
		})
		r.compare(c.changed, exactly)
		r.toldOnce()
	})
}

// staleCache has a second process fill its cache at a point, and take over only when the things
// have been deleted and ordered again under the same names.
func staleCache(c *recording) []trial {
	return c.at(crashes, func(r *run) {
		var standby *process
		steps := r.remade()
		fresh := len(steps) - 2
		r.follow(steps[:fresh], func(left []step) []step {
			r.stop()
			standby = r.spawn()
			standby.calls.shut()
			standby.start()
			standby.rest(200 * time.Millisecond)
			standby.watches.shut()
			r.restart()
			return left
		})
		if standby == nil {
			return
		}
		r.stop()
		r.begin(steps[fresh])
		r.current.Store(standby)
		standby.calls.open()
		standby.rest(300 * time.Millisecond)
		standby.watches.open()
		r.settle(steps[fresh])
		r.follow(steps[fresh+1:], nil)
		r.compare(c.remade, exactly)
		r.toldOnce()
	}, "a")
}

// pause stops the process at a point, with all that it remembers, while the user goes on.
func pause(c *recording) (trials []trial) {
	pauses := func(p *process) bool {
		p.calls.shut()
		p.watches.shut()
		return true
	}
	for _, way := range []struct{ from, to string }{{"a", "b"}, {"a", "remove"}, {"b", "remove"}} {
		for _, one := range c.at(pauses, func(r *run) {
			r.follow(r.changed(), func(left []step) []step {
				left = left[slices.IndexFunc(left, func(s step) bool { return s.name == way.to }):]
				r.overtake(left[0])
				p := r.current.Load()
				p.calls.open()
				p.watches.open()
				return left
			})
			// All may seem removed before the controllers have finished what they were about to do.
			r.current.Load().rest(200 * time.Millisecond)
			r.settle(r.remove)
			r.compare(c.changed, atMost)
		}, way.from) {
			trials = append(trials, trial{one.name + ":" + way.to, one.play})
		}
	}
	return trials
}

func lostReply(c *recording) []trial {
	return c.at(func(*process) bool { return false }, func(r *run) {
		r.follow(r.changed(), nil)
		if r.trap.undone.Load() {
			r.compare(c.changed, onceMore)
			return
		}
		r.compare(c.changed, exactly)
		r.toldOnce()
	})
}

// changeOfMind replaces a by b when a crash has left a half done.
func changeOfMind(c *recording) []trial {
	return c.at(crashes, func(r *run) {
		r.follow(r.changed(), func([]step) []step {
			r.stop()
			r.overtake(r.b)
			r.restart()
			return []step{r.b, r.remove}
		})
		r.compare(c.changed, onceMore)
	}, "a")
}

// lostChild deletes each child, under the controllers' eyes and while they are away.
func lostChild(c *recording) (trials []trial) {
	for _, lost := range c.changed.children {
		for _, unseen := range []bool{false, true} {
			trials = append(trials, trial{fmt.Sprintf("%s:%s:unseen=%t", lost.kind.Kind, lost.prefix, unseen), func(r *run) {
				steps := r.changed()
				r.follow(steps[:len(steps)-1], nil)
				old := r.view(r.Client).find(lost)
				if old == nil {
					r.t.Fatal("there is no such child")
				}
				if unseen {
					r.stop()
				}
				must(r.t, r.Client.Delete(r.ctx, old, client.PropagationPolicy(metav1.DeletePropagationBackground)))
				if unseen {
					r.restart()
				}
				r.settle(r.b)
				if now := r.view(r.Client).find(lost); now == nil || now.UID == old.UID {
					r.t.Error("the child was not made again, and the scenario does not miss it")
				}
				r.follow(steps[len(steps)-1:], nil)
				r.compare(c.changed, func(kind string, got, want int) bool {
					return got == want || kind != provisions && onceMore(kind, got, want)
				})
			}})
		}
	}
	return trials
}
