package rollout_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

func TestMain(m *testing.M) {
	// The command line may still ask for another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func drawStrategy(t *rapid.T) appsv1.DeploymentStrategy {
	hook := func(name string) *appsv1.LifecycleHook {
		if policy := rapid.SampledFrom([]appsv1.LifecycleHookFailurePolicy{"", "Abort", "Ignore"}).Draw(t, name); policy != "" {
			return execHook(policy)
		}
		return nil
	}
	if rapid.IntRange(0, 2).Draw(t, "type") == 2 {
		return recreate(appsv1.RecreateDeploymentStrategyParams{Pre: hook("pre"), Mid: hook("mid"), Post: hook("post")})
	}
	amounts := []intstr.IntOrString{intstr.FromString("25%"), intstr.FromInt32(1), intstr.FromInt32(3), intstr.FromString("100%"), intstr.FromInt32(0)}
	surge := rapid.SampledFrom(amounts).Draw(t, "surge")
	if surge == amounts[4] {
		amounts = amounts[:4]
	}
	return rolling(appsv1.RollingDeploymentStrategyParams{
		MaxSurge: &surge, MaxUnavailable: ptr.To(rapid.SampledFrom(amounts).Draw(t, "unavailable")),
		UpdatePeriodSeconds: ptr.To(rapid.SampledFrom([]int64{1, 1, 5}).Draw(t, "period")), Pre: hook("pre"), Post: hook("post"),
	})
}

// tally counts the pods that are asked for, and the ready ones among them that are meant to stay.
func (w *world) tally() (asked, staying int32) {
	for i := range w.controllers {
		rc := &w.controllers[i]
		_, ready := w.podsOf(rc)
		// A pod counts once its controller has reported it, as it does for the config's status.
		asked, staying = asked+*rc.Spec.Replicas, staying+min(ready, rc.Status.AvailableReplicas, *rc.Spec.Replicas)
	}
	return asked, staying
}

// takeChecked takes a step, and holds it to the bounds of the config that it was decided for.
func (w *world) takeChecked(step *rollout.Step, dc *appsv1.DeploymentConfig) {
	askedBefore, stayingBefore := w.tally()
	w.take(step)
	asked, staying := w.tally()
	if ceiling := dc.Spec.Replicas + appsutil.MaxSurge(*dc); asked > askedBefore && asked > ceiling {
		w.t.Fatalf("%d pods are more than the %d allowed: %s", asked, ceiling, w.summary())
	}
	if floor := dc.Spec.Replicas - appsutil.MaxUnavailable(dc); appsutil.IsRollingConfig(dc) && staying < stayingBefore && staying < floor &&
		slices.ContainsFunc(rollout.History(w.dc, w.controllers), (*rollout.Revision).Complete) {
		w.t.Fatalf("%d available pods are fewer than the %d promised: %s", staying, floor, w.summary())
	}
}

func (w *world) checkInvariants() {
	for name, runs := range w.hookRuns {
		if runs > 1 {
			w.t.Fatalf("hook %s ran %d times", name, runs)
		}
	}
	revisions := map[string]bool{}
	for _, pod := range w.pods {
		if name := pod.Labels["deployment"]; name != "" {
			revisions[name] = true
		}
	}
	if !appsutil.IsRollingConfig(w.dc) && len(revisions) > 1 {
		w.t.Fatalf("Recreate runs several revisions at once: %v", revisions)
	}
	if w.dc.Status.ObservedGeneration >= w.dc.Generation && w.progressing().Reason == appsutil.NewRcAvailableReason {
		rc := w.latest()
		if rc == nil || !appsutil.IsCompleteDeployment(rc) || rc.Spec.Template.Spec.Containers[0].Image != w.dc.Spec.Template.Spec.Containers[0].Image {
			w.t.Fatalf("the status reports success for version %d of %s", w.dc.Status.LatestVersion, w.summary())
		}
	}
}

