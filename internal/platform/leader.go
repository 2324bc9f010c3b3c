package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/slipway-project/slipway/internal/platform/install"
)

var errLostLead = errors.New("this replica could not renew its lease, and another may be leading")

// whileLeading calls lead once this replica leads, and returns when lead has.
// Beside a cluster there is one process, which would only wait out its own last lease.
func (p *platform) whileLeading(ctx context.Context, lead func(context.Context) error) error {
	election := p.opts.Config.Election
	if election.Disable || !p.env.InPod && election == (configv1.LeaderElection{}) {
		return lead(ctx)
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	identity, won := host+"_"+rand.String(8), make(chan context.Context, 1)
	config := leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: cmp.Or(election.Namespace, install.Namespace), Name: cmp.Or(election.Name, install.Name)},
			Client:    p.env.Kube.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != identity && leader != "" {
					p.starting.Store(nil) // A follower has nothing more to start.
				}
			},
		},
	}
	config.LeaseDuration, config.RenewDeadline, config.RetryPeriod = p.opts.Config.Timing()
	elector, err := leaderelection.NewLeaderElector(config)
	if err != nil {
		return fmt.Errorf("setting up leader election: %w", err)
	}
	p.starting.Store(new(errors.New("no replica leads yet")))

	// The election outlives ctx: the lease must be held until the controllers have stopped.
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		elector.Run(electing)
	}()
	defer func() {
		resign()
		<-resigned
		release(ctx, config)
	}()
	select {
	case <-ctx.Done():
		return nil
	case term := <-won:
		leading, stop := context.WithCancel(ctx)
		defer stop()
		context.AfterFunc(term, stop)
		if err := lead(leading); err != nil || term.Err() == nil {
			return err
		}
		return errLostLead
	}
}

// release lets the other replica lead at once. The elector's own release would
// also follow a failed renewal, while the controllers are still running.
func release(ctx context.Context, config leaderelection.LeaderElectionConfig) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), config.RetryPeriod)
	defer cancel()
	if held, _, err := config.Lock.Get(ctx); err == nil && held.HolderIdentity == config.Lock.Identity() {
		held.HolderIdentity = ""
		_ = config.Lock.Update(ctx, *held) // Failing that, the lease runs out.
	}
}
