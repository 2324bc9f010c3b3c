// Package operands holds what each operator does to the part that it looks after.
package operands

import (
	"context"
	"time"

	"github.com/slipway-project/slipway/internal/feature/operators"
)

const (
	checkTimeout = 10 * time.Second
	// startGrace is how long a part may take to become healthy before that is a fault.
	startGrace = time.Minute
)

// Check is a part's health check.
type Check func(context.Context) error

// monitor tells a part that is still starting from one that has failed.
type monitor struct {
	check Check
	// graceEnds is zero until the first check since a start.
	graceEnds time.Time
}

func (m *monitor) restart() { m.graceEnds = time.Time{} }

func (m *monitor) health(ctx context.Context, pass *operators.Pass) operators.Health {
	if m.graceEnds.IsZero() {
		m.graceEnds = time.Now().Add(startGrace)
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	pass.Status.ReadyReplicas = 0
	switch err := m.check(ctx); {
	case err == nil:
		pass.Status.ReadyReplicas, m.graceEnds = 1, time.Now()
		return operators.Health{}
	case time.Now().Before(m.graceEnds):
		return operators.Health{Unavailable: operators.Failed("Starting", err), Progressing: operators.Failed("Starting", err)}
	default:
		return operators.Health{Unavailable: operators.Failed("Unhealthy", err), Degraded: operators.Failed("Unhealthy", err)}
	}
}

// degrade adds a failure to h, unless it has a graver one already.
func degrade(h operators.Health, reason string, err error) operators.Health {
	if h.Degraded.Reason == "" {
		h.Degraded = operators.Failed(reason, err)
	}
	return h
}

// removed reports a part that is off on purpose. Its next start gets a new grace period.
func (m *monitor) removed(pass *operators.Pass, why string) operators.Health {
	m.restart()
	pass.Status.ReadyReplicas = 0
	return operators.Health{Removed: why}
}

const stateRemoved = "managementState is Removed"
