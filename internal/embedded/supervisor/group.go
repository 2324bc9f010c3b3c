package supervisor

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-project/slipway/internal/embedded/control"
)

// Host is where children run.
type Host struct {
	LogDir string
	// Env is that of every child.
	Env []string
	// Launch starts a command, in whichever namespaces children belong.
	Launch func(*exec.Cmd) error
	// Patience is how long a child may take to serve.
	Patience time.Duration
}

// Group is the components of one cluster.
type Group struct{ components []*Component }

// NewGroup takes components, each listed after those that it needs.
func NewGroup(host Host, components []*Component) *Group {
	for _, c := range components {
		c.host, c.serving = host, make(chan struct{})
	}
	return &Group{components}
}

// Start starts each component as soon as it may, calls ready as each comes to serve, and returns when all do.
// Work in the supervisor's process goes on until ctx ends, and children until Stop.
func (g *Group) Start(ctx context.Context, ready func(name string)) error {
	starts, waiting := errgroup.WithContext(ctx)
	for _, c := range g.components {
		starts.Go(func() error {
			if err := c.start(ctx, waiting); err != nil {
				return err
			}
			ready(c.Name)
			close(c.serving)
			return nil
		})
	}
	return starts.Wait()
}

// Pending is a component that has begun to start, and does not serve yet.
type Pending struct{ Name, Reason string }

// Pending returns what Start is waiting for.
func (g *Group) Pending() []Pending {
	var pending []Pending
	for _, c := range g.components {
		if reason := c.waitingFor.Load(); reason != nil {
			pending = append(pending, Pending{c.Name, *reason})
		}
	}
	return pending
}

// Status probes every component.
func (g *Group) Status(ctx context.Context) []control.Component {
	statuses := make([]control.Component, len(g.components))
	var probes sync.WaitGroup
	for i, c := range g.components {
		probes.Go(func() { statuses[i] = c.status(ctx) })
	}
	probes.Wait()
	return statuses
}

// Stop ends the children in reverse order, gently or at once.
func (g *Group) Stop(gently bool) {
	for _, c := range slices.Backward(g.components) {
		c.stop(gently)
	}
}

// StopOne gently ends the child of the named component, ahead of its turn.
func (g *Group) StopOne(name string) {
	for _, c := range g.components {
		if c.Name == name {
			c.stop(true)
		}
	}
}

// Restart stops all children, and starts them again in order.
func (g *Group) Restart(ctx context.Context) error {
	g.Stop(true)

	var err error
	for _, c := range g.components {
		err = errors.Join(err, c.startChild(ctx))
	}
	return err
}
