//go:build linux

// Package network tests what travels between pods, and from the router to them, on a cluster with a node.
package network

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{Node: true})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// app is a web server with a readiness probe, a Service and a route, in a project of its own.
type app struct {
	*testcluster.Project
	t            *testing.T
	router, host string
}

const workload = `
apiVersion: %s
kind: %s
metadata: {name: web}
spec:
  replicas: 1
  selector: %s
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: web, image: %q, readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}}]
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 8080}]}}
---
{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: web}, spec: {to: {name: web}}}
`

func newApp(t *testing.T) app {
	p := cluster(t).Project(t)
	return app{p, t, cluster(t).Status(t).Router, "web-" + p.Name + ".apps.localhost"}
}

func (a app) start(kind string) {
	version, selector := "apps/v1", "{matchLabels: {app: web}}"
	if kind == "DeploymentConfig" {
		version, selector = "apps.openshift.io/v1", "{app: web}"
	}
	a.OCWithInput(fmt.Sprintf(workload, version, kind, selector, cluster(a.t).Busybox(a.t)), "create", "-f", "-")
	a.OC("rollout", "status", kind+"/web")
}

func (a app) policy(name, spec string) {
	a.OCWithInput(fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s}, spec: {podSelector: {}, %s}}", name, spec), "create", "-f", "-")
}

// page returns what the router answers.
func (a app) page() string {
	request, _ := http.NewRequestWithContext(a.t.Context(), http.MethodGet, "http://"+a.router, nil)
	request.Host = a.host
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()

	body, _ := io.ReadAll(response.Body)
	return strings.TrimSpace(string(body))
}

// prints returns a function that runs oc.
func (a app) prints(args ...string) func() string {
	return func() string {
		stdout, stderr, _ := a.Command("oc", args...).Outputs(a.t.Context())
		return stdout + stderr
	}
}

func (a app) await(want string, get func() string) {
	a.t.Helper()
	testcluster.Eventually(a.t, func() error {
		if got := get(); !strings.Contains(got, want) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}
