//go:build linux

package routes_test

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/slipway-project/slipway/test/testcluster"
)

// applyCertificate stores the Secret "cert", with a certificate for name.
func applyCertificate(t *testing.T, p *testcluster.Project, name string) {
	chain, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	encode := base64.StdEncoding.EncodeToString
	p.OCWithInput(fmt.Sprintf("{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: cert}, data: {tls.crt: %s, tls.key: %s}}", encode(chain), encode(key)), "apply", "-f", "-")
}

func comesToServeCertificate(t *testing.T, host, name string) {
	t.Helper()
	router := cluster(t).Status(t).RouterTLS
	testcluster.Eventually(t, func() error {
		conn, err := tls.Dial("tcp", router, &tls.Config{ServerName: host, InsecureSkipVerify: true})
		if err != nil {
			return err
		}
		return errors.Join(conn.ConnectionState().PeerCertificates[0].VerifyHostname(name), conn.Close())
	})
}

// comesToRoute waits until the router knows a route for host. No pod runs here, and the router says so.
func comesToRoute(t *testing.T, router, host string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+router, nil)
	request.Host = host
	testcluster.Eventually(t, func() error {
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), "no ready pod") {
			return fmt.Errorf("the router said %s", body)
		}
		return nil
	})
}

func TestARouteFollowsItsExternalCertificate(t *testing.T) {
	t.Parallel()
	p := cluster(t).Project(t)
	host := p.Name + ".example.com"
	applyCertificate(t, p, "first.example")
	p.OC("create", "role", "cert", "--verb=get,list,watch", "--resource=secrets", "--resource-name=cert")
	p.OC("create", "rolebinding", "cert", "--role=cert", "--serviceaccount=openshift-ingress:router")
	p.OC("create", "role", "routes", "--verb=create", "--resource=routes,routes/custom-host")
	p.OC("create", "rolebinding", "routes", "--role=routes", "--user=stranger")

	create := func(want string, flags ...string) {
		command := p.Command("oc", append([]string{"create", "--validate=false", "-f", "-"}, flags...)...)
		command.Stdin = route("web", "host: "+host+", tls: {externalCertificate: {name: cert}}")
		testcluster.Eventually(t, func() error {
			if stdout, stderr, _ := command.Outputs(t.Context()); !strings.Contains(stdout+stderr, want) {
				return fmt.Errorf("got %q, want %q", stdout+stderr, want)
			}
			return nil
		})
	}
	create(`"stranger" cannot get secrets`, "--as=stranger")
	create("web created")
	comesToServeCertificate(t, host, "first.example")

	applyCertificate(t, p, "second.example")
	comesToServeCertificate(t, host, "second.example")
	p.OC("delete", "secret/cert")
	comesToShow(t, p, "get routes", "ExternalCertificateValidationFailed")
}

func TestAnIngressIsServedAsRoutes(t *testing.T) {
	t.Parallel()
	p := cluster(t).Project(t)
	host := p.Name + ".example.com"
	p.OC("create", "ingress", "other", "--class=other", "--rule=other."+host+"/*=web:80")
	p.OC("create", "ingress", "site", "--class=openshift-default", "--annotation=haproxy.router.openshift.io/timeout=1m",
		"--rule="+host+"/api*=web:80,tls=cert", "--rule=plain."+host+"/*=web:80", "--rule="+host+"/exact=web:80")
	p.OC("create", "service", "clusterip", "web", "--tcp=80:8080")

	comesToShow(t, p, "get ingress site", "router-default.apps.localhost")
	comesToShow(t, p, "get events", host+"/api is not served: there is no Secret cert")
	comesToShow(t, p, "get events", host+"/exact is not served")
	comesToRoute(t, cluster(t).Status(t).Router, "plain."+host)

	applyCertificate(t, p, host)
	comesToServeCertificate(t, host, host)
	comesToShow(t, p, "get routes", host+" /api web 80-8080 edge/Redirect")
	if all := p.OC("get", "routes", "-o", "yaml"); strings.Contains(all, "PRIVATE KEY") || strings.Contains(all, "other."+host) || !strings.Contains(all, "timeout: 1m") {
		t.Errorf("the routes are %s", all)
	}

	p.OC("patch", "ingress/site", "-p", `{"spec": {"ingressClassName": "other"}}`)
	testcluster.Eventually(t, func() error {
		left, err := p.TryOC("get", "routes,roles,ingresses", "-o", "jsonpath={.items[*].metadata.ownerReferences}{.items[*].status.loadBalancer.ingress}")
		if err == nil && strings.TrimSpace(left) != "" {
			err = fmt.Errorf("another controller's Ingress still has %s", left)
		}
		return err
	})
}

func TestWildcardsWorkOnceTheyAreAllowed(t *testing.T) {
	p := cluster(t).Project(t)
	allow := func(policy string) {
		p.OC("patch", "ingresscontroller/default", "-n", "openshift-ingress-operator", "--type=merge", "-p", `{"spec": {"routeAdmission": {"wildcardPolicy": "`+policy+`"}}}`)
	}
	p.OCWithInput(route("web", "wildcardPolicy: Subdomain, host: any."+p.Name+".example"), "create", "-f", "-")
	comesToShow(t, p, "get routes", "RouteNotAdmitted")

	allow("WildcardsAllowed")
	comesToShow(t, p, "get route web"+admitted, "=True")
	comesToRoute(t, cluster(t).Status(t).Router, "shop."+p.Name+".example")

	allow("WildcardsDisallowed")
	comesToShow(t, p, "get routes", "RouteNotAdmitted")
}

func TestTheRouterServesWhileThePlatformIsAway(t *testing.T) {
	p, status := cluster(t).Project(t), cluster(t).Status(t)
	host := "web-" + p.Name + ".apps.localhost"
	p.OCWithInput(route("web", ""), "create", "-f", "-")
	comesToRoute(t, status.Router, host)

	for _, component := range status.Components {
		if component.Name != "platform" {
			continue
		}
		platform, err := os.FindProcess(component.PID)
		if err != nil || component.PID == 0 {
			t.Fatalf("the platform's process %d: %v", component.PID, err)
		}
		if err := platform.Signal(syscall.SIGSTOP); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = platform.Signal(syscall.SIGCONT) }()
	}
	comesToRoute(t, status.Router, host)
}
