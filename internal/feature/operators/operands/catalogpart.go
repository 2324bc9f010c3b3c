package operands

import (
	"context"
	"errors"
	"time"

	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/slipway-project/slipway/internal/feature/operators"
)

// catalogPart is a part that runs only while the catalog's API is served.
type catalogPart struct {
	catalog     *Catalog
	controllers *Switch
	broker      string
	// unstarted is why the controllers do not run although they should.
	unstarted error
}

// Part is the operand of the catalog's controllers or, given the name of its ClusterServiceBroker, of a broker.
func (c *Catalog) Part(controllers *Switch, broker string, healthy Check) operators.Operand {
	c.parts = append(c.parts, controllers)
	p := &catalogPart{catalog: c, controllers: controllers, broker: broker}
	m := &monitor{check: func(ctx context.Context) error {
		if p.unstarted != nil {
			return p.unstarted
		}
		return healthy(ctx)
	}}
	return func(ctx context.Context, pass *operators.Pass) (health operators.Health) {
		off, waiting := p.follow(ctx, pass)
		if off != "" {
			health = m.removed(pass, off)
		} else {
			health = m.health(ctx, pass)
		}
		if waiting.Reason != "" {
			health.Progressing = waiting
		}
		return health
	}
}

// follow starts or stops the controllers. It says why they are off, if they are, and what a removal still waits for.
func (p *catalogPart) follow(ctx context.Context, pass *operators.Pass) (off string, waiting operators.Problem) {
	select {
	case <-p.catalog.firstLook:
	case <-ctx.Done():
	case <-time.After(checkTimeout):
	}
	p.catalog.mu.Lock()
	defer p.catalog.mu.Unlock()
	state, status := pass.Spec.ManagementState, pass.Status
	if state == operatorv1.Managed {
		status.Removed = false
	}
	if state == operatorv1.Removed && !status.Removed && p.catalog.known {
		if p.catalog.served {
			waiting = p.catalog.remaining(ctx, p.broker)
		}
		status.Removed = waiting.Reason == ""
	}
	switch {
	case status.Removed:
		p.controllers.off()
		if p.catalog.served && state == operatorv1.Removed {
			waiting = operators.Failed("Removing", p.catalog.api.unregister(ctx, p.broker))
		}
		return stateRemoved, waiting
	case !p.catalog.known:
		p.unstarted = errors.New("the catalog's API has not been checked yet")
		return "", waiting
	case !p.catalog.served:
		p.controllers.off()
		return "the service catalog is Removed", waiting
	}
	p.unstarted = p.controllers.on()
	return "", waiting
}
