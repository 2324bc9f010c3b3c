package admit_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

type inputs struct{}

func (inputs) WildcardsAllowed() bool { return true }

func (inputs) Certificate(types.NamespacedName) (*tls.Certificate, error) {
	return nil, errors.New("no such Secret")
}

func TestClaims(t *testing.T) {
	// Each route is "project host path termination", oldest first.
	for routes, want := range map[string]string{
		"a x / -, b x /other -, b y / -":                         "ok HostAlreadyClaimed ok",
		"a x / -, a x /api -, a x /api/ edge":                    "ok ok HostAlreadyClaimed",
		"a x / passthrough, a x /p -, a x /s edge":               "ok ok HostAlreadyClaimed",
		"a *.d / -, b x.d / -, a y.d / -, a *.d / -, a *.d /p -": "ok HostAlreadyClaimed ok HostAlreadyClaimed ok",
		"a x.d / -, b *.d / -, b *.x.d / -, b y.d / -":           "ok HostAlreadyClaimed ok ok",
		"a x / external, b x / -":                                "ExternalCertificateValidationFailed HostAlreadyClaimed",
		"a x / broken, b x / -":                                  "ExtendedValidationFailed HostAlreadyClaimed",
		"a localhost / -, a 127.0.0.1 / -, a z / edge":           "RouteNotAdmitted RouteNotAdmitted ok",
		"a x /1 -, b x /2 -, a x /2 -, b x /3 reencrypt":         "ok HostAlreadyClaimed ok HostAlreadyClaimed",
	} {
		var list []*routev1.Route
		for i, words := range strings.Split(routes, ", ") {
			var r routev1.Route
			var termination string
			_, _ = fmt.Sscan(words, &r.Namespace, &r.Spec.Host, &r.Spec.Path, &termination)
			r.UID = types.UID(fmt.Sprint(9 - i))
			r.Annotations = map[string]string{admit.ClaimedAnnotation: time.Unix(1, int64(i)).Format(time.RFC3339Nano)}
			if domain, wildcard := strings.CutPrefix(r.Spec.Host, "*."); wildcard {
				r.Spec.Host, r.Spec.WildcardPolicy = fmt.Sprint("any", i, ".", domain), routev1.WildcardPolicySubdomain
			}
			if termination == "external" {
				r.Spec.TLS = &routev1.TLSConfig{Termination: routev1.TLSTerminationEdge, ExternalCertificate: &routev1.LocalObjectReference{Name: "absent"}}
			} else if termination != "-" {
				r.Spec.TLS = &routev1.TLSConfig{Termination: routev1.TLSTerminationType(termination)}
			}
			if termination == "broken" {
				r.Spec.TLS.Key = "not a key"
			}
			list = append([]*routev1.Route{&r}, list...)
		}
		var got []string
		for _, v := range new(admit.Admitter).Decide(list, inputs{}) {
			if got = append(got, "ok"); v.Refusal != nil {
				got[len(got)-1] = v.Refusal.Reason
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", routes, got, want)
		}
	}
}

func read(key, value string) *admit.Settings {
	var r routev1.Route
	r.Annotations = map[string]string{"haproxy.router.openshift.io/" + key: value}
	return admit.Read(&r)
}

func TestAnnotations(t *testing.T) {
	for value, want := range map[string]time.Duration{"90s": 90 * time.Second, "2d": 48 * time.Hour, "500": 500 * time.Millisecond, "soon": admit.DefaultTimeout, "-1s": admit.DefaultTimeout} {
		if s := read("timeout", value); s.Timeout != want || (len(s.Warnings) > 0) != (want == 30*time.Second) {
			t.Errorf("timeout %s: got %v, %q", value, s.Timeout, s.Warnings)
		}
	}
	if s := read("balance", "leastconn"); len(s.Warnings) != 1 || s.Balance != "" {
		t.Errorf("leastconn: got %+v", s)
	}
	if read("ip_allowlist", "10.0.0.0/8 office").Refusal == nil || read("ip_allowlist", ",").Refusal == nil {
		t.Error("a route with a faulty allow list is admitted")
	}
}

func TestWhatHasNoEffectDrawsAWarning(t *testing.T) {
	const haproxy = "haproxy.router.openshift.io/"
	for key, warns := range map[string]bool{
		haproxy + "timeout-tunnel": true, haproxy + "pod-concurrent-connections": true, haproxy + "hsts_header": true,
		haproxy + "rate-limit-connections.rate-http": true, "router.openshift.io/haproxy.health.check.interval": true, "route.openshift.io/termination": true,
		haproxy + "timeout": false, "template.openshift.io/expose-uri": false, "description": false,
	} {
		var r routev1.Route
		r.Annotations = map[string]string{key: "5"}
		if warnings := admit.Read(&r).Warnings; (len(warnings) > 0) != warns {
			t.Errorf("%s: got %q", key, warnings)
		}
	}
}
