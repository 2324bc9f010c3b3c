//go:build linux

package routes_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func route(name, spec string) string {
	return fmt.Sprintf("{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: %s}, spec: {to: {name: web}, %s}}", name, spec)
}

func comesToShow(t *testing.T, p *testcluster.Project, command, want string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if out, err := p.TryOC(strings.Fields(command)...); !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
			return fmt.Errorf("oc %s does not show %q: %s (%w)", command, want, out, err)
		}
		return nil
	})
}

const admitted = " -o jsonpath={.status.ingress[0].host}={.status.ingress[0].conditions[0].status}"

func TestExposeGeneratesAHost(t *testing.T) {
	t.Parallel()
	p := cluster(t).Project(t)
	host := "web-" + p.Name + ".apps.localhost"
	p.OC("create", "service", "clusterip", "web", "--tcp=80:8080")
	p.OC("expose", "service", "web")
	comesToShow(t, p, "get route web"+admitted, host+"=True")
	comesToShow(t, p, "get all", "route.route.openshift.io/web "+host+" web 80-8080 None")

	p.OCWithInput(route("web", "alternateBackends: [{name: next, weight: 25}]"), "replace", "-f", "-")
	comesToShow(t, p, "get routes --field-selector spec.host="+host, "web(80%),next(20%)")

	if out := p.Slipway("expose", "svc/web", "--name", strings.Repeat("long", 15), "--tls", "edge"); !strings.Contains(out, "exposed at longlong") {
		t.Errorf("slipway expose printed %s", out)
	}
	comesToShow(t, p, "get routes", "edge/Redirect")

	comesToRoute(t, cluster(t).Status(t).Router, host)
}

func TestTheOldestClaimWins(t *testing.T) {
	t.Parallel()
	first, second := cluster(t).Project(t), cluster(t).Project(t)
	host := first.Name + ".example.com"
	// The older route comes to the host later, and cannot date its claim back.
	second.OCWithInput(route("late", ""), "create", "-f", "-")
	first.OCWithInput(route("early", "host: "+host), "create", "-f", "-")
	second.OC("patch", "route", "late", "-p", `{"spec":{"host":"`+host+`","path":"/other"}}`)
	second.OC("annotate", "route", "late", "--overwrite", "slipway.internal/host-claimed=2001-01-01T00:00:00Z")
	comesToShow(t, second, "get routes", "late HostAlreadyClaimed")
	comesToShow(t, first, "get route early"+admitted, host+"=True")

	first.OC("delete", "route", "early")
	comesToShow(t, second, "get route late"+admitted, host+"=True")
}

func TestWhatHasNoEffectIsSaid(t *testing.T) {
	t.Parallel()
	p := cluster(t).Project(t)
	for manifest, want := range map[string]string{
		route("a, annotations: {haproxy.router.openshift.io/timeout-tunnel: 1h}", ""): "timeout-tunnel has no effect",
		route("b", "tls: {certificate: PLACEHOLDER}"):                                 "will not admit this route: spec.tls.certificate",
		route("c", "tls: {termination: passthrough}, path: /x"):                       "does not support paths",
		route("d", "tls: {externalCertificate: {name: cert}}"):                        "the router may not read this Secret",
		route("e", "host: a.example, wildcardPolicy: Subdomain"):                      "wildcard routes are not allowed",
	} {
		create := p.Command("oc", "create", "--dry-run=server", "-f", "-")
		create.Stdin = manifest
		if _, stderr, _ := create.Outputs(t.Context()); !strings.Contains(stderr, want) {
			t.Errorf("%s: got %q, want %q", manifest, stderr, want)
		}
	}
}
