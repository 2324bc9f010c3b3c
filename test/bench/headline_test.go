//go:build linux

package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/slipway-project/slipway/test/testcluster"
)

const headlineDockerfile = `FROM scratch
COPY . /
RUN ["/busybox", "cp", "/www/index.html", "/www/built.html"]
CMD ["/busybox", "httpd", "-f", "-p", "8080", "-h", "/www"]
`

// The probe is the one that `slipway deploy` gives its pods.
const prebuiltApp = `apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
spec:
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site}}
    spec:
      containers: [{name: site, image: localhost/site:1, readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}}]
---
apiVersion: v1
kind: Service
metadata: {name: site}
spec: {type: NodePort, selector: {app: site}, ports: [{port: 8080}]}
`

// BenchmarkHeadline times both sides from no cluster until the page reaches the host.
func BenchmarkHeadline(b *testing.B) {
	source := testcluster.BusyboxSite(b, headlineDockerfile)
	archive := testcluster.Archive(b, "localhost/site:1", testcluster.BusyboxImage(b, testcluster.WebScript))

	timed := func(bare bool, deploy func(*testcluster.Cluster, *testcluster.Project) string) func() float64 {
		return func() float64 {
			var c *testcluster.Cluster
			took := seconds(func() {
				c = testcluster.Start(b, testcluster.Options{Node: true, Bare: bare})
				awaitHello(b, deploy(c, c.Session(b)))
			})
			_, err := c.Run("down", "--purge")
			must(b, err)
			return took
		}
	}

	fromSource := timed(false, func(_ *testcluster.Cluster, p *testcluster.Project) string {
		p.Slipway("new-project", "site")
		return strings.TrimSpace(p.Slipway("deploy", source))
	})
	prebuilt := timed(true, func(c *testcluster.Cluster, p *testcluster.Project) string {
		_, err := c.Run("image", "load", archive)
		must(b, err)
		create := p.Command(testcluster.Binary("slipway"), "create", "-f", "-", "-o", "jsonpath={..nodePort}")
		create.Stdin = prebuiltApp
		port, err := create.Run(b.Context())
		must(b, err)
		return "http://localhost:" + strings.TrimSpace(port)
	})

	times := alternate(5, fromSource, prebuilt)
	times.report(b, "no cluster to a page from source", "s", "at most 2.5x")
}

// awaitHello asks the address's port on loopback, where any name under localhost leads.
func awaitHello(b *testing.B, address string) {
	target, err := url.Parse(address)
	must(b, err)

	testcluster.Eventually(b, func() error {
		conn, err := net.Dial("tcp", "127.0.0.1:"+target.Port())
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		_ = conn.SetDeadline(time.Now().Add(time.Second))

		fmt.Fprintf(conn, "GET / HTTP/1.0\r\nHost: %s\r\n\r\n", target.Host)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return err
		}
		if page, _ := io.ReadAll(response.Body); strings.TrimSpace(string(page)) != "hello" {
			return fmt.Errorf("the page is %q", page)
		}
		return nil
	})
}
