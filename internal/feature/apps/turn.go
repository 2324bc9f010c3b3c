package apps

import (
	"context"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// stepsPerTurn keeps one config from holding a worker.
const stepsPerTurn = 20

// A turn takes the steps that one config needs now.
//
// A plain rolling update goes by the cache, as a Deployment does: each write fails if its object has
// changed. What rests on pods, or on an object being absent, goes by the API server.
type turn struct {
	*reconciler

	key      client.ObjectKey
	refusals map[string]string

	// seen is nil if the config must be observed live. The flags say which parts of it are live.
	seen                            *rollout.Observed
	allLive, configLive, imagesLive bool
}

func (t *turn) run(ctx context.Context) (reconcile.Result, error) {
	for range stepsPerTurn {
		step, err := t.decide(ctx)
		if step == nil {
			return revisit(t.seen), err
		}

		err = t.take(ctx, t.seen.Config, step)
		overtaken := apierrors.IsConflict(err) || apierrors.IsNotFound(err)
		switch {
		case err == nil:
			t.took(step)
		case step.Key != "" && backoff.Refused(err):
			t.refusals[step.Key] = err.Error()
		case overtaken && !t.allLive: // The write that came first is on its way to the cache.
			return reconcile.Result{RequeueAfter: tick}, nil
		case overtaken:
			t.seen = nil
		default:
			t.writes.unknown(t.key)
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil
}

// decide returns the next step, once all that it rests on is fresh enough.
func (t *turn) decide(ctx context.Context) (step *rollout.Step, err error) {
	for {
		if t.seen == nil {
			if t.seen, err = t.live.observe(ctx, t.key); t.seen == nil {
				return nil, err
			}
			t.allLive = true
			t.tell(t.seen) // One turn can make several revisions.
		}

		t.seen.Refusals = t.refusals
		step = t.throttle.next(t.seen)
		if step == nil || t.allLive {
			return step, nil
		}

		_, toConfig := step.Object.(*appsv1.DeploymentConfig)
		settledOwners := len(rollout.History(t.seen.Config, t.seen.Controllers)) == len(t.seen.Controllers)
		switch {
		case rollout.PodsMatter(*t.seen), !settledOwners, step.Verb == rollout.Create && !t.configLive:
			t.seen = nil
		case toConfig && step.Verb == rollout.Update && !t.imagesLive: // A stale stream would bring back an older image.
			if t.seen.Images, err = resolveImages(ctx, t.live.images, t.seen.Config); err != nil {
				t.seen = nil
				return nil, err
			}
			t.imagesLive = true
		default:
			return step, nil
		}
	}
}

func (t *turn) took(step *rollout.Step) {
	t.writes.note(t.seen.Config, step)
	t.throttle.took(t.seen, step)
	t.report(t.seen.Config, step.Event)

	_, toConfig := step.Object.(*appsv1.DeploymentConfig)
	t.configLive = t.configLive || toConfig
	t.seen = withResult(t.seen, step)
}
