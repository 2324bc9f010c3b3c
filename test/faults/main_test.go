// Package faults records a clean run of each scenario, runs it again under every kind of
// disturbance, and compares what it settles in and how many things it created.
//
// The platform's APIs and webhooks are served once, for all runs. Each run has a namespace, and
// controllers of its own that see only that, so runs go side by side. They have the platform's roles.
package faults

import (
	"context"
	"flag"
	"fmt"
	"hash/fnv"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/rbac"
	"github.com/slipway-project/slipway/internal/kube/scheme"
	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/test/testcluster"
	"github.com/slipway-project/slipway/test/testcluster/inprocess"
)

var (
	everyPoint = flag.Bool("faults.all", false, "try every fault point, and not a sample")
	seed       = flag.Uint64("faults.seed", 1, "the seed of the sample")
	patience   = flag.Duration("faults.patience", testcluster.Patience, "how long a step may take to settle")
)

const (
	// sample is how many trials of each disturbance a scenario gets in the quick form.
	sample = 2
	// abreast is how many runs go side by side.
	abreast = 6
)

var scenarios = []scenario{
	{name: "catalog", play: scriptedBroker(false)},
	{name: "async-catalog", play: scriptedBroker(true)},
	{name: "bundle-broker", play: bundleBroker, covered: catalogWrites},
	{name: "template-broker", play: templateBroker, covered: catalogWrites},
	{name: "rollouts", play: rolloutsWithHook},
	{name: "plain-rollouts", play: plainRollouts},
	{name: "builds", play: triggeredBuilds},
	{name: "operators", play: operatorsAtWork, clusterWide: true},
	{name: "self-registration", play: selfRegistration, clusterWide: true, alone: true},
	{name: "catalog-removal", play: catalogRemoval, clusterWide: true, alone: true},
}

var cluster = inprocess.Shared(withoutControllers(
	inprocess.Named("apps", "builds", "bundle-broker", "catalog", "dialer", "images", "operators", "template-broker", "templates"))...)

func withoutControllers(parts []platform.Part) []platform.Part {
	for i := range parts {
		parts[i].Controllers = nil
	}
	return parts
}

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // The brokers log each fault.
	os.Exit(testcluster.Main(m))
}

// A bench is what all runs share.
type bench struct {
	*testcluster.Cluster
	// watched makes waiting cheap. What it shows is confirmed by a live read.
	watched client.Reader
	policy  *rbac.Policy
	slots   chan struct{}

	mu sync.Mutex
	// tried counts by disturbance. A point is missed if a run takes another path than the clean one did.
	tried  map[string]int
	missed int
	// late counts the trials that the test's timeout left no time for.
	late int
}

func TestFaults(t *testing.T) {
	c := cluster(t).Cluster
	watched, err := cache.New(c.Config, cache.Options{Scheme: scheme.All(), Mapper: c.Client.RESTMapper(), DefaultTransform: cache.TransformStripManagedFields()})
	must(t, err)
	go func() { _ = watched.Start(t.Context()) }()
	watched.WaitForCacheSync(t.Context())
	b := &bench{Cluster: c, watched: watched, policy: c.Policy(t), slots: make(chan struct{}, abreast), tried: map[string]int{}}

	var all sync.WaitGroup
	for _, s := range scenarios {
		if s.alone {
			all.Wait()
		}
		all.Go(func() { t.Run(s.name, func(t *testing.T) { b.disturb(t, s) }) })
	}
	all.Wait()

	total, each := 0, []string{}
	for _, d := range disturbances {
		total, each = total+b.tried[d.name], append(each, fmt.Sprint(d.name, " ", b.tried[d.name]))
	}
	fmt.Printf("%d fault points tried (%s); %d more were not reached\n", total, strings.Join(each, ", "), b.missed)
	if b.late > 0 {
		t.Errorf("%d trials were left out; raise -timeout", b.late)
	}
	if b.missed > total {
		t.Error("most fault points were not reached, so the disturbed runs prove little")
	}
}

// disturb records a scenario's clean runs, and then tries each disturbance on it.
func (b *bench) disturb(t *testing.T, s scenario) {
	clean := &recording{
		changed: b.run(t, s, func(r *run) { r.follow(r.changed(), nil) }),
		remade:  b.run(t, s, func(r *run) { r.follow(r.remade(), nil) }),
	}
	var trials sync.WaitGroup
	for _, d := range disturbances {
		for _, trial := range choose(d.trials(clean), s.name+d.name) {
			if s.clusterWide { // Its trials go one by one, so they do not also wait for slots.
				b.try(t, s, d.name, trial)
				continue
			}
			b.slots <- struct{}{}
			trials.Go(func() {
				defer func() { <-b.slots }()
				b.try(t, s, d.name, trial)
			})
		}
	}
	trials.Wait()
}

// choose gives each list a random source of its own, so that a sample does not depend on the others.
func choose(trials []trial, list string) []trial {
	if *everyPoint {
		return trials
	}
	stream := fnv.New64a()
	stream.Write([]byte(list))
	slices.SortFunc(trials, func(a, b trial) int { return strings.Compare(a.name, b.name) })
	rand.New(rand.NewPCG(*seed, stream.Sum64())).Shuffle(len(trials), func(i, j int) { trials[i], trials[j] = trials[j], trials[i] })
	return trials[:min(sample, len(trials))]
}

// try runs a trial and counts it, whether it passes or not.
func (b *bench) try(t *testing.T, s scenario, disturbance string, one trial) {
	t.Run(disturbance+"/"+one.name, func(t *testing.T) {
		var played *run
		defer func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			switch {
			case played == nil:
				b.late++
			case played.trap == nil || played.trap.sprung.Load():
				b.tried[disturbance]++
			default:
				b.missed++
			}
		}()
		if deadline, ok := t.Deadline(); ok && time.Until(deadline) < *patience {
			t.SkipNow()
		}
		b.run(t, s, func(r *run) {
			played = r
			one.play(r)
		})
	})
}

// run plays a scenario once, in a new namespace.
func (b *bench) run(t *testing.T, s scenario, play func(*run)) *run {
	ctx, end := context.WithCancel(t.Context())
	defer end()
	r := &run{bench: b, scenario: s, t: t, ctx: ctx, namespace: b.Namespace(t), seen: map[point]int{}, made: map[string]int{}}
	r.script = s.play(r)
	defer r.stop()
	play(r)
	r.hadRights()
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
