// Package embedded runs a one-node Kubernetes, with the platform on it, as the
// children of one supervisor.
package embedded

import (
	"errors"
	"time"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// Options are the flags of `slipway up`.
type Options struct {
	Dir datadir.Dir
	// Ports overrides the host's ports, by name.
	Ports     map[string]int
	FreePorts bool
	// Offline lets no packet out.
	Offline bool
	// HostLoopback lets the cluster reach the host's loopback by HostName.
	HostLoopback bool
	// NoNode runs the APIs and controllers alone, and needs no root.
	NoNode bool
	// Bare leaves the platform out.
	Bare                bool
	CertificateLifetime time.Duration
}

// Observer is told how a start goes.
type Observer interface {
	// Say passes on one line for the user.
	Say(line string)
	// Ready is called once, when every component serves.
	Ready(control.Status)
}

// HostName is the name under which the cluster reaches the host's loopback.
const HostName = "host.slipway.internal"

// The ways in which the host can be unfit for a start.
var (
	ErrNeedsRoot      = errors.New("running pods needs root")
	ErrMissingProgram = errors.New("a program is missing")
	ErrPortInUse      = errors.New("is in use")
)
