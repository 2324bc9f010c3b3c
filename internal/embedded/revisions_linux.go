package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-project/slipway/internal/embedded/supervisor"
	"github.com/slipway-project/slipway/internal/kube/apiserverconfig"
	"github.com/slipway-project/slipway/internal/kube/atomicfile"
)

const (
	// platformState is the folder that the supervisor shares with the platform.
	platformState = "platform"
	auditPolicy   = "config/audit-policy.json"

	revisionsEvery = 500 * time.Millisecond
	// trialTimeout is how long the API may be away for a revision that neither serves nor ends.
	trialTimeout = 2 * time.Minute
)

// revisions runs kube-apiserver on the newest revision that comes up. Going back to an older one
// cannot be left to the operator, which needs the server that has just failed.
type revisions struct {
	cluster *cluster
	part    *supervisor.Component
	store   apiserverconfig.Store

	// The rest is guarded by part.Replacing.
	state apiserverconfig.State
	// unsaved is set while state is ahead of the disk.
	unsaved bool
	// serving is what the child came up with, or nil if it has not.
	serving *launch
}

// launch is all that makes one start of kube-apiserver differ from another.
type launch struct {
	flags  []string
	policy []byte
	forced string
}

func (r *revisions) prepare(ctx context.Context) (err error) {
	if r.state, err = r.store.State(); errors.Is(err, apiserverconfig.ErrFormat) {
		return err
	} else if err != nil {
		log.Printf("forgetting which revisions of kube-apiserver came up: %v", err)
	}
	latest, err := r.store.Latest()
	if err == nil && latest == 0 {
		_, err = r.store.Add(apiserverconfig.Defaults(), "")
	}
	if err != nil {
		return err
	}
	go wait.UntilWithContext(ctx, r.takeUpLatest, revisionsEvery)
	return r.cluster.describeNode()
}

// describeNode tells the platform what it cannot learn from the API.
func (c *cluster) describeNode() error {
	path := c.Dir.Path(platformState, "node", "pod-range")
	if !c.NoNode {
		return atomicfile.Write(path, []byte(podRange.String()+"\n"))
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (r *revisions) start(ctx context.Context) error {
	r.part.Replacing.Lock()
	defer r.part.Replacing.Unlock()
	r.serving = nil
	return r.converge(ctx)
}

func (r *revisions) takeUpLatest(ctx context.Context) {
	// The components that are still starting would give up if the API went away.
	if !r.cluster.started.Load() {
		return
	}

	r.part.Replacing.Lock()
	defer r.part.Replacing.Unlock()
	if !r.part.HasChild() { // It has been stopped on purpose.
		return
	}
	if r.unsaved {
		r.unsaved = r.store.Record(r.state) != nil
	}
	if latest, err := r.store.Latest(); err == nil && (r.state.Untried(latest) || r.serving == nil) {
		if err := r.converge(ctx); err != nil && ctx.Err() == nil {
			log.Printf("no revision of kube-apiserver comes up: %v", err)
		}
	}
}

// converge tries the revisions, newest first. If none comes up the fault lies elsewhere, and none is blamed.
func (r *revisions) converge(ctx context.Context) error {
	latest, err := r.store.Latest()
	if err != nil {
		return err
	}
	var failures []apiserverconfig.Failure
	var tried []attempt
	for _, number := range r.state.Candidates(latest) {
		a := r.try(ctx, number, tried)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if a.err == nil {
			r.settle(number, failures)
			return nil
		}
		log.Printf("revision %d of kube-apiserver failed: %v", number, a.err)
		tried = append(tried, a)
		failures = append(failures, apiserverconfig.Failure{Revision: number, Time: time.Now().UTC().Truncate(time.Second), Error: a.err.Error()})
	}
	return tried[0].err
}

type attempt struct {
	launch *launch
	err    error
}

func (r *revisions) try(ctx context.Context, number int32, tried []attempt) attempt {
	next, err := r.launchOf(number)
	if err != nil || reflect.DeepEqual(next, r.serving) {
		return attempt{next, err}
	}
	if i := slices.IndexFunc(tried, func(a attempt) bool { return reflect.DeepEqual(a.launch, next) }); i >= 0 {
		return tried[i]
	}
	if next.policy != nil {
		if err := atomicfile.Write(r.cluster.Dir.Path(auditPolicy), next.policy); err != nil {
			return attempt{next, err}
		}
	}

	log.Printf("starting kube-apiserver on revision %d", number)
	patience := r.cluster.patience()
	if number > r.state.Current() && len(r.state.Good) > 0 {
		patience = trialTimeout
	}
	r.serving = nil
	if err = r.part.RunChild(ctx, next.flags, patience); err == nil {
		r.serving = next
	}
	return attempt{next, err}
}

func (r *revisions) launchOf(number int32) (*launch, error) {
	revision, err := r.store.Read(number)
	if err == nil {
		err = revision.Config.Validate()
	}
	if err != nil {
		return nil, err
	}
	policy, err := revision.Config.AuditConfig.Policy()
	flags := revision.Config.Flags(r.cluster.path(auditPolicy), r.cluster.path("logs", "audit.log"))
	return &launch{flags: flags, policy: policy, forced: revision.Forced}, err
}

func (r *revisions) settle(good int32, failures []apiserverconfig.Failure) {
	if len(failures) > 0 && !r.cluster.started.Load() {
		r.cluster.observer.Say(fmt.Sprintf("Revision %d of kube-apiserver's configuration did not come up, so an earlier one runs; see `oc get clusteroperator kube-apiserver`.",
			failures[0].Revision))
	}
	next := r.state.After(good, failures)
	if reflect.DeepEqual(next, r.state) {
		return
	}
	r.state = next
	if err := r.store.Record(next); err != nil {
		r.unsaved = true
		log.Printf("recording kube-apiserver's revision: %v", err)
	}
}
