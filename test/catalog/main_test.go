// Package catalog_test runs the service catalog in this process, with its real rights and webhook
// but short back-offs, against a real API server and scripted brokers.
//
// Tests that restart the controllers are not parallel, so they run while no other does.
package catalog_test

import (
	"context"
	"errors"
	"flag"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/catalog"
	"github.com/slipway-project/slipway/internal/catalog/status"
	"github.com/slipway-project/slipway/internal/dialer"
	"github.com/slipway-project/slipway/internal/install"
	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/internal/testcluster"
)

// allowedHost is the one loopback address that namespaced brokers may have in these tests.
const allowedHost = "127.0.0.2"

var (
	quick = status.Pace{FirstRetry: 50 * time.Millisecond, LastRetry: 400 * time.Millisecond, Call: 5 * time.Minute, Operation: time.Hour}
	// Under glacial no retry ever comes, so whatever happens was caused by a change.
	glacial = status.Pace{FirstRetry: time.Hour, LastRetry: time.Hour, Call: 5 * time.Minute, Operation: time.Hour}

	bare = testcluster.Shared(testcluster.Options{Bare: true})
)

var served struct {
	sync.Once

	err error
	// Sending a pace starts the controllers, and sending to stop returns when they have stopped.
	start chan status.Pace
	stop  chan chan struct{}
}

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	_ = flag.Set("test.parallel", "8") // The tests mostly wait.
	os.Exit(testcluster.Main(m))
}

func cluster(t *testing.T) *testcluster.Cluster {
	t.Helper()
	c := bare(t)
	served.Do(func() {
		served.start, served.stop = make(chan status.Pace), make(chan chan struct{})
		var opts platform.Options
		if opts, served.err = options(c); served.err != nil {
			return
		}
		ended := make(chan error, 1)
		go func() { ended <- platform.Run(context.Background(), opts) }()
		select {
		case served.start <- quick:
			served.err = c.Client.Create(t.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: dialer.ConfigMapName},
				Data:       map[string]string{"allow": allowedHost},
			})
		case served.err = <-ended:
		case <-time.After(3 * testcluster.Patience):
			served.err = errors.New("the platform did not start")
		}
	})
	must(t, served.err)
	return c
}

// crash stops the controllers in the middle of whatever they do. The webhook stays up.
func crash(t *testing.T) (restart func(status.Pace)) {
	cluster(t)
	stopped := make(chan struct{})
	served.stop <- stopped
	<-stopped
	var once sync.Once
	restart = func(pace status.Pace) { once.Do(func() { served.start <- pace }) }
	t.Cleanup(func() { restart(quick) })
	return restart
}

// atPace runs the controllers at another pace until the test ends.
func atPace(t *testing.T, pace status.Pace) {
	crash(t)(pace)
	t.Cleanup(func() {
		stopped := make(chan struct{})
		served.stop <- stopped
		<-stopped
		served.start <- quick
	})
}

// parts returns the platform's own catalog, under the tests' control.
func parts() []platform.Part {
	all := slices.DeleteFunc(platform.Parts(), func(p platform.Part) bool { return p.Name != "catalog" && p.Name != "dialer" })
	part := &all[slices.IndexFunc(all, func(p platform.Part) bool { return p.Name == "catalog" })]
	var pace status.Pace
	serve := part.Serve
	part.Serve = func(ctx context.Context, env *platform.Env) error {
		env.Supervise("catalog", func(ctx context.Context, run func(context.Context) error) error {
			for {
				pace = <-served.start
				running, stop := context.WithCancel(ctx)
				ended := make(chan error)
				go func() { ended <- run(running) }()
				stopped := <-served.stop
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
		guard := dialer.ForCluster(env.Client, env.Namespace)
		return catalog.Setup(ctx, lagging{mgr}, catalog.Options{Namespace: env.Namespace, Guard: guard, Events: env.Events.For("service-catalog"), Pace: pace})
	}
	return all
}

func options(c *testcluster.Cluster) (platform.Options, error) {
	dir := filepath.Dir(c.Dir)
	opts := platform.Options{
		SetupKubeconfig: c.Kubeconfig, Kubeconfig: filepath.Join(dir, "platform.kubeconfig"), CertDir: dir,
		ExternalName: "localhost", Parts: parts(),
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return opts, err
	}
	opts.Listen = free.Addr().String()
	chain, key, err := cert.GenerateSelfSignedCertKey(install.ServiceHost, nil, nil)
	if err != nil {
		return opts, err
	}
	identity, err := clientcmd.LoadFromFile(c.Kubeconfig)
	if err != nil {
		return opts, err
	}
	for _, user := range identity.AuthInfos {
		user.Impersonate = install.User
	}
	return opts, errors.Join(free.Close(), clientcmd.WriteToFile(*identity, opts.Kubeconfig),
		os.WriteFile(filepath.Join(dir, "tls.crt"), chain, 0o600),
		os.WriteFile(filepath.Join(dir, "ca.crt"), chain, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
