package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-project/slipway/test/testcluster"
)

// throughRouter returns the page of a route's host.
func throughRouter(ctx context.Context, router, host string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+router, nil)
	if err != nil {
		return "", err
	}
	request.Host = host
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return strings.TrimSpace(string(body)), err
}

// On SIGTERM this app stops listening at once, and gives the requests that it has time to finish.
const drainingApp = `apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: %s
        command: [sh, -c, 'echo $PAGE >/tmp/index.html; httpd -f -p 8080 -h /tmp & trap "kill $!; sleep 3; exit 0" TERM; wait']
        env: [{name: PAGE, value: old}]
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}
`

func TestNoRequestFailsDuringARollingUpdate(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p, router := c.Project(t), c.Status(t).Router
	host := "web-" + p.Name + ".apps.localhost"
	p.OCWithInput(fmt.Sprintf(drainingApp, c.Busybox(t)), "create", "-f", "-")
	p.OC("expose", "dc/web", "--port=8080")
	p.Slipway("expose", "service/web")
	serves := func(want string) {
		testcluster.Eventually(t, func() error {
			if page, err := throughRouter(t.Context(), router, host); page != want {
				return fmt.Errorf("got %q (%w), want %q", page, err, want)
			}
			return nil
		})
	}
	p.OC("rollout", "status", "dc/web")
	serves("old")

	load, stop := context.WithTimeout(t.Context(), 2*testcluster.Patience)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for range 3 {
		clients.Go(func() {
			for ; load.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if _, err := throughRouter(load, router, host); err != nil && load.Err() == nil {
					t.Errorf("a request failed: %v", err)
					return
				}
			}
		})
	}
	p.OC("set", "env", "dc/web", "PAGE=new")
	serves("new")
	testcluster.Eventually(t, func() error {
		if old, err := p.TryOC("get", "pods", "-l", "deployment=web-1", "-o", "name"); old != "" || err != nil {
			return fmt.Errorf("the old pods are %q (%w)", old, err)
		}
		return nil
	})
}
