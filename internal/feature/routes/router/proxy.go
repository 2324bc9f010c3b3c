package router

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// exchange is one request on its way through the router. It is the transport of its own reverse proxy.
type exchange struct {
	proxy  httputil.ReverseProxy
	target *target
	pods   picker

	in *http.Request
	w  http.ResponseWriter
	// upload is nil if the request has no body.
	upload *upload
	// last is the latest attempt that was followed.
	last *attempt
	// abandoned is set if the rest of the upload is of no use.
	abandoned bool
}

func (r *Router) proxy(w http.ResponseWriter, req *http.Request, t *target, client netip.AddrPort) {
	now := time.Now()
	if !t.limiter.acquire(client, now) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "Your address has reached this route's rate limit.", http.StatusTooManyRequests)
		return
	}
	defer t.limiter.release(client)

	x := &exchange{target: t, in: req, w: w, pods: picker{router: r, target: t, client: client.Addr(), session: t.session(req), began: now}}
	x.proxy = httputil.ReverseProxy{Rewrite: t.rewrite, Transport: x, BufferPool: buffers{}, ErrorHandler: x.fail, ErrorLog: quiet}
	if req.ContentLength != 0 {
		// Otherwise the server discards the rest of the body as soon as the answer starts.
		_ = http.NewResponseController(w).EnableFullDuplex()
		x.upload = &upload{source: req.Body}
	}

	x.proxy.ServeHTTP(w, req)
	if x.upload != nil && !x.upload.complete() && !x.abandoned {
		x.finishUpload()
	}
}

// RoundTrip sends the request to a pod, and to another if that is safe after a failure.
func (x *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	for {
		p, err := x.pods.next(req.Context())
		if err != nil {
			return nil, err
		}

		response, err := x.send(req, p)
		if err == nil {
			x.accept(response, p)
			return response, nil
		}
		if !x.repeatable(req, err) {
			return nil, err
		}

		x.pods.failed(p, err)
		req = req.Clone(req.Context()) // The failed transport may still hold the old one.
	}
}

func (x *exchange) send(req *http.Request, p *pool) (*http.Response, error) {
	req.URL.Scheme, req.URL.Host = "http", p.address
	if x.safe() {
		return p.transport.RoundTrip(req)
	}

	if x.upload != nil {
		req.Body = x.upload.reader()
	} else {
		hideIdempotencyKeys(req.Header)
	}

	a := &attempt{uploads: x.upload != nil, sent: make(chan struct{})}
	x.last = a
	trace := &httptrace.ClientTrace{GotConn: a.begin, WroteRequest: func(httptrace.WroteRequestInfo) { a.end(flushLinger) }}
	response, err := p.transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	if err == nil {
		return response, nil
	}

	a.end(0)
	if a.conn != nil && a.conn.missedRequest() {
		err = errors.Join(errUnreached, err)
	}
	return nil, err
}

// hideIdempotencyKeys keeps net/http from sending a POST twice on their strength. Names of headers know no case.
func hideIdempotencyKeys(header http.Header) {
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, found := header[name]; found {
			delete(header, name)
			header[strings.ToLower(name)] = values
		}
	}
}

// safe reports whether the request does no harm if a pod gets it twice.
func (x *exchange) safe() bool {
	method := x.in.Method
	return x.upload == nil && (method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions)
}

func (x *exchange) repeatable(req *http.Request, err error) bool {
	if req.Context().Err() != nil || x.upload != nil && !x.upload.replayable() {
		return false
	}
	return errors.Is(err, errUnreached) || x.safe() && !errors.Is(err, context.DeadlineExceeded)
}

// accept prepares for passing a pod's answer on.
func (x *exchange) accept(response *http.Response, p *pool) {
	x.target.decorate(response.Header, x.in.TLS != nil, p.id, x.pods.session)
	x.w.Header()["Content-Type"] = nil // If the app names no type, the router must not guess one.
	if x.upload == nil || x.upload.complete() {
		return
	}

	x.proxy.FlushInterval = -1 // The client may wait for this answer before it sends more.
	if response.StatusCode >= http.StatusMultipleChoices || response.StatusCode == http.StatusSwitchingProtocols {
		x.abandonUpload()
	}
}

// abandonUpload lets the upload end with the answer. The client's connection is then of no further use.
func (x *exchange) abandonUpload() {
	x.abandoned = true
	x.w.Header().Set("Connection", "close")
	if x.last != nil {
		x.last.end(0)
	}
}

// finishUpload passes on the rest of a body that the pod has already answered in full.
func (x *exchange) finishUpload() {
	client := http.NewResponseController(x.w)
	_ = client.Flush()

	for done := false; !done; {
		before := x.upload.progress()
		select {
		case <-x.last.sent:
			done = true
		case <-time.After(stallTimeout):
			if x.upload.progress() == before {
				x.last.end(0)
				panic(http.ErrAbortHandler)
			}
		}
	}

	// What the pod did not take must not be read as the client's next request.
	if !x.upload.complete() {
		_ = client.SetReadDeadline(time.Now().Add(stallTimeout))
		if x.in.Body.Close() != nil {
			panic(http.ErrAbortHandler)
		}
	}
}

// fail keeps the error, with its addresses, from the client.
func (x *exchange) fail(w http.ResponseWriter, _ *http.Request, err error) {
	if x.upload != nil && !x.upload.complete() {
		x.abandonUpload()
	}

	switch {
	case errors.Is(err, errNoPod):
		http.Error(w, "Application is not available: the route's service has no ready pod on that port. See `oc get pods`.", http.StatusServiceUnavailable)
	case errors.Is(err, errUnreached):
		http.Error(w, "Application is not available: its pods do not accept connections on the route's port, or a network policy keeps the router out.", http.StatusServiceUnavailable)
	case errors.Is(err, context.DeadlineExceeded):
		http.Error(w, "The application did not answer in time. The annotation haproxy.router.openshift.io/timeout gives it longer.", http.StatusGatewayTimeout)
	case errors.As(err, new(x509.UnknownAuthorityError)), errors.As(err, new(x509.CertificateInvalidError)), errors.As(err, new(*tls.CertificateVerificationError)):
		http.Error(w, "The application's certificate is not trusted. It must be the service's serving certificate, or come from the route's destinationCACertificate.", http.StatusBadGateway)
	default:
		http.Error(w, "The application did not give a valid answer.", http.StatusBadGateway)
	}
}

// attempt follows one try of a request that must not be repeated blindly.
type attempt struct {
	uploads bool
	conn    *podConn
	// sent is closed once the transport has stopped writing the request.
	sent chan struct{}
	once sync.Once
}

func (a *attempt) begin(info httptrace.GotConnInfo) {
	a.conn, _ = info.Conn.(*podConn)
	a.conn.beginRequest(a.uploads)
}

func (a *attempt) end(linger time.Duration) {
	a.once.Do(func() {
		if a.conn != nil {
			a.conn.endUpload(linger)
		}
		close(a.sent)
	})
}
