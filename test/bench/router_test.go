//go:build linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

const (
	haproxyDefaults = `
defaults
  mode http
  maxconn 1000
  timeout connect 5s
  timeout client 30s
  timeout server 30s
`
	backEnd = `
global
  nbthread 1
frontend app
  bind :8080
  option http-buffer-request
  http-request return status 200 content-type text/plain string hello
`
	// Like the router, it keeps its connections, sets a cookie, and tells the app who asked.
	proxy = `
listen route
  bind 127.0.0.1:8081
  bind 127.0.0.1:8082 ssl crt %s
  option forwardfor
  cookie route insert indirect nocache httponly
  http-request add-header X-Forwarded-Host %%[req.hdr(host)]
  http-request add-header X-Forwarded-Port %%[dst_port]
  http-request add-header X-Forwarded-Proto %%[ssl_fc,iif(https,http)]
  http-request add-header Forwarded for=%%[src];host=%%[req.hdr(host)];proto=%%[ssl_fc,iif(https,http)]
  server web %s:8080 cookie web
`
	routedPod = `
{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}},
 spec: {containers: [{name: web, image: %q, command: [sleep, 1h], env: [{name: MARK, value: %s}]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 8080}]}}
---
{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: web},
 spec: {host: web.example, to: {name: web}, tls: {termination: edge, insecureEdgeTerminationPolicy: Allow}}}`
)

// The load and both proxies stand in the node's network, and the back end in a pod's.
func BenchmarkRouter(b *testing.B) {
	c := testcluster.Start(b, testcluster.Options{Node: true})
	p := c.Project(b)
	p.OCWithInput(fmt.Sprintf(routedPod, c.Busybox(b), p.Name), "create", "-f", "-")
	p.OC("wait", "--for=condition=Ready", "--timeout=2m", "pod/web")

	node := fmt.Sprintf("/proc/%d/ns/net", pidOf(b, c, "router"))
	startHAProxy(b, testcluster.PodNetwork(b, "MARK="+p.Name), backEnd)
	startHAProxy(b, node, fmt.Sprintf(proxy, routerCertificate(b, c), p.OC("get", "pod/web", "-o", "jsonpath={.status.podIP}")))

	for _, method := range []string{"GET", "POST"} {
		script := fmt.Sprintf("wrk.method = %q\n", method)
		if method == "POST" {
			script += fmt.Sprintf("wrk.body = %q\n", strings.Repeat("x", 1024))
		}
		file := tempFile(b, []byte(script))

		plain := alternate(4, load(b, node, file, "http://127.0.0.1:80/"), load(b, node, file, "http://127.0.0.1:8081/"))
		plain.report(b, "router, "+method, "k/s", "report")
		secure := alternate(4, load(b, node, file, "https://127.0.0.1:443/"), load(b, node, file, "https://127.0.0.1:8082/"))
		secure.report(b, "router, "+method+" over TLS", "k/s", "report")
	}
}

// load returns a measurement in thousands of requests a second.
func load(b *testing.B, network, script, url string) func() float64 {
	testcluster.Eventually(b, func() error {
		return inNetwork(b, network, "curl", "--fail", "--insecure", "--noproxy", "*", "-H", "Host: web.example", url).Run()
	})

	return func() float64 {
		out, err := inNetwork(b, network, "wrk", "-t1", "-c32", "-d1s", "-s", script, "-H", "Host: web.example", url).CombinedOutput()
		rate := regexp.MustCompile(`Requests/sec: +([\d.]+)`).FindSubmatch(out)
		if err != nil || rate == nil || regexp.MustCompile(`Non-2xx|Socket errors`).Match(out) {
			b.Fatalf("wrk: %v\n%s", err, out)
		}
		perSecond, _ := strconv.ParseFloat(string(rate[1]), 64)
		return perSecond / 1000
	}
}

// routerCertificate returns a file with the router's certificate and key.
func routerCertificate(b *testing.B, c *testcluster.Cluster) string {
	var both []byte
	for _, name := range []string{"tls.crt", "tls.key"} {
		content, err := os.ReadFile(filepath.Join(c.Dir, "pki", "router", name))
		must(b, err)
		both = append(both, content...)
	}
	return tempFile(b, both)
}

func tempFile(b *testing.B, content []byte) string {
	path := filepath.Join(b.TempDir(), "file")
	must(b, os.WriteFile(path, content, 0o600))
	return path
}

func inNetwork(b *testing.B, network string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), "nsenter", append([]string{"--net=" + network}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func startHAProxy(b *testing.B, network, config string) {
	haproxy := inNetwork(b, network, "haproxy", "-db", "-n", "1000", "-f", tempFile(b, []byte(haproxyDefaults+config)))
	haproxy.Stderr = os.Stderr
	must(b, haproxy.Start())
	b.Cleanup(func() { _ = haproxy.Wait() })
}
