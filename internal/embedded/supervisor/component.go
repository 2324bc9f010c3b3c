// Package supervisor starts components in order, keeps them running, and stops them in reverse.
// It knows nothing of what they are.
package supervisor

import (
	"context"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/process"
)

const (
	probeTimeout = 15 * time.Second
	// A child that dies this often before it first serves is not going to.
	maxFailedStarts = 3
)

// Component is one part of the cluster. Its steps run in the order of the fields, and only Name is required.
type Component struct {
	Name string
	// After lists what must serve before this starts.
	After []*Component
	// Gate holds back the first start for as long as it fails.
	Gate func(context.Context) error
	// Prepare runs once, before the first start.
	Prepare func(context.Context) error
	// Run is work in the supervisor's own process. It is called again if it returns before its context ends.
	Run func(context.Context) error
	// Args is the command line of a child process, which is started again whenever it ends.
	Args []string
	Env  []string
	// Start takes over starting the child, through RunChild.
	Start func(context.Context) error
	// Probe fails while the component does not serve.
	Probe func(context.Context) error

	// Replacing is held while the child is being replaced by another.
	Replacing sync.Mutex

	host    Host
	serving chan struct{}
	child   atomic.Pointer[process.Process]
	// waitingFor is why a component that has begun to start does not serve yet.
	waitingFor atomic.Pointer[string]
	// runFailure is set from the end of one call of Run to the next.
	runFailure  atomic.Pointer[error]
	runRestarts atomic.Int32
}

// start returns once the component serves. What it starts lasts as long as life, and waiting ends the wait.
func (c *Component) start(life, waiting context.Context) error {
	for _, earlier := range c.After {
		select {
		case <-earlier.serving:
		case <-waiting.Done():
			return waiting.Err()
		}
	}

	if c.Gate != nil {
		err := poll(waiting, func(ctx context.Context) (bool, error) { return check(ctx, c.Gate) == nil, nil })
		if err != nil {
			return err
		}
	}

	c.waitingFor.Store(new("it is being prepared"))
	defer c.waitingFor.Store(nil)
	if c.Prepare != nil {
		if err := c.Prepare(life); err != nil {
			return fmt.Errorf("%s did not start: %w", c.Name, err)
		}
	}

	if c.Run != nil {
		go wait.UntilWithContext(life, c.runOnce, time.Second)
	}
	return c.startChild(waiting)
}

func (c *Component) runOnce(ctx context.Context) {
	c.runFailure.Store(nil)
	err := c.Run(ctx)
	if ctx.Err() != nil {
		return
	}

	log.Printf("%s ended, and starts again: %v", c.Name, err)
	c.runFailure.Store(new(fmt.Errorf("ended (%w); starting again", err)))
	c.runRestarts.Add(1)
}

func (c *Component) startChild(ctx context.Context) error {
	if c.Start != nil {
		return c.Start(ctx)
	}
	return c.RunChild(ctx, nil, c.host.Patience)
}

// RunChild starts the child with further arguments, in place of any that runs, and waits until it serves.
func (c *Component) RunChild(ctx context.Context, more []string, patience time.Duration) error {
	if old := c.child.Load(); old != nil {
		old.Stop()
	}
	if c.Args != nil {
		c.child.Store(process.Start(process.Spec{
			Args: slices.Concat(c.Args, more), Env: slices.Concat(c.host.Env, c.Env), LogFile: c.logFile(), Launch: c.host.Launch,
		}))
	}

	began := time.Now()
	return poll(ctx, func(ctx context.Context) (bool, error) {
		err := check(ctx, c.Probe)
		child := c.child.Load()
		switch {
		case err == nil || ctx.Err() != nil:
			return true, ctx.Err()
		case child != nil && child.State().Restarts >= maxFailedStarts:
			return true, fmt.Errorf("%s did not start (%w): %s; its log is %s", c.Name, child.State().LastExit, child.LastLine(), c.logFile())
		case time.Since(began) > patience:
			return true, fmt.Errorf("%s was not ready after %v: %w; its log is %s", c.Name, patience, err, c.logFile())
		}

		c.waitingFor.Store(new(err.Error()))
		return false, nil
	})
}

// HasChild is false once the group has stopped the child.
func (c *Component) HasChild() bool { return c.child.Load() != nil }

func (c *Component) logFile() string {
	if c.Args == nil {
		return filepath.Join(c.host.LogDir, "supervisor.log")
	}
	return filepath.Join(c.host.LogDir, c.Name+".log")
}

// stop ends the child, gently or at once.
func (c *Component) stop(gently bool) {
	c.Replacing.Lock()
	child := c.child.Swap(nil)
	c.Replacing.Unlock()

	switch {
	case child == nil:
	case gently:
		began := time.Now()
		child.Stop()
		log.Printf("%s stopped in %.1f s", c.Name, time.Since(began).Seconds())
	default:
		child.Kill()
	}
}

func (c *Component) status(ctx context.Context) control.Component {
	state := process.State{Restarts: int(c.runRestarts.Load())}
	if child := c.child.Load(); child != nil {
		state = child.State()
	}

	status := control.Component{Name: c.Name, PID: state.PID, Restarts: state.Restarts}
	switch failure := c.runFailure.Load(); {
	case failure != nil:
		status.Message = (*failure).Error()
	case state.CrashLooping():
		status.Message = fmt.Sprintf("keeps crashing (%v); its log is %s", state.LastExit, c.logFile())
	case state.PID == 0 && state.LastExit != nil:
		status.Message = fmt.Sprintf("ended (%v); starting again", state.LastExit)
	case state.PID == 0 && c.Args != nil:
		status.Message = "waiting to start"
	default:
		if err := check(ctx, c.Probe); err != nil {
			status.Message = err.Error()
		}
	}
	status.Healthy = status.Message == ""
	return status
}

func check(ctx context.Context, probe func(context.Context) error) error {
	if probe == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return probe(ctx)
}

// poll asks ever less often: on a slow machine, frequent probes would take the processor from what they wait for.
func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	began := time.Now()
	delay := func() time.Duration { return min(max(50*time.Millisecond, time.Since(began)/60), 5*time.Second) }
	return wait.DelayFunc(delay).Until(ctx, true, true, done)
}