// Users, Kubernetes and the clock act in any order. The controller keeps nothing from one step to
// the next, so it restarts at every step; and a step that it has decided on may arrive late, or never.
func TestRolloutsKeepTheirPromisesWhateverHappens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, rapid.Int32Range(1, 6).Draw(t, "replicas"), drawStrategy(t))
		w.change(func(s *appsv1.DeploymentConfigSpec) { s.RevisionHistoryLimit = ptr.To[int32](2) })
		if rapid.Bool().Draw(t, "established") {
			w.calm()
			w.setImage("second")
		}
		disturbances := []func(){
			func() { w.setImage(fmt.Sprint("image-", w.serial)) },
			func() { w.setImage(brokenImage) },
			func() {
				w.change(func(s *appsv1.DeploymentConfigSpec) { s.Replicas = rapid.Int32Range(0, 6).Draw(t, "scale") })
			},
			func() { w.change(func(s *appsv1.DeploymentConfigSpec) { s.Paused = !s.Paused }) },
			func() { w.now = w.now.Add(6 * time.Second) },
			func() { w.now = w.now.Add(11 * time.Minute) },
			func() {
				for _, pod := range w.pods {
					w.failing[pod.Name] = true
				}
			},
			func() {
				w.pods = slices.DeleteFunc(w.pods, func(p corev1.Pod) bool { return p.Labels[appsv1.DeployerPodForDeploymentLabel] != "" })
			},
			w.cancel, w.retry, w.recreate,
		}
		// Each run has its own slow actors and its own kinds of trouble, so that rare orders come up.
		dice := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "dice"), 0))
		speed := func() float64 { return []float64{0.05, 0.4, 1}[dice.IntN(3)] }
		replicating, starting, stopping := max(speed(), 0.2), max(speed(), 0.2), speed()
		dice.Shuffle(len(disturbances), reflect.Swapper(disturbances))
		disturbances = disturbances[:2+dice.IntN(len(disturbances)-1)]
		for range 150 {
			seen := w.observe()
			if !rollout.PodsMatter(seen) && dice.IntN(2) == 0 {
				seen.Pods = nil // They come from a cache then.
			}
			step := rollout.Next(seen)
			if dice.IntN(12) == 0 {
				disturbances[dice.IntN(len(disturbances))]()
			}
			for i := range w.controllers {
				if dice.Float64() < replicating {
					w.replicate(&w.controllers[i])
				}
			}
			for _, pod := range slices.Clone(w.pods) {
				if roll := dice.Float64(); pod.DeletionTimestamp == nil && roll < starting || pod.DeletionTimestamp != nil && roll < stopping {
					w.tend(pod.Name)
				}
			}
			if step != nil && dice.IntN(8) > 0 {
				w.takeChecked(step, seen.Config)
			}
			// A revision that was made for a config just deleted is garbage.
			w.controllers = slices.DeleteFunc(w.controllers, func(rc corev1.ReplicationController) bool {
				return len(rc.OwnerReferences) > 0 && rc.OwnerReferences[0].UID != w.dc.UID
			})
			w.checkInvariants()
		}

		clear(w.failing)
		w.change(func(s *appsv1.DeploymentConfigSpec) { s.Paused = false })
		w.setImage("last")
		w.calm()
		w.checkInvariants()
		asked, staying := w.tally()
		if _, ready := w.podsOf(w.latest()); w.progressing().Reason != appsutil.NewRcAvailableReason || len(w.controllers) > 3 ||
			asked != w.dc.Spec.Replicas || staying != asked || ready != asked {
			t.Fatalf("a good revision ended as %s: %s", w.summary(), w.progressing().Message)
		}
		if w.now = w.now.Add(24 * time.Hour); rollout.Next(w.observe()) != nil || rollout.Busy(w.observe()) {
			t.Fatalf("a settled config is written again")
		}
	})
}

// calm gives a rollout with an update period the time to finish.
func (w *world) calm() {
	w.settle()
	for i := 0; i < 20 && rollout.Busy(w.observe()); i++ {
		w.pass(5 * time.Second)
	}
}
