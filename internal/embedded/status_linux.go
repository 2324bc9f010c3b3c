package embedded

import (
	"context"
	"os"

	"github.com/slipway-project/slipway/internal/embedded/control"
)

// Status implements control.Supervisor.
func (c *cluster) Status(ctx context.Context) (control.Status, error) {
	status := control.Status{
		PID:        os.Getpid(),
		Kubeconfig: c.Dir.Kubeconfig(),
		API:        "https://" + c.ports.published(apiPort),
		Console:    c.consoleURL(),
		Registry:   c.ports.published(registryPort),
		Router:     c.ports.published(routerPort),
		RouterTLS:  c.ports.published(routerTLSPort),
		Ready:      c.started.Load(),
		Components: c.components.Status(ctx),
	}
	for _, part := range status.Components {
		status.Ready = status.Ready && part.Healthy
	}
	return status, nil
}
