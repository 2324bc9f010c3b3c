// Package writelimit slows a controller that rewrites one object again and again, and remembers that for its operator to report.
//
// How often a controller writes says little: a large rollout changes one object thousands of times.
// What marks a loop is a write that leaves the object just as the last one did, a moment ago. Either
// it changes nothing, or something keeps undoing it.
package writelimit

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Each write adds to a debt that time pays off. At the limit, a writer must wait out what it adds.
const (
	limit      = 300 * time.Second
	freshCost  = 100 * time.Millisecond
	repeatCost = 10 * time.Second

	// moment is the longest pause within a run of writes. A controller that polls is slower.
	moment = 2 * time.Second
	// unwatched writes of a run are not even compared, which is all that most objects ever get.
	unwatched = 5
	// remembered is how long a refusal is reported.
	remembered = 30 * time.Second
)

// ErrSlowed is the refusal of a write that was made too often.
var ErrSlowed = errors.New("again and again, and has been slowed; look for what else writes it")

// Limiter holds the accounts of the writers that one operator reports on. The zero value is ready.
type Limiter struct {
	mu       sync.Mutex
	accounts map[target]*account
	swept    time.Time
}

// target is an object, by its path, as one writer writes it.
type target struct{ writer, path string }

func (t target) slowed() error { return fmt.Errorf("%s rewrites %s %w", t.writer, t.path, ErrSlowed) }

type account struct {
	paidOff, written, refused time.Time
	run                       int
	// result stands for what the last write left, or is zero if that is not known.
	result uint64
}

// admit refuses a write that cannot be afforded, and says whether its result is wanted.
func (p *Limiter) admit(t target) (watched bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.accounts[t]
	if a == nil {
		return false, nil
	}
	debt := time.Until(a.paidOff)
	if debt > limit {
		a.refused = time.Now()
		return false, t.slowed()
	}
	return a.run >= unwatched || debt > repeatCost, nil
}

// charge records a write that succeeded.
func (p *Limiter) charge(t target, result uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.sweep(now)
	a := p.accounts[t]
	if a == nil {
		a = &account{}
		p.accounts[t] = a
	}
	cost := freshCost
	if now.Sub(a.written) >= moment {
		a.run = 0
	} else if result != 0 && result == a.result {
		cost = repeatCost
	}
	a.paidOff = now.Add(max(0, a.paidOff.Sub(now)) + cost)
	a.written, a.result = now, result
	a.run++
}

// sweep forgets the objects that have come to rest.
func (p *Limiter) sweep(now time.Time) {
	if now.Sub(p.swept) < remembered {
		return
	}
	busy := map[target]*account{} // A new one, since a map never shrinks.
	for t, a := range p.accounts {
		if now.Sub(a.paidOff) < moment {
			busy[t] = a
		}
	}
	p.accounts, p.swept = busy, now
}

// Slowed names the first few objects whose writes have been refused lately.
func (p *Limiter) Slowed() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sweep(time.Now())
	slowed := slices.DeleteFunc(slices.Collect(maps.Keys(p.accounts)), func(t target) bool { return time.Since(p.accounts[t].refused) > remembered })
	slices.SortFunc(slowed, func(a, b target) int { return strings.Compare(a.path+a.writer, b.path+b.writer) })
	for _, t := range slowed[:min(5, len(slowed))] {
		err = errors.Join(err, t.slowed())
	}
	return err
}
