// Package process keeps one child process running, and keeps its log.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

const (
	firstDelay = 250 * time.Millisecond
	maxDelay   = 30 * time.Second
	// A child that ran this long was healthy, so its back-off starts over.
	healthyAfter = time.Minute
	crashLoop    = 3
	stopGrace    = 10 * time.Second

	logMegabytes = 10
	logBackups   = 2
)

// Spec describes a child.
type Spec struct {
	// Args starts with the absolute path of the program.
	Args []string
	Env  []string
	// LogFile takes its standard output and error.
	LogFile string
	// Launch starts a command, in whichever namespaces the child belongs.
	Launch func(*exec.Cmd) error
}

// State is what a child is doing.
type State struct {
	// PID is 0 while it waits to be started again.
	PID      int
	Restarts int
	// LastExit says how it last ended.
	LastExit error
	// Failures counts the ends since the last healthy run, and Started is when the present run began.
	Failures int
	Started  time.Time
}

// CrashLooping reports whether the child keeps ending soon after it starts, even if it is running just now.
func (s State) CrashLooping() bool {
	return s.Failures >= crashLoop && (s.PID == 0 || time.Since(s.Started) < healthyAfter)
}

// Process is a supervised child.
type Process struct {
	spec Spec
	stop context.CancelFunc
	done chan struct{}

	mu      sync.Mutex
	state   State
	current *os.Process
}

// NewLog returns a log file that rotates itself.
func NewLog(path string) io.WriteCloser {
	return &lumberjack.Logger{Filename: path, MaxSize: logMegabytes, MaxBackups: logBackups}
}

// Start runs the child, and runs it again whenever it ends, until Stop.
func Start(spec Spec) *Process {
	ctx, stop := context.WithCancel(context.Background())
	p := &Process{spec: spec, stop: stop, done: make(chan struct{})}
	go p.supervise(ctx)
	return p
}

func (p *Process) supervise(ctx context.Context) {
	defer close(p.done)
	log := NewLog(p.spec.LogFile)
	defer func() { _ = log.Close() }()
	for failures := 0; ; {
		started := time.Now()
		err := p.runOnce(ctx, lossy{log})
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			err = errors.New("exit status 0")
		}
		if time.Since(started) >= healthyAfter {
			failures = 0
		}
		failures++
		delay := backoff.Doubling(firstDelay, maxDelay, failures)

		p.mu.Lock()
		p.state, p.current = State{Restarts: p.state.Restarts + 1, LastExit: err, Failures: failures}, nil
		p.mu.Unlock()
		_, _ = fmt.Fprintf(log, "%s%v; starting again in %v\n", ownLine, err, delay)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

func (p *Process) runOnce(ctx context.Context, log io.Writer) error {
	cmd := &exec.Cmd{Path: p.spec.Args[0], Args: p.spec.Args, Env: p.spec.Env, Stdout: log, Stderr: log, WaitDelay: time.Second}
	if err := p.spec.Launch(cmd); err != nil {
		return err
	}
	p.mu.Lock()
	p.state.PID, p.state.Started, p.current = cmd.Process.Pid, time.Now(), cmd.Process
	p.mu.Unlock()
	defer context.AfterFunc(ctx, func() { terminate(cmd.Process) })()
	return cmd.Wait()
}

// terminate asks a process to end, and kills it if it does not. Signalling one
// that has been waited for does nothing.
func terminate(child *os.Process) {
	_ = child.Signal(syscall.SIGTERM)
	time.AfterFunc(stopGrace, func() { _ = child.Kill() })
}

// State reports on the child.
func (p *Process) State() State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state
}

// Kill ends the child at once and for good.
func (p *Process) Kill() {
	p.stop()
	p.mu.Lock()
	if p.current != nil {
		_ = p.current.Kill()
	}
	p.mu.Unlock()
	<-p.done
}

// Stop ends the child for good, and gives it time to finish its work.
func (p *Process) Stop() {
	p.stop()
	<-p.done
}

// ownLine starts the lines of a log that the child did not write.
const ownLine = "slipway: "

// LastLine returns the last line that the child wrote.
func (p *Process) LastLine() string {
	content, _ := os.ReadFile(p.spec.LogFile)
	var last []byte
	for line := range bytes.Lines(content) {
		if line = bytes.TrimSpace(line); len(line) > 0 && !bytes.HasPrefix(line, []byte(ownLine)) {
			last = line
		}
	}
	return fmt.Sprintf("%.400s", last)
}

// lossy drops what cannot be written, so a full disk does not break a child's pipe.
type lossy struct{ io.Writer }

func (l lossy) Write(content []byte) (int, error) {
	_, _ = l.Writer.Write(content)
	return len(content), nil
}
