package status

import (
	"testing"
	"time"
)

func TestBackoffDoublesToItsCapWithJitter(t *testing.T) {
	for failures, least := range map[int]time.Duration{1: 2 * time.Second, 2: 4 * time.Second, 5: 32 * time.Second, 10: 10 * time.Minute, 1 << 30: 10 * time.Minute} {
		seen := map[time.Duration]bool{}
		for range 20 {
			pause := DefaultTiming.Backoff(failures, 0)
			if seen[pause] = true; pause < least || pause > least*6/5 {
				t.Errorf("after %d failures: %v", failures, pause)
			}
		}
		if len(seen) == 1 {
			t.Errorf("after %d failures there is no jitter", failures)
		}
	}
	if pause := DefaultTiming.Backoff(1, 1000*time.Hour); pause != maxRetryAfter {
		t.Errorf("a huge Retry-After gives %v", pause)
	}
}

func TestPollingNoticesSoonAndCostsLittle(t *testing.T) {
	for _, row := range []struct {
		takes, late time.Duration
		polls       int
	}{{time.Second, time.Second / 2, 4}, {20 * time.Second, 1500 * time.Millisecond, 20}, {time.Hour, 30 * time.Second, 250}} {
		var elapsed time.Duration
		polls := 0
		for ; elapsed < row.takes; polls++ {
			elapsed += DefaultTiming.Poll(elapsed, 0)
		}
		if elapsed-row.takes > row.late || polls > row.polls {
			t.Errorf("an operation of %v is noticed after %v and %d polls", row.takes, elapsed, polls)
		}
	}
}
