package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/slipway-project/slipway/internal/feature/auth/login"
	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/writelimit"
	"github.com/slipway-project/slipway/internal/feature/projects/namespaces"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/internal/kube/loglevel"
	"github.com/slipway-project/slipway/internal/kube/scheme"
	"github.com/slipway-project/slipway/internal/platform/install"
)

// Env is what the parts share.
type Env struct {
	// Config is the platform's own identity, with no client-side rate limit.
	Config *rest.Config
	Scheme *runtime.Scheme
	Kube   kubernetes.Interface
	// Client reads live.
	Client client.WithWatch
	// Cache refuses to hold Secrets, except for their metadata.
	Cache  cache.Cache
	Events *events.Sink
	API    *apiserver.Server

	// Namespace holds the platform's own objects.
	Namespace string
	// StateDir is a folder on disk for the parts to make folders in.
	StateDir string
	// InPod is false if the platform runs beside the cluster, as under `slipway up`.
	InPod bool
	// Embedded is true under `slipway up`.
	Embedded bool
	// AppsDomain is the domain of generated route hosts, unless the cluster's configuration names one.
	AppsDomain string
	// CertDir holds tls.crt, tls.key and ca.crt, which are renewed in place.
	CertDir string

	opts Options
	// contents is what the parts need installed.
	contents install.Contents
	// port is the number of the TLS port.
	port        int32
	certificate dynamiccertificates.CertKeyContentProvider
	parsed      atomic.Pointer[parsedCertificate]
	controllers *controllers

	mapper meta.RESTMapper
	http   *http.Client

	tasks       []named
	supervisors map[string]Supervisor
	controls    map[*kinds.Kind]*operators.Controls

	// namespaces gives each namespace what it needs, and namespaceNeeds is what the parts add to that.
	namespaces     *namespaces.Reconciler
	namespaceNeeds namespaces.Needs
	// site is served on the console's port, for the login and console parts.
	site http.ServeMux
	// logins is nil where the cluster has its own authentication. It is set before the port opens.
	logins *login.Service
	// operandHealth holds the checks that the parts, in Serve, give their operators.
	operandHealth map[string]func(context.Context) error
	// registryRemoved is set while the registry's managementState is Removed.
	registryRemoved atomic.Bool
	operators       operatorState

	mu     sync.Mutex
	checks []named
}

type named struct {
	name string
	run  func(context.Context) error
}

// Supervisor decides when a stoppable part's controllers run, until ctx ends.
// Each call of run starts them, and returns when its context has ended and they have stopped.
type Supervisor func(ctx context.Context, run func(context.Context) error) error

func newEnv(config *rest.Config, opts Options) (*Env, error) {
	env := &Env{
		Config: config, Scheme: scheme.All(), Namespace: install.Namespace, StateDir: opts.StateDir, InPod: opts.ExternalName == "",
		Embedded: opts.Embedded, AppsDomain: cmp.Or(opts.AppsDomain, "apps.localhost"), CertDir: opts.CertDir, opts: opts, contents: Contents(opts.Parts),
		supervisors: map[string]Supervisor{}, controls: newControls(), operandHealth: map[string]func(context.Context) error{},
	}
	env.controllers = &controllers{env: env, running: map[string]cache.Cache{}}
	config.Wrap(transport.Wrappers(loglevel.Sent, writelimit.Transport))
	var err error
	if env.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	if env.Kube, err = kubernetes.NewForConfigAndClient(config, env.http); err != nil {
		return nil, err
	}
	if env.mapper, err = apiutil.NewDynamicRESTMapper(config, env.http); err != nil {
		return nil, err
	}
	if env.Client, err = client.NewWithWatch(config, client.Options{Scheme: env.Scheme, Mapper: env.mapper, HTTPClient: env.http}); err != nil {
		return nil, err
	}
	if env.Cache, err = env.newCache(); err != nil {
		return nil, err
	}
	env.Events = events.NewSink(env.Client)
	return env, nil
}

// Handle serves an http.ServeMux pattern on the TLS port, to anyone who can
// reach it: there is no authentication. Call it from Serve.
func (e *Env) Handle(pattern string, handler http.Handler) {
	e.API.HandleOpen(pattern, loglevel.Served(e.logger(pattern), handler))
}

// Go runs a task on every replica, from when the platform's APIs answer until
// its context ends. An error ends the process. Call it from Serve.
func (e *Env) Go(name string, task func(context.Context) error) {
	e.tasks = append(e.tasks, named{name, func(ctx context.Context) error { return task(klog.NewContext(ctx, e.logger(name))) }})
}

// Supervise takes charge of a stoppable part's controllers, which otherwise
// run for as long as this replica leads. Call it from Serve.
func (e *Env) Supervise(part string, s Supervisor) { e.supervisors[part] = s }

// Check adds a health check, on which /readyz depends.
func (e *Env) Check(name string, check func(context.Context) error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.checks = append(e.checks, named{name, check})
}

// health runs all the checks.
func (e *Env) health(ctx context.Context) error {
	e.mu.Lock()
	checks := e.checks
	e.mu.Unlock()
	var failures []error
	for _, check := range checks {
		if err := check.run(ctx); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", check.name, err))
		}
	}
	return errors.Join(failures...)
}
