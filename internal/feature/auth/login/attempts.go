package login

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

const (
	// A name may fail freeTries times, and then once every tryEvery.
	freeTries = 5
	tryEvery  = 12 * time.Second
	// Pushing a name out takes this many other failures, each as slow as bcrypt,
	// which lasts far longer than waiting would.
	rememberedNames = 10000
)

// attempts limits password checks. They run one at a time, which also keeps
// logins to one core. All callers come through one proxy, so the limit is by name.
type attempts struct {
	turn     chan struct{}
	failures *lru.Cache
}

func newAttempts() *attempts {
	return &attempts{turn: make(chan struct{}, 1), failures: lru.New(rememberedNames)}
}

func (a *attempts) try(ctx context.Context, user string, now time.Time, matches func() bool) error {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	key, budget := digest(user), rate.NewLimiter(rate.Every(tryEvery), freeTries)
	if known, ok := a.failures.Get(key); ok {
		budget = known.(*rate.Limiter)
	}
	if budget.TokensAt(now) < 1 {
		return ErrTooManyTries
	}
	if matches() {
		return nil
	}
	budget.AllowN(now, 1)
	a.failures.Add(key, budget)
	return ErrWrongPassword
}
