package operators

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// Each object has a budget for writes. The very same write again means that the last one did not
// stick, and costs far more: six of those in a row use the budget up, and then one passes in 10 s.
const (
	budget        = 100
	refill        = 2 // a second
	repeatCost    = 20
	slowedAtLeast = 30 * time.Second
)

// ErrSlowed is the refusal of a write that was made too often.
var ErrSlowed = errors.New("is being rewritten again and again, so the operator has slowed down; look for what else writes it")

// pace keeps a write that never settles from flooding the API server, its log and the events.
type pace struct {
	now     func() time.Time
	targets map[string]*target
}

type target struct {
	budget  *rate.Limiter
	last    any
	refused time.Time
}

func newPace() *pace { return &pace{now: time.Now, targets: map[string]*target{}} }

// write calls do, unless the budget is spent. Only what succeeded can be repeated.
func (p *pace) write(name string, content any, do func() error) error {
	t := p.targets[name]
	if t == nil {
		t = &target{budget: rate.NewLimiter(refill, budget)}
		p.targets[name] = t
	}
	cost := 1
	if reflect.DeepEqual(content, t.last) {
		cost = repeatCost
	}
	if !t.budget.AllowN(p.now(), cost) {
		t.refused = p.now()
		return fmt.Errorf("%s %w", name, ErrSlowed)
	}
	if err := do(); err != nil {
		return err
	}
	t.last = content
	return nil
}

// slowed names what has been held back lately.
func (p *pace) slowed() (err error) {
	for _, name := range slices.Sorted(maps.Keys(p.targets)) {
		if p.now().Sub(p.targets[name].refused) < slowedAtLeast {
			err = errors.Join(err, fmt.Errorf("%s %w", name, ErrSlowed))
		}
	}
	return err
}
