package embedded

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/process"
)

const (
	startTimeout = 10 * time.Minute
	probeTimeout = 15 * time.Second
	probeEvery   = 50 * time.Millisecond
	// A child that dies this often before it first serves is not going to.
	maxFailedStarts = 3
)

// component is one part of the cluster: a child process, or work of the supervisor.
type component struct {
	name string
	// after lists what must serve before this starts.
	after []*component
	// gate, if set, holds back the first start for as long as it fails.
	gate func(context.Context) error
	// prepare, if set, runs before the child starts.
	prepare func(context.Context) error
	// args is the child's command line, if there is a child.
	args []string
	env  []string
	// probe fails while the component does not serve.
	probe func(context.Context) error
	// start, if set, takes over starting the child, and returns once it serves.
	start func(context.Context) error

	// replacing is held while the child is being replaced by another.
	replacing sync.Mutex
	child     atomic.Pointer[process.Process]
	serving   chan struct{}
}

// startComponents starts each component as soon as it may, and returns when all serve.
func (c *cluster) startComponents(ctx context.Context) error {
	for _, part := range c.components {
		part.serving = make(chan struct{})
	}
	group, waiting := errgroup.WithContext(ctx)
	began := time.Now()
	for _, part := range c.components {
		group.Go(func() error {
			for _, earlier := range part.after {
				select {
				case <-earlier.serving:
				case <-waiting.Done():
					return waiting.Err()
				}
			}
			for part.gate != nil && part.gate(waiting) != nil {
				if waiting.Err() != nil {
					return waiting.Err()
				}
				betweenProbes(began)
			}
			if part.prepare != nil {
				if err := part.prepare(ctx); err != nil {
					return fmt.Errorf("%s did not start: %w", part.name, err)
				}
			}
			if err := c.startChild(waiting, part); err != nil {
				return err
			}
			c.observer.Say(fmt.Sprintf("  %-24s ready after %4.1f s", part.name, time.Since(began).Seconds()))
			close(part.serving)
			return nil
		})
	}
	return group.Wait()
}

// startChild starts the component's child, if it has one, and waits until it serves.
func (c *cluster) startChild(ctx context.Context, part *component) error {
	if part.start != nil {
		return part.start(ctx)
	}
	return c.runChild(ctx, part, part.args, startTimeout)
}

func (c *cluster) runChild(ctx context.Context, part *component, args []string, patience time.Duration) error {
	logFile := c.Dir.Path("logs", "supervisor.log")
	if args != nil {
		logFile = c.Dir.Path("logs", part.name+".log")
		env := append(c.environment(), part.env...)
		part.child.Store(process.Start(process.Spec{Args: args, Env: env, LogFile: logFile, Launch: c.launch}))
	}
	for began := time.Now(); ; {
		err := part.check(ctx)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if child := part.child.Load(); child != nil && child.State().Restarts >= maxFailedStarts {
			return fmt.Errorf("%s did not start (%w): %s; its log is %s", part.name, child.State().LastExit, child.LastWords(), logFile)
		}
		if time.Since(began) > patience {
			return fmt.Errorf("%s was not ready after %v: %w; its log is %s", part.name, patience, err, logFile)
		}
		betweenProbes(began)
	}
}

// betweenProbes waits. On a slow machine, frequent ones would take the processor from what they wait for.
func betweenProbes(began time.Time) {
	time.Sleep(min(max(probeEvery, time.Since(began)/60), 5*time.Second))
}

func (part *component) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return part.probe(ctx)
}

func (part *component) status(ctx context.Context) control.Component {
	status := control.Component{Name: part.name}
	var state process.State
	if child := part.child.Load(); child != nil {
		state = child.State()
	}
	status.PID, status.Restarts = state.PID, state.Restarts
	switch {
	case state.PID == 0 && state.LastExit != nil:
		status.Message = fmt.Sprintf("ended (%v); starting again", state.LastExit)
	case state.PID == 0 && part.args != nil:
		status.Message = "waiting to start"
	default:
		if err := part.check(ctx); err != nil {
			status.Message = err.Error()
		}
	}
	status.Healthy = status.Message == ""
	return status
}

// stopChildren ends the children in reverse order, gently unless their data is to be purged.
func (c *cluster) stopChildren(gently bool) {
	for _, part := range slices.Backward(c.components) {
		part.replacing.Lock()
		child := part.child.Swap(nil)
		part.replacing.Unlock()
		switch {
		case child == nil:
		case gently:
			began := time.Now()
			child.Stop()
			log.Printf("%s stopped in %.1f s", part.name, time.Since(began).Seconds())
		default:
			child.Kill()
		}
	}
}

func (c *cluster) restartChildren(ctx context.Context) error {
	c.stopChildren(true)
	var err error
	for _, part := range c.components {
		err = errors.Join(err, c.startChild(ctx, part))
	}
	return err
}
