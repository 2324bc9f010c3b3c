// Package catalog_test runs the service catalog in this process, with its real rights and webhook
// but short back-offs, against a real API server and scripted brokers.
//
// Tests that restart the controllers are not parallel, so they run while no other does.
package catalog_test

import (
	"context"
	"flag"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/catalog"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/dialer"
	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/test/testcluster"
	"github.com/slipway-project/slipway/test/testcluster/inprocess"
)

// allowedHost is the one loopback address that namespaced brokers may have in these tests.
const allowedHost = "127.0.0.2"

var (
	quick = status.Timing{FirstRetry: 50 * time.Millisecond, LastRetry: 400 * time.Millisecond, Call: 5 * time.Minute, Operation: time.Hour}
	// Under glacial no retry ever comes, so whatever happens was caused by a change.
	glacial = status.Timing{FirstRetry: time.Hour, LastRetry: time.Hour, Call: 5 * time.Minute, Operation: time.Hour}

	cluster = inprocess.Shared(parts()...)

	// Sending to stops returns when the controllers have stopped, and sending a timing starts them again.
	stops  = make(chan chan struct{})
	starts = make(chan status.Timing)
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // The tests mostly wait.
	os.Exit(testcluster.Main(m))
}

func stopControllers() {
	stopped := make(chan struct{})
	stops <- stopped
	<-stopped
}

// crash stops the controllers in the middle of whatever they do. The webhook stays up.
func crash(t *testing.T) (restart func(status.Timing)) {
	cluster(t)
	stopControllers()
	var once sync.Once
	restart = func(timing status.Timing) { once.Do(func() { starts <- timing }) }
	t.Cleanup(func() { restart(quick) })
	return restart
}

// withTiming runs the controllers with other timings until the test ends.
func withTiming(t *testing.T, timing status.Timing) {
	crash(t)(timing)
	t.Cleanup(func() {
		stopControllers()
		starts <- quick
	})
}

// parts returns the platform's own catalog, under the tests' control.
func parts() []platform.Part {
	all := inprocess.Named("catalog", "dialer")
	part := &all[slices.IndexFunc(all, func(p platform.Part) bool { return p.Name == "catalog" })]
	timing := quick
	serve := part.Serve
	part.Serve = func(ctx context.Context, env *platform.Env) error {
		env.Supervise("catalog", func(ctx context.Context, run func(context.Context) error) error {
			for ; ; timing = <-starts {
				running, stop := context.WithCancel(ctx)
				ended := make(chan error)
				go func() { ended <- run(running) }()
				stopped := <-stops
				stop()
				if err := <-ended; err != nil {
					panic(err)
				}
				close(stopped)
			}
		})
		return serve(ctx, env)
	}
	part.Controllers = func(ctx context.Context, env *platform.Env, mgr manager.Manager) error {
		allowed := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: dialer.ConfigMapName}, Data: map[string]string{"allow": allowedHost}}
		if err := env.Client.Create(ctx, allowed); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		guard := dialer.ForCluster(env.Client, env.Namespace)
		return catalog.Setup(ctx, mgr, catalog.Options{Namespace: env.Namespace, Guard: guard, Events: env.Events.For("service-catalog"), Timing: timing})
	}
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
