package events

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// A bench runs a Sink on the simulated clock of synctest, over an API that can lose its replies.
type bench struct {
	*Recorder
	api    client.Client
	writes atomic.Int32
	lossy  atomic.Bool
	stop   func()
}

func onBench(t *testing.T, test func(*testing.T, *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{}
		reply := func(err error) error {
			if b.writes.Add(1); b.lossy.Load() {
				return errors.New("connection reset")
			}
			return err
		}
		b.api = fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
			Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
				return reply(c.Create(ctx, o))
			},
			Patch: func(ctx context.Context, c client.WithWatch, o client.Object, p client.Patch, _ ...client.PatchOption) error {
				return reply(c.Patch(ctx, o, p))
			},
		}).Build()
		sink := NewSink(b.api)
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- sink.Start(ctx); close(done) }()
		b.Recorder, b.stop = sink.For("test"), func() { cancel(); <-done }
		defer b.stop()
		test(t, b)
	})
}

// told returns the stored events in the order of `oc describe`, with ties in the worst order.
func (b *bench) told(t *testing.T) []corev1.Event {
	var list corev1.EventList
	if err := b.api.List(context.Background(), &list); err != nil {
		t.Fatal(err)
	}
	slices.Reverse(list.Items)
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return list.Items
}

func pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
}

func TestEveryOutcomeIsToldAfterAnyAmountOfChatter(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		for range 6 {
			time.Sleep(3 * time.Second)
			for step := range 500 {
				b.Warning(pod("db"), "NoSuchPlan", "no such plan")
				b.Progress(pod("db"), "Updating", fmt.Sprint("step ", step))
			}
			b.Success(pod("db"), "Updated", "updated")
		}
		time.Sleep(time.Minute)
		told := b.told(t)
		if len(told) != 3 || told[2].Reason != "Updated" || told[2].Count != 6 {
			t.Fatalf("want three events that end with Updated x6, got %+v", told)
		}
		if n := b.writes.Load(); n > 40 {
			t.Errorf("6,006 reports took %d writes", n)
		}
	})
}

func TestChatterIsPacedAndHoldsUpNoOutcome(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		for n := range 1000 {
			b.Progress(pod(fmt.Sprint("noisy", n)), "Working", "working")
		}
		b.Failure(pod("db"), "Failed", "failed")
		time.Sleep(time.Second)
		told := b.told(t)
		if len(told) > 2*chatterRate+1 || !slices.ContainsFunc(told, func(e corev1.Event) bool { return e.Reason == "Failed" }) {
			t.Fatalf("want the outcome and a second's chatter, got %d events", len(told))
		}
	})
}

func TestLostRepliesAndExpiryNeitherDropNorDoubleAnOutcome(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		b.lossy.Store(true)
		b.Success(pod("db"), "Updated", "updated")
		time.Sleep(time.Minute)
		b.lossy.Store(false)
		time.Sleep(time.Minute)
		told := b.told(t)
		if len(told) != 1 || told[0].Count != 1 {
			t.Fatalf("after lost replies: %+v", told)
		}
		if err := b.api.Delete(t.Context(), &told[0]); err != nil {
			t.Fatal(err)
		}
		b.Success(pod("db"), "Updated", "updated")
		b.stop()
		if told = b.told(t); len(told) != 1 || told[0].Count != 2 {
			t.Fatalf("after expiry and a stop: %+v", told)
		}
	})
}

func TestARecordedOutcomeIsToldOnceWhateverTheRestarts(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		var record []Outcome
		for round := range int32(4) {
			time.Sleep(time.Second)
			record = append(record, Outcome{Reason: "Updated", Message: "updated", At: time.Now()})
			if round == 1 {
				continue // A crash comes first.
			}
			time.Sleep(time.Second)
			successor := NewSink(b.api).For("test")
			for _, outcome := range slices.Concat(record, record) {
				successor.Tell(pod("db"), outcome)
			}
			if err := successor.Flush(t.Context(), pod("db")); err != nil {
				t.Fatal(err)
			}
			if told := b.told(t); len(told) != 1 || told[0].Count != round+1 {
				t.Fatalf("after %d outcomes: %+v", round+1, told)
			}
			stopped, stop := context.WithCancel(t.Context())
			stop()
			_ = successor.sink.Start(stopped)
		}
		time.Sleep(time.Minute)
		before := b.writes.Load()
		b.Tell(pod("db"), record[3])
		b.Tell(pod("db"), Outcome{Reason: "Expired", At: time.Now().Add(-2 * eventTTL)})
		time.Sleep(time.Minute)
		if n := b.writes.Load() - before; n != 0 {
			t.Errorf("old news took %d writes", n)
		}
	})
}
