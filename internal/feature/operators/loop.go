package operators

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/internal/kube/loglevel"
	"github.com/slipway-project/slipway/internal/kube/notify"
)

const (
	// Health changes with no object changing, so a settled operator looks again this often.
	healthEvery = 15 * time.Second
	// One that is busy, or has failed, looks again sooner: at first at once, and then less and less eagerly.
	busyEvery   = 2 * time.Second
	leastPause  = 50 * time.Millisecond
	passTimeout = 2 * time.Minute
)

// Cluster is what the operators run against.
type Cluster struct {
	// Client reads live.
	Client client.Client
	// Changes only wakes the operators.
	Changes cache.Informers
	Events  *events.Sink
	Version string
}

// Run runs the operators, and keeps the ClusterVersion, until ctx ends.
func (c Cluster) Run(ctx context.Context, operators ...Operator) error {
	loops, ctx := errgroup.WithContext(ctx)
	start := func(name string, controls *Controls, pass func(context.Context) (bool, error), watches ...*kinds.Kind) {
		ctx := klog.NewContext(controls.Writes.Context(ctx, name), controls.OperatorLog.Logger(klog.Background()).WithName(name))
		loops.Go(func() error { return c.Loop(ctx, pass, watches...) })
	}
	for _, operator := range operators {
		name := operator.Name + "-operator"
		operator.Controls = cmp.Or(operator.Controls, &Controls{})
		o := &running{Operator: operator, client: NewClient(c.Client), events: c.Events.For(name), version: c.Version}
		start(name, o.Controls, o.pass, append(o.sources(), o.Kind)...)
	}
	versions := &Controls{}
	start("cluster-version-operator", versions, func(ctx context.Context) (bool, error) {
		return false, reportVersion(ctx, NewClient(c.Client), c.Version, operators, versions.Writes.Slowed())
	}, kinds.ClusterVersion, kinds.ClusterOperator)
	return loops.Wait()
}

// Loop calls pass now, after each change to an object of the watched kinds, and from time to time, until ctx ends.
func (c Cluster) Loop(ctx context.Context, pass func(context.Context) (busy bool, err error), watches ...*kinds.Kind) error {
	changed, err := c.watch(ctx, watches)
	if err != nil {
		return err
	}
	logger := klog.FromContext(ctx)
	pause, logged := leastPause, ""
	for {
		attempt, cancel := context.WithTimeout(ctx, passTimeout)
		busy, err := pass(attempt)
		cancel()
		logger.V(loglevel.Debug).Info("Finished a pass", "busy", busy, "err", err)
		if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			logger.Error(err, "Trying again")
		}
		wait := healthEvery
		if busy || err != nil {
			pause = min(2*pause, busyEvery)
			wait = pause
		} else {
			pause, logged = leastPause, ""
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		case <-changed:
			time.Sleep(leastPause) // Changes come in bursts.
		}
	}
}

func (c Cluster) watch(ctx context.Context, watches []*kinds.Kind) (<-chan struct{}, error) {
	changed := notify.New()
	for _, kind := range watches {
		obj := &metav1.PartialObjectMetadata{}
		obj.SetGroupVersionKind(kind.GVK())
		informer, err := c.Changes.GetInformer(ctx, obj, cache.BlockUntilSynced(false))
		if err == nil {
			_, err = informer.AddEventHandler(changed)
		}
		if err != nil {
			return nil, fmt.Errorf("watching %s: %w", kind, err)
		}
	}
	return changed, nil
}
