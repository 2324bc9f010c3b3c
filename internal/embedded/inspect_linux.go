package embedded

import (
	"context"
	"io"

	"github.com/slipway-project/slipway/internal/embedded/diagnose"
)

// Logs implements control.Supervisor.
func (c *cluster) Logs(_ context.Context, w io.Writer) error { return diagnose.WriteLogs(w, c.Dir) }

// Authority implements control.Supervisor.
func (c *cluster) Authority(context.Context) ([]byte, error) {
	return c.certificates().Constrained(routerID, platformID, apiserverID)
}
