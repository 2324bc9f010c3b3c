package router

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

var forwardedHeaders = [...]string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto", "Forwarded"}

func (t *target) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery // The router reads no query, so the app gets it as it came.
	delete(r.Out.Header, "Proxy")          // CGI programs would take it for HTTP_PROXY.
	t.forward(r.In, r.Out.Header)
	if t.Rewrite != "" {
		t.rewritePath(r.Out.URL)
	}
	apply(t.RequestHeaders, r.Out.Header)
	if host := r.Out.Header["Host"]; len(host) > 0 {
		r.Out.Host = host[0]
	}
}

// forward tells the app who asked, and how.
func (t *target) forward(in *http.Request, out http.Header) {
	client, _, _ := net.SplitHostPort(in.RemoteAddr)
	_, port, _ := strings.Cut(in.Host, ":")
	scheme, usual := "http", "80"
	if in.TLS != nil {
		scheme, usual = "https", "443"
	}
	node, host := client, in.Host
	if strings.Contains(client, ":") {
		node = `"[` + client + `]"`
	}
	if strings.ContainsAny(host, ":;,=") {
		host = strconv.Quote(host)
	}
	ours := []string{client, in.Host, cmp.Or(port, usual), scheme, "for=" + node + ";host=" + host + ";proto=" + scheme}
	for i, name := range forwardedHeaders {
		switch theirs := in.Header[name]; {
		case t.Forwarded == "never" && theirs == nil:
		case t.Forwarded == "replace" || theirs == nil:
			out[name] = ours[i : i+1 : i+1]
		case t.Forwarded == "append":
			out[name] = append(theirs[:len(theirs):len(theirs)], ours[i])
		default:
			out[name] = theirs
		}
	}
}

// rewritePath swaps the route's path for the target, and leaves the escapes in the rest as they are.
func (t *target) rewritePath(u *url.URL) {
	swap := func(path string) string {
		rest, found := strings.CutPrefix(path, t.prefix)
		switch {
		case !found:
			return path
		case rest == "":
			return t.Rewrite
		}
		return strings.TrimSuffix(t.Rewrite, "/") + rest
	}
	if u.Path = swap(u.Path); u.RawPath != "" {
		u.RawPath = swap(u.RawPath)
	}
}

func apply(actions []admit.Header, header http.Header) {
	for _, h := range actions {
		if delete(header, h.Name); h.Value != "" {
			header[h.Name] = []string{h.Value}
		}
	}
}

// RoundTrip sends the request to a pod, and to another if that is safe after a failure.
func (t *target) RoundTrip(req *http.Request) (*http.Response, error) {
	remembered := t.remembered(req)
	p := remembered
	if p == nil {
		p = t.pick(req.RemoteAddr)
	}
	if req.Body != nil {
		req.Body = io.NopCloser(req.Body) // A failed attempt would close it. The proxy does that in the end.
	}
	var failed []*pool
	for {
		req.URL.Scheme, req.URL.Host = p.scheme, p.address
		response, err := p.transport.RoundTrip(req)
		if err == nil {
			t.decorate(response.Header, req.TLS != nil, p, p != remembered)
			return response, nil
		}
		failed = append(failed, p)
		if p = t.another(failed); p == nil || !repeatable(req, err) {
			return nil, err
		}
		req = req.Clone(req.Context()) // The failed transport may still be reading the old one.
	}
}

func repeatable(req *http.Request, err error) bool {
	if req.Context().Err() != nil {
		return false
	}
	return errors.Is(err, errUnreached) || harmless(req) && !errors.Is(err, context.DeadlineExceeded)
}

func harmless(req *http.Request) bool {
	return req.Body == nil && (req.Method == http.MethodGet || req.Method == http.MethodHead || req.Method == http.MethodOptions)
}

// remembered returns the pod that the client's cookie names, if it is still there.
func (t *target) remembered(req *http.Request) *pool {
	if t.Cookie == "" || req.Header["Cookie"] == nil {
		return nil
	}
	if cookie, err := req.Cookie(t.Cookie); err == nil {
		for _, p := range t.pools {
			if p.id == cookie.Value {
				return p
			}
		}
	}
	return nil
}

func (t *target) decorate(header http.Header, secure bool, p *pool, newPod bool) {
	if t.Cookie != "" && newPod {
		attributes := ""
		if secure {
			attributes = "; Secure; SameSite=" + t.SameSite
		}
		header["Set-Cookie"] = append(header["Set-Cookie"], t.Cookie+"="+p.id+"; Path=/; HttpOnly"+attributes)
	}
	if t.HSTS != "" && secure {
		header["Strict-Transport-Security"] = []string{t.HSTS}
	}
	apply(t.ResponseHeaders, header)
}

// fail keeps the error, with its addresses, from the client.
func fail(w http.ResponseWriter, _ *http.Request, err error) {
	switch {
	case errors.Is(err, errUnreached):
		http.Error(w, "Application is not available: its pods do not accept connections on the route's port.", http.StatusServiceUnavailable)
	case errors.Is(err, context.DeadlineExceeded):
		http.Error(w, "The application did not answer in time.", http.StatusGatewayTimeout)
	case errors.As(err, new(x509.UnknownAuthorityError)), errors.As(err, new(x509.CertificateInvalidError)), errors.As(err, new(*tls.CertificateVerificationError)):
		http.Error(w, "The application's certificate is not trusted. See the route's destinationCACertificate.", http.StatusBadGateway)
	default:
		http.Error(w, "The application did not give a valid answer.", http.StatusBadGateway)
	}
}
