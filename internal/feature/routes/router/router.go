// Package router carries requests from outside the cluster to the pods behind admitted routes.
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
	"strings"
	"sync/atomic"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/kube/loglevel"
)

const (
	// headerTimeout is how long a client has to send a TLS hello, or a request's header.
	headerTimeout = 10 * time.Second
	drainTimeout  = 5 * time.Second
)

// What clients get wrong is theirs to see, and must not fill the platform's log.
var quiet = log.New(io.Discard, "", 0)

// Router serves routes. Its fields are set before it is used.
type Router struct {
	// Certificate is for routes that bring none.
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// TLSPort is where redirects send the clients that did not come to port 80.
	TLSPort string

	table             atomic.Pointer[table]
	serving, building atomic.Bool
	judge             admit.Judge
}

// Health returns nil while the router serves.
func (r *Router) Health(context.Context) error {
	if !r.serving.Load() {
		return errors.New("the router is not serving yet")
	}
	return nil
}

// serve answers on both listeners until ctx ends, and then lets requests finish.
func (r *Router) serve(ctx context.Context, plain, secure net.Listener) error {
	handler := loglevel.Served(klog.FromContext(ctx), r)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: quiet}
	failed := make(chan error, 2)
	for _, listener := range []net.Listener{plain, r.splitTLS(ctx, secure)} {
		go func() { failed <- server.Serve(listener) }()
	}
	r.serving.Store(true)
	defer r.serving.Store(false)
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
	t := r.table.Load().hosts[host].match(req.URL.Path, req.TLS != nil)
	switch {
	case t == nil:
		http.Error(w, "Application is not available: no route serves this host and path over this protocol. See `oc get routes`.", http.StatusServiceUnavailable)
	case !t.allows(req.RemoteAddr):
		http.Error(w, "Your address may not use this route.", http.StatusForbidden)
	case req.TLS == nil && t.insecure == routev1.InsecureEdgeTerminationPolicyRedirect:
		if port != "" && port != "80" && r.TLSPort != "" && r.TLSPort != "443" {
			host += ":" + r.TLSPort
		}
		w.Header().Set("Cache-Control", "no-cache")
		http.Redirect(w, req, "https://"+host+req.URL.RequestURI(), http.StatusFound)
	case len(t.turns) == 0:
		http.Error(w, "Application is not available: the route's service has no ready pod on that port. See `oc get pods`.", http.StatusServiceUnavailable)
	default:
		w.Header()["Content-Type"] = nil // If the app names no type, the router must not guess one.
		t.proxy.ServeHTTP(w, req)
	}
}

// splitHost returns the host as routes spell it.
func splitHost(hostPort string) (host, port string) {
	host, port, _ = strings.Cut(hostPort, ":")
	return strings.ToLower(strings.TrimSuffix(host, ".")), port
}
