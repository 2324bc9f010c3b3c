package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/internal/platform/serveconfig"
)

// Options say where the platform runs.
type Options struct {
	// Kubeconfig is the platform's own identity. In a pod it is empty.
	Kubeconfig string
	// SetupKubeconfig, if set, is an administrator's, used only to apply the manifests.
	SetupKubeconfig string
	// CertDir holds tls.crt, tls.key and ca.crt. Without it, a platform in pods makes its own.
	CertDir string
	// Listen is the address of the TLS port.
	Listen string
	Config serveconfig.Config
	// ExternalName is the host at which kube-apiserver reaches a platform that is not in a pod.
	ExternalName string
	// IP is where pods reach such a platform, if they can.
	IP string
	// Ports and Published hold, by name, the addresses of the parts' listeners, and those at which the user reaches them.
	Ports, Published map[string]string

	Embedded   bool
	AppsDomain string
	StateDir   string
	// UIDRange is the pool from which projects get their UIDs, as FIRST-LAST/BLOCK.
	UIDRange string
	// OpenShiftVersion, if set, is reported in place of the platform's own.
	OpenShiftVersion string

	// Parts are all of them, unless a test names its own.
	Parts []Part
	// NoRepairs leaves the manifests' objects alone once they are applied, for a test that deletes them.
	NoRepairs bool
}

type platform struct {
	opts  Options
	env   *Env
	setup *setup
	// manifests are dropped once the platform has started.
	manifests []install.Object
	// starting is what start-up is waiting for, and nil once it is over.
	starting atomic.Pointer[error]
	// These are set once clients can find the platform's APIs in discovery, and in OpenAPI.
	discovered, inOpenAPI atomic.Bool
}

// Run serves the platform until ctx ends.
func Run(ctx context.Context, opts Options) error {
	log.SetLogger(klog.Background())
	if opts.Parts == nil {
		opts.Parts = Parts()
		if opts.Embedded {
			opts.Parts = append(opts.Parts, embeddedParts()...)
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, cmp.Or(opts.Config.Network, "tcp"), opts.Listen)
	if err != nil {
		return fmt.Errorf("opening the platform's port: %w", err)
	}
	defer func() { _ = listener.Close() }()

	p := &platform{opts: opts}
	p.starting.Store(new(errors.New("the platform is starting")))
	if err = p.prepare(ctx, listener); err == nil {
		err = p.run(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// prepare does all that comes before the port answers.
func (p *platform) prepare(ctx context.Context, listener net.Listener) error {
	config, err := clientcmd.BuildConfigFromFlags("", p.opts.Kubeconfig)
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	config.QPS, config.UserAgent, config.WarningHandler = -1, "slipway", rest.NoWarnings{}
	config.DisableCompression = true // The API server is near, and each compressed watch costs both sides a megabyte.
	if p.env, err = newEnv(config, p.opts); err != nil {
		return err
	}
	address, ok := listener.Addr().(*net.TCPAddr)
	if !ok {
		return fmt.Errorf("the platform serves on TCP, not on %s", listener.Addr().Network())
	}
	p.env.port = int32(address.AddrPort().Port())
	if err := p.prepareCluster(ctx); err != nil {
		return err
	}
	certificate, err := dynamiccertificates.NewDynamicServingContentFromFiles("serving",
		filepath.Join(p.env.CertDir, "tls.crt"), filepath.Join(p.env.CertDir, "tls.key"))
	if err != nil {
		return fmt.Errorf("reading the serving certificate: %w", err)
	}
	p.env.certificate = certificate
	p.env.API, err = apiserver.New(apiserver.Options{
		Config: config, Kubeconfig: p.opts.Kubeconfig, Groups: p.env.contents.Groups,
		Listener: listener, Certificate: certificate, Serving: p.opts.Config.Serving,
	})
	if err != nil {
		return err
	}
	p.env.API.HandleGuarded("/metrics", metricsHandler())
	p.env.Handle(probePath, &admission.Webhook{Handler: probeWebhook})
	for _, part := range p.opts.Parts {
		if part.Serve == nil {
			continue
		}
		if err := part.Serve(ctx, p.env); err != nil {
			return fmt.Errorf("setting up %s: %w", part.Name, err)
		}
	}
	p.env.Handle("/readyz/discovery", http.HandlerFunc(p.discoverable))
	return p.env.API.AddReadyCheck("platform", p.ready)
}

// prepareCluster returns once the platform has the rights that it needs in order to start.
func (p *platform) prepareCluster(ctx context.Context) (err error) {
	if p.setup, err = newSetup(p.env); err != nil {
		return err
	}
	if p.env.CertDir == "" {
		if err := p.setup.ownCertificate(ctx); err != nil {
			return err
		}
	}
	if p.manifests, err = p.setup.render(); err != nil {
		return err
	}
	if !p.env.InPod {
		if err := p.setup.apply(ctx, p.manifests, install.Definitions, install.Roles, install.Support); err != nil {
			return err
		}
		if err := p.await(ctx, p.env.kubeReady); err != nil {
			return err
		}
	}
	return p.await(ctx, func(ctx context.Context) error {
		_, err := p.env.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
		return err
	})
}

// run stops things in reverse: the controllers' last writes and events still need the API server.
func (p *platform) run(ctx context.Context) error {
	base, stopBase := context.WithCancel(context.WithoutCancel(ctx))
	defer stopBase()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.env.API.Run(base) })
	group.Go(func() error { return p.env.Cache.Start(base) })
	group.Go(func() error { return p.env.Events.Start(base) })
	group.Go(func() error { return p.setup.keepCertificate(ctx, func() bool { return p.starting.Load() != nil }) })
	group.Go(func() error {
		defer stopBase()
		if err := p.register(ctx); err != nil {
			return err
		}
		return p.work(ctx)
	})
	return group.Wait()
}

// register returns once everything works through kube-apiserver.
func (p *platform) register(ctx context.Context) error {
	if err := p.setup.apply(ctx, p.manifests, install.Registration); err != nil {
		return err
	}
	if err := p.setup.prune(ctx, p.manifests); err != nil {
		return err
	}
	for _, check := range []func(context.Context) error{p.env.apisAnswer, p.env.webhooksAnswer, p.env.apisListed} {
		if err := p.await(ctx, check); err != nil {
			return err
		}
	}
	p.discovered.Store(true)
	defer func() { p.manifests = nil }()
	return p.setup.apply(ctx, p.manifests, install.Content)
}

// work runs the parts' tasks and controllers until ctx ends.
func (p *platform) work(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, task := range p.env.tasks {
		group.Go(func() error {
			if err := task.run(ctx); err != nil && ctx.Err() == nil {
				return fmt.Errorf("%s: %w", task.name, err)
			}
			return nil
		})
	}
	group.Go(func() error { return p.whileLeading(ctx, p.lead) })
	return group.Wait()
}

// lead does what only one replica may.
func (p *platform) lead(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.env.controllers.run(ctx, func() { p.starting.Store(nil) }) })
	if !p.opts.NoRepairs {
		group.Go(func() error { return p.setup.keepRepaired(ctx) })
	}
	if p.env.InPod {
		group.Go(func() error { return p.setup.keepFronts(ctx) })
	}
	return group.Wait()
}
