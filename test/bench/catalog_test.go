//go:build linux

package bench

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/testcluster"
)

func BenchmarkCatalog(b *testing.B) {
	const count, rounds = 300, 5
	c := testcluster.Start(b, testcluster.Options{})
	broker := shop(b, c)
	definePlain(b, c)
	times := alternate(rounds, func() float64 {
		namespace := c.Namespace(b)
		return seconds(func() {
			provision(b, c, namespace, count)
			bind(b, c, namespace, count)
		})
	}, func() float64 {
		instances, bindings := c.Namespace(b), c.Namespace(b)
		return seconds(func() {
			writeFloor(b, c, instances, count, false)
			writeFloor(b, c, bindings, count, true)
		})
	})
	if calls := len(broker.Requests(osbtest.Provision)) + len(broker.Requests(osbtest.Bind)); calls != 2*count*rounds {
		b.Errorf("the broker got %d calls, want %d", calls, 2*count*rounds)
	}
	times.report(b, "provisions and binds", "s", "at most 1.7x")
}

// writeFloor writes the least that n safe operations must: the object, the intent, the result and an event.
func writeFloor(b *testing.B, c *testcluster.Cluster, namespace string, n int, withSecret bool) {
	ctx := b.Context()
	defer told(b, c, namespace, n, "Done")()
	inParallel(b, n, func(name string) error {
		obj, meta := plain(namespace, name), metav1.ObjectMeta{Namespace: namespace, Name: name}
		step := func(name string) error {
			return c.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(`{"status": {"step": "`+name+`"}}`)))
		}
		err := errors.Join(c.Client.Create(ctx, obj), step("intent"))
		if withSecret {
			err = errors.Join(err, c.Client.Create(ctx, &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"password": name}}))
		}
		event := &corev1.Event{ObjectMeta: meta, Reason: "Done", InvolvedObject: corev1.ObjectReference{Namespace: namespace, Name: name}}
		return errors.Join(err, step("result"), c.Client.Create(ctx, event))
	})
}
