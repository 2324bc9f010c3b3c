// Package router carries requests from outside the cluster to the pods behind admitted routes.
// It is a process of its own, `slipway router`, so that apps stay reachable while the platform is down.
//
// Each change builds a new table, which is swapped in whole. Finding a request's pod takes no lock.
package router

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/kube/loglevel"
)

const (
	// headerTimeout is how long a client has to send a TLS hello, or a request's header.
	headerTimeout = 10 * time.Second
	drainTimeout  = 5 * time.Second
)

// What clients get wrong is theirs to see, and must not fill the router's log.
var quiet = log.New(io.Discard, "", 0)

// Router serves routes.
type Router struct {
	defaultCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	tlsPort            string
	dialer             net.Dialer
	// wake asks for the pods of an idle service.
	wake     func(*corev1.Service)
	logLevel loglevel.Level

	table    atomic.Pointer[table]
	building atomic.Bool
	admitter admit.Admitter
}

// serve answers on both listeners until ctx ends, and then lets requests finish.
func (r *Router) serve(ctx context.Context, plain, secure net.Listener) error {
	handler := loglevel.Served(r.logLevel.Logger(klog.Background()).WithName("router"), r)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: quiet}
	failed := make(chan error, 2)
	for _, listener := range []net.Listener{plain, r.splitTLS(ctx, secure)} {
		go func() { failed <- server.Serve(listener) }()
	}

	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}

	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.Shutdown(draining) != nil {
		return server.Close()
	}
	return nil
}

func (r *Router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	host, port := splitHost(req.Host)
	client := clientAddress(req.RemoteAddr)
	t := r.table.Load().match(host, req.URL.Path, req.TLS != nil)

	switch {
	case t == nil:
		http.Error(w, "Application is not available: no route serves this host and path over this protocol. See `oc get routes`.", http.StatusServiceUnavailable)
	case !t.allows(client.Addr()):
		http.Error(w, "Your address may not use this route.", http.StatusForbidden)
	case req.TLS == nil && t.insecure == routev1.InsecureEdgeTerminationPolicyRedirect:
		if port != "" && port != "80" && r.tlsPort != "" && r.tlsPort != "443" {
			host += ":" + r.tlsPort
		}
		target := *req.URL
		keepPath(&target, sentPath(req.URL))
		w.Header().Set("Cache-Control", "no-cache")
		http.Redirect(w, req, "https://"+host+target.RequestURI(), http.StatusFound)
	default:
		r.proxy(w, req, t, client)
	}
}

// splitHost returns the host as routes spell it.
func splitHost(hostPort string) (host, port string) {
	host, port, _ = strings.Cut(hostPort, ":")
	return strings.ToLower(strings.TrimSuffix(host, ".")), port
}

func clientAddress(remote string) netip.AddrPort {
	client, _ := netip.ParseAddrPort(remote)
	return netip.AddrPortFrom(client.Addr().Unmap().WithZone(""), client.Port())
}
