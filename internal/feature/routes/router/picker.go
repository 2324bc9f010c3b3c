package router

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-project/slipway/internal/domain/idling"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

const (
	// attempts bounds the pods that a request tries in a row.
	attempts = 4
	// rolloutPatience is how long a request waits for the pod that replaces one that has gone.
	rolloutPatience = 3 * time.Second
	// wakePatience is how long it waits for an idle app to start.
	wakePatience = 2 * time.Minute
)

var errNoPod = errors.New("the route has no ready pod")

// picker finds pods for one request or connection, until one takes it.
type picker struct {
	router *Router
	target *target
	client netip.Addr
	// session is the pod that the client's cookie names.
	session string

	began    time.Time
	patience time.Duration
	pauses   int
	// unreached pods are tried again after a pause, and broken ones never.
	unreached, broken []*pool
	failure           error
}

// next returns the pod to try. It waits if there is none, but reason to expect one.
func (p *picker) next(ctx context.Context) (*pool, error) {
	for {
		if found := p.choose(); found != nil {
			return found, nil
		}
		if err := p.pause(ctx); err != nil {
			return nil, err
		}
	}
}

// failed notes that a pod has not answered. If it was not reached, it has seen nothing of the request.
func (p *picker) failed(pod *pool, err error) {
	p.failure = err
	if errors.Is(err, errUnreached) {
		p.unreached = append(p.unreached, pod)
	} else {
		p.broken = append(p.broken, pod)
	}
	p.refresh()
}

func (p *picker) choose() *pool {
	failed := slices.Concat(p.unreached, p.broken)
	if len(failed) >= attempts {
		return nil
	}

	if p.session != "" {
		for _, pod := range p.target.sticky {
			if pod.id == p.session && !slices.Contains(failed, pod) {
				return pod
			}
		}
	}
	return p.target.pick(p.client, failed)
}

// pause waits for a change, or returns the request's fate.
func (p *picker) pause(ctx context.Context) error {
	switch {
	case len(p.broken) > 0 && len(p.unreached) == 0 && !p.target.settling:
		return p.failure
	case len(p.target.held) > 0:
		p.patience = wakePatience
		p.router.wakeAll(p.target)
	case len(p.unreached) > 0 || p.target.settling:
		p.patience = max(p.patience, rolloutPatience)
	}
	if time.Since(p.began) >= p.patience {
		return cmp.Or(p.failure, errNoPod)
	}

	p.pauses++
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-p.target.superseded:
	case <-time.After(backoff.Doubling(10*time.Millisecond, 250*time.Millisecond, p.pauses)):
	}

	p.unreached = nil
	if !p.refresh() {
		return errNoPod
	}
	return nil
}

// refresh moves to the newest table, and reports whether that still has the route.
func (p *picker) refresh() bool {
	current := p.router.table.Load().targets[p.target.route]
	p.target = cmp.Or(current, p.target)
	return current != nil
}

// wakeAll asks for the pods of a route's idle services, at most once a second.
func (r *Router) wakeAll(t *target) {
	if now := time.Now().Unix(); t.wokenAt.Swap(now) == now {
		return
	}
	for _, service := range t.held {
		if idling.Idle(service) {
			go r.wake(service)
		}
	}
}
