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
	nginxConfig = `daemon off; worker_processes %s; pid nginx.pid; error_log stderr; events {}
http { access_log off; keepalive_requests 1000000000; %s }`
	backEnd = `server { listen 8080; location / { return 200 "hello\n"; } }`
	// The proxy keeps its connections, and tells the app who asked, as the router does.
	proxy = `upstream app { server %s:8080; keepalive 512; keepalive_requests 1000000000; }
server { listen 127.0.0.1:8081; location / {
  proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_set_header Host $host;
  proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; proxy_set_header X-Forwarded-Host $host;
  proxy_set_header X-Forwarded-Port $server_port; proxy_set_header X-Forwarded-Proto $scheme;
  proxy_set_header Forwarded "for=$remote_addr;host=$host;proto=$scheme";
} }`
)

// The load, both proxies and the back end all stand in the node's network.
func BenchmarkRouter(b *testing.B) {
	c := testcluster.Start(b, testcluster.Options{Node: true})
	p, namespace := c.Session(b), c.Namespace(b)
	create := p.Command(testcluster.Binary("slipway"), "-n", namespace, "create", "-f", "-")
	create.Stdin = fmt.Sprintf(`
{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}},
 spec: {containers: [{name: web, image: %q, command: [sleep, 1h], env: [{name: MARK, value: %s}]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 8080}]}}
---
{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: web}, spec: {host: web.example, to: {name: web}}}`, c.Busybox(b), namespace)
	_, err := create.Run(b.Context())
	must(b, err)
	p.Slipway("-n", namespace, "wait", "--for=condition=Ready", "--timeout=2m", "pod/web")

	node := pidOf(b, c, "platform")
	startNginx(b, processWith(b, "MARK="+namespace), "1", backEnd)
	startNginx(b, node, "auto", fmt.Sprintf(proxy, p.Slipway("-n", namespace, "get", "pod/web", "-o", "jsonpath={.status.podIP}")))
	load := func(url string) func() float64 {
		testcluster.Eventually(b, func() error {
			return inNetworkOf(b, node, "curl", "--fail", "--noproxy", "*", "-H", "Host: web.example", url).Run()
		})
		return func() float64 {
			out, err := inNetworkOf(b, node, "wrk", "-t1", "-c32", "-d5s", "-H", "Host: web.example", url).CombinedOutput()
			rate := regexp.MustCompile(`Requests/sec: +([\d.]+)`).FindSubmatch(out)
			if err != nil || rate == nil || regexp.MustCompile(`Non-2xx|Socket errors`).Match(out) {
				b.Fatalf("wrk: %v\n%s", err, out)
			}
			perSecond, _ := strconv.ParseFloat(string(rate[1]), 64)
			return perSecond / 1000
		}
	}
	rates := alternate(5, load("http://127.0.0.1:80/"), load("http://127.0.0.1:8081/"))
	rates.report(b, "router requests", "k/s", "at least 0.5x")
}

func inNetworkOf(b *testing.B, pid int, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), "nsenter", append([]string{fmt.Sprintf("--net=/proc/%d/ns/net", pid)}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func startNginx(b *testing.B, pid int, workers, servers string) {
	dir := b.TempDir()
	must(b, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, workers, servers), 0o600))
	nginx := inNetworkOf(b, pid, "nginx", "-p", dir, "-c", "nginx.conf")
	nginx.Stderr = os.Stderr
	must(b, nginx.Start())
	b.Cleanup(func() { _ = nginx.Wait() })
}

// processWith returns the process that has a variable in its environment.
func processWith(b *testing.B, variable string) int {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), variable+"\x00") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			return pid
		}
	}
	b.Fatalf("no process has %s", variable)
	return 0
}
