// Package memory gives an idle program's garbage back to the system.
//
// Go lets a heap grow to twice what is in use, and keeps that room. That suits a
// busy server, and wastes a third of the memory of a cluster that mostly waits.
package memory

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	period = 3 * time.Second
	// A program that allocates less than this in a period is idle.
	idleAllocation = 6 << 20
	// leastSpare is the least that is worth a collection.
	leastSpare = 4 << 20
)

// heap is in bytes. Its held counts what is in use, garbage, and free pages that the system has not got back.
type heap struct{ allocated, live, held uint64 }

func read() heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	return heap{samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64() + samples[3].Value.Uint64()}
}

// due reports whether to collect. A collection costs in proportion to what is in use, and so must its gain.
func due(before, now heap) bool {
	return now.allocated-before.allocated < idleAllocation && now.held > now.live+max(now.live/8, leastSpare)
}

// TrimWhenIdle never returns. Once the program has first been idle, and so has started, its
// heap may grow by at least room bytes between collections: a small, busy heap collects too often.
func TrimWhenIdle(room uint64) {
	started, tunable := false, room > 0 && os.Getenv("GOGC") == ""
	for before := read(); ; before = read() {
		time.Sleep(period)
		if due(before, read()) {
			debug.FreeOSMemory()
			started = true
		}
		if started && tunable {
			debug.SetGCPercent(int(max(100, 100*room/max(read().live, 1<<20))))
		}
	}
}
