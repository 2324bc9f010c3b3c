package operands

import (
	"context"
	"fmt"
	"strings"
	"sync"

	operatorv1 "github.com/openshift/api/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// Catalog operates the service catalog's API, and the parts that cannot run without it.
type Catalog struct {
	api catalogAPI
	// firstLook is closed when known is set.
	firstLook chan struct{}

	// mu keeps a part from starting while the API is being turned off.
	mu sync.Mutex
	// known is false until the API's operator has looked at it.
	known, served bool
	parts         []*Switch
}

// NewCatalog returns the catalog of a cluster. The annotation held keeps the installer from undoing a change to a CRD.
func NewCatalog(cluster dynamic.Interface, meta metadata.Interface, held string) *Catalog {
	return &Catalog{api: catalogAPI{cluster: cluster, metadata: meta, held: held}, firstLook: make(chan struct{})}
}

// API is the operand of service-catalog-apiserver.
func (c *Catalog) API() operators.Operand {
	m := &monitor{check: func(ctx context.Context) error {
		_, err := c.api.resource(instances).List(ctx, metav1.ListOptions{Limit: 1})
		return err
	}}
	return func(ctx context.Context, pass *operators.Pass) operators.Health {
		tellSwitched(pass)
		off, err := c.api.turnedOff(ctx)
		if err != nil {
			return operators.Health{Degraded: operators.Failed("Unreadable", err), Progressing: operators.Failed("Unreadable", err)}
		}
		c.setServed(off == 0)
		switch state := pass.Spec.ManagementState; {
		case state == operatorv1.Managed && off > 0:
			m.restart()
			if err := c.api.turnOn(ctx); err != nil {
				failed := operators.Failed("Restoring", err)
				return operators.Health{Unavailable: failed, Progressing: failed, Degraded: failed}
			}
			c.setServed(true)
		case state == operatorv1.Removed && off < len(catalogResources):
			if waiting := c.remove(ctx, off > 0); waiting.Reason != "" {
				health := m.health(ctx, pass)
				health.Progressing = waiting
				return health
			}
			fallthrough
		case off > 0:
			noteRemoved(pass, true)
			return m.removed(pass, stateRemoved)
		}
		noteRemoved(pass, false)
		return m.health(ctx, pass)
	}
}

func noteRemoved(pass *operators.Pass, off bool) {
	if off != pass.Status.Removed {
		pass.Status.Removed, pass.Status.Switched = off, new(metav1.NowMicro())
	}
}

// tellSwitched goes by the saved status, so that a crash neither loses the event nor doubles it.
func tellSwitched(pass *operators.Pass) {
	switch at := pass.Status.Switched; {
	case at == nil:
	case pass.Status.Removed:
		pass.Tell(events.Outcome{Reason: "Removed", Message: "The service catalog's API is no longer served; what it holds is kept", At: at.Time})
	default:
		pass.Tell(events.Outcome{Reason: "Restored", Message: "The service catalog's API is served again", At: at.Time})
	}
}

func (c *Catalog) setServed(served bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.known {
		close(c.firstLook)
	}
	c.known, c.served = true, served
}

// remove turns the API off, or says what it is waiting for.
func (c *Catalog) remove(ctx context.Context, begun bool) operators.Problem {
	if !begun {
		if waiting := c.remaining(ctx, ""); waiting.Reason != "" {
			return waiting
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, part := range c.parts {
		part.off()
	}
	// An order may have come in before the controllers stopped. Their operators then start them again.
	if !begun {
		if waiting := c.remaining(ctx, ""); waiting.Reason != "" {
			return waiting
		}
	}
	c.served = false
	return operators.Failed("Removing", c.api.turnOff(ctx))
}

// remaining names the instances that keep a broker, or with no name the whole catalog, from being removed.
func (c *Catalog) remaining(ctx context.Context, broker string) operators.Problem {
	resources, options := []string{instances, bindings}, metav1.ListOptions{}
	if broker != "" {
		resources, options.FieldSelector = resources[:1], "status.brokerName="+broker
	} else {
		options.Limit = 100
	}
	for _, resource := range resources {
		found, err := c.api.resource(resource).List(ctx, options)
		if err != nil {
			return operators.Failed("Removing", fmt.Errorf("listing %s: %w", resource, err))
		}
		const shown = 5
		var names []string
		for _, obj := range found.Items[:min(shown, len(found.Items))] {
			names = append(names, obj.GetNamespace()+"/"+obj.GetName())
		}
		if len(found.Items) > shown {
			names = append(names, "and more")
		}
		if len(names) > 0 {
			return operators.Problem{Reason: "InstancesRemain", Message: fmt.Sprintf(
				"removal waits until these %s are deleted: %s", resource, strings.Join(names, ", "))}
		}
	}
	return operators.Problem{}
}
