package admit

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	"golang.org/x/net/http/httpguts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	haproxy = "haproxy.router.openshift.io/"
	router  = "router.openshift.io/"

	allowList    = haproxy + "ip_allowlist"
	oldAllowList = haproxy + "ip_whitelist"
	rateLimit    = haproxy + "rate-limit-connections"
)

// These say how an Ingress becomes routes.
const (
	TerminationAnnotation     = "route.openshift.io/termination"
	DestinationCAAnnotation   = "route.openshift.io/destination-ca-certificate-secret"
	ReconcileLabelsAnnotation = "route.openshift.io/reconcile-labels"
)

func (s *Settings) readAnnotations(route *routev1.Route) {
	for _, key := range slices.Sorted(maps.Keys(route.Annotations)) {
		prefix, _, _ := strings.Cut(key, "/")
		if prefix != routev1.GroupName && !strings.HasSuffix(prefix+"/", router) {
			continue
		}
		if err := s.annotate(route, key, strings.TrimSpace(route.Annotations[key])); err != nil {
			s.Warnings = append(s.Warnings, fmt.Sprintf("the annotation %s has no effect: %v", key, err))
		}
	}

	if isTrue(route, haproxy+"disable_cookies") {
		s.Cookie = ""
	}
}

func isTrue(route *routev1.Route, key string) bool {
	value, _ := strconv.ParseBool(strings.TrimSpace(route.Annotations[key]))
	return value
}

// annotate applies one annotation, or says why it has no effect.
func (s *Settings) annotate(route *routev1.Route, key, value string) error {
	switch key {
	case haproxy + "balance":
		return choose(&s.Balance, value, "roundrobin", "random", "source")
	case allowList:
		s.allow(key, value)
		return nil
	case oldAllowList:
		if strings.TrimSpace(route.Annotations[allowList]) != "" {
			return errors.New("ip_allowlist is set, and takes its place")
		}
		s.allow(key, value)
		return nil
	case rateLimit:
		return checkBool(value)
	case rateLimit + ".concurrent-tcp":
		return limit(&s.Limits.Concurrent, route, value)
	case rateLimit + ".rate-tcp":
		return limit(&s.Limits.Connections, route, value)
	case TerminationAnnotation, DestinationCAAnnotation, ReconcileLabelsAnnotation:
		if owner := metav1.GetControllerOf(route); owner == nil || owner.Kind != "Ingress" {
			return errors.New("it is for an Ingress")
		}
		return nil
	}

	if Passthrough(route) {
		return errors.New("the router does not see the requests of a passthrough route")
	}
	return s.annotateHTTP(route, key, value)
}

func (s *Settings) annotateHTTP(route *routev1.Route, key, value string) error {
	switch key {
	case haproxy + "timeout":
		return s.setTimeout(value)
	case rateLimit + ".rate-http":
		return limit(&s.Limits.Requests, route, value)
	case haproxy + "set-forwarded-headers":
		return choose(&s.Forwarded, value, "append", "replace", "never", "if-none")
	case haproxy + "disable_cookies":
		return checkBool(value)
	case router + "cookie_name":
		return accept(&s.Cookie, value, httpguts.ValidHeaderFieldName(value), "that is not a cookie's name")
	case haproxy + "rewrite-target":
		valid := strings.HasPrefix(value, "/") && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' })
		return accept(&s.Rewrite, value, valid, "it must be a path that starts with /")
	case router + "cookie-same-site", haproxy + "hsts_header":
		if route.Spec.TLS == nil {
			return errors.New("the route has no TLS")
		}
		if key == router+"cookie-same-site" {
			return choose(&s.SameSite, value, "Lax", "Strict", "None")
		}
		return accept(&s.HSTS, value, httpguts.ValidHeaderFieldValue(value), "that is not a header's value")
	}
	return errors.New("this router does not have that setting")
}

func checkBool(value string) error {
	if _, err := strconv.ParseBool(value); err != nil {
		return errors.New("it must be true or false")
	}
	return nil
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

func limit(setting *int, route *routev1.Route, value string) error {
	if !isTrue(route, rateLimit) {
		return errors.New(rateLimit + " is not true")
	}

	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return errors.New("it must be a number from 1 up")
	}
	*setting = n
	return nil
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
			return
		}
	}

	if value != "" && len(s.Allowed) == 0 {
		s.Refusal = &Refusal{"ExtendedValidationFailed", fmt.Sprintf("the annotation %s holds no address", key)}
	}
}
