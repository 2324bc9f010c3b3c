// Package operators tests the cluster's configuration and its operators. The tests change
// settings of the whole cluster, so they run one after another and put back what they change.
package operators

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "8", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(testcluster.Main(m))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patch tries again, because kube-apiserver may be restarting.
func patch(t testing.TB, kind *kinds.Kind, spec string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		return cluster(t).Client.Patch(context.Background(), kind.Empty(), client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)))
	})
}

func read(t testing.TB, kind *kinds.Kind) (*unstructured.Unstructured, error) {
	obj := kind.Empty()
	return obj, cluster(t).Client.Get(context.Background(), kind.Key, obj)
}

// await returns an operator's status once it is for the present spec, and check accepts it.
func await(t testing.TB, kind *kinds.Kind, check func(operators.Status) error) (status operators.Status) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		obj, err := read(t, kind)
		if err != nil {
			return err
		}
		if status, err = operators.Section[operators.Status](obj, "status"); err != nil || status.ObservedGeneration != obj.GetGeneration() {
			return fmt.Errorf("%s has not seen its spec: %w", kind, err)
		}
		return check(status)
	})
	return status
}

// reports checks that each text is part of a condition written as "Type=Status Reason: message".
func reports(texts ...string) func(operators.Status) error {
	return func(status operators.Status) error {
		var all strings.Builder
		for _, c := range status.Conditions {
			fmt.Fprintf(&all, "\n%s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message)
		}
		for _, text := range texts {
			if !strings.Contains(all.String(), text) {
				return fmt.Errorf("want %q in:%s", text, &all)
			}
		}
		return nil
	}
}

var (
	settled = reports("\nAvailable=True AsExpected", "\nProgressing=False", "\nDegraded=False")
	removed = reports("\nAvailable=True Removed", "\nProgressing=False Removed", "\nDegraded=False Removed")
)

func awaitOutput(t *testing.T, p *testcluster.Project, want string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if out, err := p.TryOC(args...); err != nil || !strings.Contains(out, want) {
			return fmt.Errorf("oc %v gives %q, %s; want %q", args, out, fmt.Sprint(err), want)
		}
		return nil
	})
}

func apiserverPID(t testing.TB) int {
	t.Helper()
	for _, part := range cluster(t).Status(t).Components {
		if part.Name == "kube-apiserver" {
			return part.PID
		}
	}
	t.Fatal("there is no kube-apiserver")
	return 0
}
