package admit

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	routev1 "github.com/openshift/api/route/v1"
)

// DefaultTimeout is OpenShift's.
const DefaultTimeout = 30 * time.Second

// Settings are what a route's annotations and TLS fields come to.
type Settings struct {
	// Certificate is the one in the route itself. DestinationCAs is nil for the service CA.
	Certificate    *tls.Certificate
	DestinationCAs *x509.CertPool
	// Timeout limits the wait for a response's header.
	Timeout time.Duration
	// Balance is roundrobin, random or source. It is empty if the router is to choose.
	Balance string
	// Cookie names the cookie that keeps a client with its pod. It is empty if there is none.
	Cookie, SameSite string
	HSTS             string
	// Allowed is empty if all clients are.
	Allowed []netip.Prefix
	Limits  Limits
	// Rewrite, unless empty, replaces the route's path in requests.
	Rewrite string
	// Forwarded is append, replace, never or if-none.
	Forwarded                       string
	RequestHeaders, ResponseHeaders []Header

	// Warnings name what has no effect. Refusal is set if the route cannot be served, whatever the others are.
	Warnings []string
	Refusal  *Refusal
}

// Limits bound each client address. One that is 0 bounds nothing.
type Limits struct {
	// Concurrent counts requests in flight, or the connections of a passthrough route.
	Concurrent int
	// Connections is for ConnectionWindow, and Requests for RequestWindow.
	Connections, Requests int
}

// The periods of OpenShift's rate limits.
const (
	ConnectionWindow = 3 * time.Second
	RequestWindow    = 10 * time.Second
)

// Header is a header to set or, with no value, to delete.
type Header struct{ Name, Value string }

// Read works out a route's settings.
func Read(route *routev1.Route) *Settings {
	name := sha256.Sum256([]byte(route.Namespace + "/" + route.Name))
	s := &Settings{Timeout: DefaultTimeout, Forwarded: "append", Cookie: fmt.Sprintf("%x", name[:16]), SameSite: "None"}
	s.readAnnotations(route)

	if headers := route.Spec.HTTPHeaders; headers != nil {
		s.RequestHeaders, s.ResponseHeaders = s.headers(headers.Actions.Request), s.headers(headers.Actions.Response)
	}
	if route.Spec.TLS != nil {
		if err := s.readTLS(route.Spec.TLS); err != nil {
			s.Refusal = &Refusal{"ExtendedValidationFailed", err.Error()}
		}
	}

	// The console is at such a host, and browsers share cookies between a host's ports.
	if _, err := netip.ParseAddr(route.Spec.Host); err == nil || route.Spec.Host == "localhost" {
		s.Refusal = &Refusal{"RouteNotAdmitted", "the host may not be localhost or an address; use a name such as web.apps.localhost"}
	}
	return s
}

func (s *Settings) headers(actions []routev1.RouteHTTPHeader) []Header {
	var headers []Header
	for _, h := range actions {
		header := Header{Name: http.CanonicalHeaderKey(h.Name)}
		if set := h.Action.Set; set != nil && strings.Contains(strings.ReplaceAll(set.Value, "%%", ""), "%") {
			s.Warnings = append(s.Warnings, fmt.Sprintf("the header %s is deleted, not set: the router has no %%[...] expressions", h.Name))
		} else if set != nil {
			header.Value = strings.ReplaceAll(set.Value, "%%", "%")
		}
		headers = append(headers, header)
	}
	return headers
}

func (s *Settings) readTLS(config *routev1.TLSConfig) error {
	if strings.TrimSpace(config.Certificate+config.Key) != "" {
		// Some keep the key in the certificate's file.
		pair, err := tls.X509KeyPair([]byte(config.Certificate+"\n"+config.CACertificate), []byte(config.Key+"\n"+config.Certificate))
		if err != nil {
			return fmt.Errorf("spec.tls.certificate and spec.tls.key: %w", err)
		}
		s.Certificate = &pair
	}

	if config.Termination != routev1.TLSTerminationReencrypt || strings.TrimSpace(config.DestinationCACertificate) == "" {
		return nil
	}
	s.DestinationCAs = x509.NewCertPool()
	if !s.DestinationCAs.AppendCertsFromPEM([]byte(config.DestinationCACertificate)) {
		return errors.New("spec.tls.destinationCACertificate holds no PEM certificate")
	}
	return nil
}
