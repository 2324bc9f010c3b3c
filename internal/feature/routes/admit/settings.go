package admit

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	"golang.org/x/net/http/httpguts"
)

// Settings are what a route's annotations and TLS fields come to.
type Settings struct {
	// Certificate is nil for the router's own, and DestinationCAs for the system's.
	Certificate    *tls.Certificate
	DestinationCAs *x509.CertPool
	// Timeout limits the wait for a response's header, unless it is 0.
	Timeout time.Duration
	// Balance is roundrobin, random or source.
	Balance string
	// Cookie names the cookie that keeps a client with its pod. It is empty if there is none.
	Cookie, SameSite string
	HSTS             string
	// Allowed is empty if all clients are.
	Allowed []netip.Prefix
	// Rewrite, unless empty, replaces the route's path in requests.
	Rewrite string
	// Forwarded is append, replace, never or if-none.
	Forwarded                       string
	RequestHeaders, ResponseHeaders []Header

	// Warnings name what has no effect. Refusal is set if the route cannot be served, whatever the others are.
	Warnings []string
	Refusal  *Refusal
}

// Header is a header to set or, with no value, to delete.
type Header struct{ Name, Value string }

const (
	haproxy = "haproxy.router.openshift.io/"
	router  = "router.openshift.io/"
)

// Read works out a route's settings.
func Read(route *routev1.Route) *Settings {
	name := sha256.Sum256([]byte(route.Namespace + "/" + route.Name))
	s := &Settings{Balance: "roundrobin", Forwarded: "append", Cookie: fmt.Sprintf("%x", name[:16]), SameSite: "None"}
	if Passthrough(route) {
		s.Balance = "source"
	}
	for _, key := range slices.Sorted(maps.Keys(route.Annotations)) {
		if !strings.HasPrefix(key, haproxy) && !strings.HasPrefix(key, router) {
			continue
		}
		if err := s.annotate(key, strings.TrimSpace(route.Annotations[key]), Passthrough(route)); err != nil {
			s.Warnings = append(s.Warnings, fmt.Sprintf("the annotation %s has no effect: %v", key, err))
		}
	}
	if off, _ := strconv.ParseBool(route.Annotations[haproxy+"disable_cookies"]); off {
		s.Cookie = ""
	}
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
	if route.Spec.WildcardPolicy == routev1.WildcardPolicySubdomain {
		s.Refusal = &Refusal{"RouteNotAdmitted", "wildcard routes are not offered; make a route for each host"}
	}
	return s
}

func (s *Settings) annotate(key, value string, passthrough bool) error {
	switch key {
	case haproxy + "balance":
		return choose(&s.Balance, value, "roundrobin", "random", "source")
	case haproxy + "ip_allowlist", haproxy + "ip_whitelist":
		s.allow(key, value)
		return nil
	}
	if passthrough {
		return errors.New("the router does not see the requests of a passthrough route")
	}
	switch key {
	case haproxy + "timeout":
		return s.setTimeout(value)
	case haproxy + "set-forwarded-headers":
		return choose(&s.Forwarded, value, "append", "replace", "never", "if-none")
	case router + "cookie-same-site":
		return choose(&s.SameSite, value, "Lax", "Strict", "None")
	case haproxy + "disable_cookies":
		if _, err := strconv.ParseBool(value); err != nil {
			return errors.New("it must be true or false")
		}
		return nil
	case router + "cookie_name":
		return accept(&s.Cookie, value, httpguts.ValidHeaderFieldName(value), "that is not a cookie's name")
	case haproxy + "hsts_header":
		return accept(&s.HSTS, value, httpguts.ValidHeaderFieldValue(value), "that is not a header's value")
	case haproxy + "rewrite-target":
		return accept(&s.Rewrite, value, strings.HasPrefix(value, "/"), "it must start with /")
	}
	return errors.New("Slipway's router does not have that setting") //nolint:staticcheck // It starts with a name.
}

func accept(setting *string, value string, valid bool, otherwise string) error {
	if !valid {
		return errors.New(otherwise)
	}
	*setting = value
	return nil
}

func choose(setting *string, value string, choices ...string) error {
	return accept(setting, value, slices.Contains(choices, value), "the choices are "+strings.Join(choices, ", "))
}

// setTimeout reads HAProxy's times, which know days and are otherwise in milliseconds.
func (s *Settings) setTimeout(value string) error {
	scale := time.Duration(1)
	if days, found := strings.CutSuffix(value, "d"); found {
		value, scale = days+"h", 24
	} else if _, err := strconv.Atoi(value); err == nil {
		value += "ms"
	}
	timeout, err := time.ParseDuration(value)
	if err != nil || timeout <= 0 {
		return errors.New("it must be a time, such as 90s")
	}
	s.Timeout = min(timeout, 365*24*time.Hour) * scale
	return nil
}

// allow refuses the route if the list is faulty: ignoring it would open the route to everyone.
func (s *Settings) allow(key, value string) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
		if addr, err := netip.ParseAddr(word); err == nil {
			s.Allowed = append(s.Allowed, netip.PrefixFrom(addr, addr.BitLen()))
		} else if prefix, err := netip.ParsePrefix(word); err == nil {
			s.Allowed = append(s.Allowed, prefix)
		} else {
			s.Refusal = &Refusal{"ExtendedValidationFailed", fmt.Sprintf("%q in the annotation %s is not an address or a CIDR range", word, key)}
		}
	}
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
	if config.ExternalCertificate != nil && config.ExternalCertificate.Name != "" {
		return errors.New("spec.tls.externalCertificate is not offered; put the certificate and its key in the route")
	}
	if strings.TrimSpace(config.Certificate+config.Key) != "" {
		// Some keep the key in the certificate's file.
		pair, err := tls.X509KeyPair([]byte(config.Certificate+"\n"+config.CACertificate), []byte(config.Key+"\n"+config.Certificate))
		if err != nil {
			return fmt.Errorf("spec.tls.certificate and spec.tls.key: %w", err)
		}
		s.Certificate = &pair
	}
	if config.Termination != routev1.TLSTerminationReencrypt {
		return nil
	}
	if strings.TrimSpace(config.DestinationCACertificate) == "" {
		s.Warnings = append(s.Warnings, "there is no service CA here: without spec.tls.destinationCACertificate, the pods need a certificate for SERVICE.PROJECT.svc that the router's system trusts")
		return nil
	}
	if s.DestinationCAs = x509.NewCertPool(); !s.DestinationCAs.AppendCertsFromPEM([]byte(config.DestinationCACertificate)) {
		return errors.New("spec.tls.destinationCACertificate holds no PEM certificate")
	}
	return nil
}
