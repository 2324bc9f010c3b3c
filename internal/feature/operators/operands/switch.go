package operands

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// retryAfter is the pause before a part that failed is started again.
const retryAfter = 10 * time.Second

// Switch starts and stops the controllers of an optional part.
type Switch struct {
	mu sync.Mutex
	// launch is nil until the part is handed over.
	launch  func() *execution
	current *execution
	decided bool
}

// execution is one run of the controllers.
type execution struct {
	stop context.CancelFunc
	done chan struct{}
	// err and ended may be read once done is closed.
	err   error
	ended time.Time
}

// Supervise takes charge of run until ctx ends. The part stays off until its operator turns it on.
func (s *Switch) Supervise(ctx context.Context, run func(context.Context) error) error {
	s.mu.Lock()
	s.launch = func() *execution {
		ctx, stop := context.WithCancel(ctx)
		e := &execution{stop: stop, done: make(chan struct{})}
		go func() {
			defer close(e.done)
			defer stop()
			e.err = cmp.Or(run(ctx), errors.New("the controllers have stopped"))
			e.ended = time.Now()
		}()
		return e
	}
	s.mu.Unlock()
	<-ctx.Done()
	s.off()
	return nil
}

// on starts the controllers if they do not run. An error says why they still do not.
func (s *Switch) on() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.launch == nil {
		return errors.New("the platform is starting")
	}
	s.decided = true
	if s.current != nil {
		select {
		case <-s.current.done:
			if time.Since(s.current.ended) < retryAfter {
				return s.current.err
			}
		default:
			return nil
		}
	}
	s.current = s.launch()
	return nil
}

// off returns once the controllers have stopped.
func (s *Switch) off() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decided = true
	if s.current != nil {
		s.current.stop()
		<-s.current.done
		s.current = nil
	}
}

// Off reports whether the part's operator has decided that it is not to run.
func (s *Switch) Off() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.decided && s.current == nil
}
