package embedded

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-project/slipway/internal/embedded/supervisor"
)

// progressEvery is the longest that a start stays silent.
const progressEvery = 10 * time.Second

// start returns once every component serves, and tells the user how far it is meanwhile.
func (c *cluster) start(ctx context.Context) error {
	ready, done := make(chan string), make(chan error)
	go func() { done <- c.components.Start(ctx, func(name string) { ready <- name }) }()

	var late error
	deadline := time.After(c.Timeout - time.Since(c.began))
	for {
		select {
		case name := <-ready:
			c.observer.Say(fmt.Sprintf("  %-24s ready after %4.1f s", name, time.Since(c.began).Seconds()))
		case <-time.After(progressEvery):
			for _, pending := range c.components.Pending() {
				c.observer.Say(fmt.Sprintf("  %-24s still starting: %.100s", pending.Name, pending.Reason))
			}
		case <-deadline:
			late = c.tooLate(c.components.Pending())
			c.stop()
		case err := <-done:
			if late != nil {
				return late
			}
			return c.explain(ctx, err)
		}
	}
}

func (c *cluster) tooLate(pending []supervisor.Pending) error {
	var waits strings.Builder
	for _, p := range pending {
		fmt.Fprintf(&waits, "it waited for %s (%s); ", p.Name, p.Reason)
	}
	return fmt.Errorf("the cluster was not ready after %v, and is stopped; %sthe logs are in %s, and --timeout allows longer", c.Timeout, &waits, c.Dir.Path("logs"))
}

// explain prefers a failed start's cause to its symptom.
func (c *cluster) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return errors.New("stopped before the cluster was ready")
	}
	if full := c.Dir.CheckSpace(); full != nil {
		return full
	}
	return err
}
