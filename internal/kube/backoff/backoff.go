// Package backoff says how long to wait before trying again.
package backoff

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// Contended suits a write that races other writers of one object. It gives up after about seven seconds.
var Contended = wait.Backoff{Steps: 30, Duration: 10 * time.Millisecond, Factor: 1.15, Jitter: 1}

// OnConflict calls readAndWrite again for as long as another writer comes first.
func OnConflict(readAndWrite func() error) error {
	return retry.RetryOnConflict(Contended, readAndWrite)
}

// Doubling returns the pause after a number of failures in a row: first after one, then twice as long each time, up to limit.
func Doubling(first, limit time.Duration, failures int) time.Duration {
	pause := first
	for n := 1; n < failures && pause < limit; n++ {
		pause *= 2
	}
	return min(pause, limit)
}
