package router

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-project/slipway/internal/domain/idling"
	"github.com/slipway-project/slipway/internal/kube/loglevel"
)

// Options say where the router runs.
type Options struct {
	// Kubeconfig is the router's identity. In a pod it is empty.
	Kubeconfig string
	// Namespace is the platform's.
	Namespace string
	// CertDir holds tls.crt and tls.key, for routes that bring no certificate.
	CertDir           string
	Listen, ListenTLS string
	// PublishedTLSPort is where redirects send the clients that did not come to port 80.
	PublishedTLSPort string
	// Mark, unless 0, is put on the packets to pods, so that network policies can tell them from the node's.
	Mark int
	// LookupSocket, if set, is where the cluster's DNS asks which names lead to the router.
	LookupSocket string
}

// Run follows the cluster and serves until ctx ends. It opens its ports once it knows the routes,
// and keeps the last that it knew for as long as the API is away.
func Run(ctx context.Context, opts Options) error {
	log.SetLogger(klog.Background())
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	certificate, err := certwatcher.New(filepath.Join(opts.CertDir, "tls.crt"), filepath.Join(opts.CertDir, "tls.key"))
	if err != nil {
		return fmt.Errorf("reading the default certificate: %w", err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", opts.Kubeconfig)
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	config.QPS, config.UserAgent, config.WarningHandler, config.DisableCompression = -1, "slipway-router", rest.NoWarnings{}, true

	r := newRouter(certificate.GetCertificate, opts.PublishedTLSPort, opts.Mark)
	cluster, err := follow(ctx, config, opts.Namespace, r.concerns)
	if err != nil {
		return err
	}
	r.wake = func(service *corev1.Service) {
		if err := idling.Wake(ctx, cluster.core, service, "router"); err != nil {
			klog.ErrorS(err, "A request waits for an idle service")
		}
	}

	empty := r.table.Load()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return certificate.Start(running) })
	group.Go(func() error { return r.keepCurrent(running, cluster) })
	group.Go(func() error { return r.listen(running, opts, empty.superseded) })
	return group.Wait()
}

func newRouter(certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error), tlsPort string, mark int) *Router {
	r := &Router{defaultCertificate: certificate, tlsPort: tlsPort, dialer: net.Dialer{Timeout: dialTimeout, Control: markWith(mark)}}
	r.table.Store(newTable())
	return r
}

// keepCurrent builds a new table after each change.
func (r *Router) keepCurrent(ctx context.Context, cluster *cluster) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-cluster.changed:
		}
		if !cluster.synced() {
			continue
		}

		r.building.Store(true)
		r.update(cluster.snapshot())
		r.building.Store(false)
		cluster.inputs.Sweep()

		verbosity := 0
		if cluster.inputs.Verbose() {
			verbosity = loglevel.Debug
		}
		if r.logLevel.Set(verbosity) {
			klog.InfoS("Changing the router's log level", "to", verbosity)
		}
	}
}

// concerns spares a new table for changes in the many namespaces that have no route.
// While one is being built, any might have.
func (r *Router) concerns(namespace string) bool {
	if namespace == "" || r.building.Load() {
		return true
	}
	current := r.table.Load()
	return current.namespaces[namespace] || current.manualEndpoints
}

func (r *Router) listen(ctx context.Context, opts Options, routesKnown <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return nil
	case <-routesKnown:
	}

	if opts.LookupSocket != "" {
		if err := os.Remove(opts.LookupSocket); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		lookups, err := net.Listen("unix", opts.LookupSocket)
		if err != nil {
			return fmt.Errorf("opening the socket for lookups: %w", err)
		}
		defer func() { _ = lookups.Close() }()
		go r.serveLookups(lookups)
	}

	// The plain port comes last, since probes take it for the whole.
	secure, err := net.Listen("tcp", opts.ListenTLS)
	if err != nil {
		return fmt.Errorf("opening the HTTPS port: %w", err)
	}
	plain, err := net.Listen("tcp", opts.Listen)
	if err != nil {
		return errors.Join(fmt.Errorf("opening the HTTP port: %w", err), secure.Close())
	}
	return r.serve(ctx, plain, secure)
}
