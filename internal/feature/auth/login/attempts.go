package login

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

const (
	// A name may fail freeTries times, and earns one more every earnEvery.
	freeTries = 5
	earnEvery = time.Minute
	// Past that, each check of the name first waits checkEvery, or its share of longestQueue if that is less.
	checkEvery   = time.Second
	longestQueue = 10 * time.Second
	// Pushing a name out takes this many other names' checks, each as slow as bcrypt,
	// which lasts far longer than waiting would.
	rememberedNames = 10000
)

// attempts slows down guessing. All callers come through one proxy, so nothing tells a user from someone
// who guesses their password. A refusal would let anyone lock a user out, so checks are only ever delayed:
// right and wrong passwords alike, or the delay would give the answer away.
type attempts struct {
	// turn keeps logins to one core.
	turn chan struct{}

	mu    sync.Mutex
	names *lru.Cache
}

// nameQueue holds the checks of one name, which run one at a time.
type nameQueue struct {
	turn     chan struct{}
	waiting  atomic.Int64
	failures *rate.Limiter
}

func newAttempts() *attempts {
	return &attempts{turn: make(chan struct{}, 1), names: lru.New(rememberedNames)}
}

func (a *attempts) queueOf(user string) *nameQueue {
	a.mu.Lock()
	defer a.mu.Unlock()

	key := digest(user)
	if known, ok := a.names.Get(key); ok {
		return known.(*nameQueue)
	}
	queue := &nameQueue{turn: make(chan struct{}, 1), failures: rate.NewLimiter(rate.Every(earnEvery), freeTries)}
	a.names.Add(key, queue)
	return queue
}

func (a *attempts) try(ctx context.Context, user string, matches func() bool) error {
	queue := a.queueOf(user)
	queue.waiting.Add(1)
	defer queue.waiting.Add(-1)

	return inTurn(ctx, queue.turn, func() error {
		if queue.failures.Tokens() < 1 {
			select {
			case <-time.After(min(checkEvery, longestQueue/time.Duration(queue.waiting.Load()))):
			case <-ctx.Done():
				return ctx.Err()
			}
		}

		return inTurn(ctx, a.turn, func() error {
			if matches() {
				return nil
			}
			queue.failures.Allow()
			return ErrWrongPassword
		})
	})
}

func inTurn(ctx context.Context, turn chan struct{}, do func() error) error {
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}
