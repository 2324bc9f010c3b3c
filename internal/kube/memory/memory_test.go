package memory

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestOnlyAnIdleProgramWithGarbageIsTrimmed(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		now  heap
		want bool
	}{
		"idle, with garbage":       {heap{allocated: mib, live: 100 * mib, held: 150 * mib}, true},
		"busy":                     {heap{allocated: 50 * mib, live: 100 * mib, held: 150 * mib}, false},
		"little beside its use":    {heap{allocated: mib, live: 100 * mib, held: 110 * mib}, false},
		"little in a small heap":   {heap{allocated: mib, live: 2 * mib, held: 5 * mib}, false},
		"less than at the last GC": {heap{allocated: mib, live: 100 * mib, held: 90 * mib}, false},
	} {
		if got := due(heap{}, c.now); got != c.want {
			t.Errorf("%s: due is %v", name, got)
		}
	}
}

func TestTheRuntimeShowsGarbageUntilItIsGivenBack(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.KeepAlive(make([]byte, 64<<20))
	if now := read(); !due(now, now) {
		t.Errorf("no trim is due on %+v", now)
	}
	debug.FreeOSMemory()
	if now := read(); due(now, now) {
		t.Errorf("another trim is due on %+v", now)
	}
}
