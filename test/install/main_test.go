// Package install_test puts the platform on clusters that did not come with it.
package install_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/testcluster"
)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// comesToPrint waits until an oc command prints want, whatever its spacing.
func comesToPrint(t *testing.T, p *testcluster.Project, want string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		out, err := p.TryOC(args...)
		if got := strings.Join(strings.Fields(out), " "); err == nil && got != want {
			return fmt.Errorf("oc %v prints %q, want %q", args, got, want)
		}
		return err
	})
}

func refuses(t *testing.T, p *testcluster.Project, want, stdin string, args ...string) {
	t.Helper()
	command := p.Command(testcluster.Binary("slipway"), args...)
	command.Stdin = stdin
	if _, stderr, err := command.Outputs(t.Context()); err == nil || !strings.Contains(stderr, want) {
		t.Fatalf("slipway %v gave %v and %q, want a refusal with %q", args, err, stderr, want)
	}
}

// registerBroker offers the class db, from a broker that the platform reaches at host.
func registerBroker(t *testing.T, p *testcluster.Project, host string) *osbtest.Broker {
	t.Helper()
	broker := osbtest.New(osbtest.Service("db", "small"))
	broker.Binding = func(*osb.BindRequest) osb.Binding {
		return osb.Binding{Credentials: map[string]any{"PASSWORD": "sesame"}}
	}
	server := httptest.NewServer(broker)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	apply(p, `{apiVersion: servicecatalog.k8s.io/v1beta1, kind: ClusterServiceBroker, metadata: {name: test}, spec: {url: %q}}`,
		strings.Replace(server.URL, "127.0.0.1", host, 1))
	awaitReady(p, "clusterservicebroker/test")
	return broker
}

func apply(p *testcluster.Project, manifest string, args ...any) {
	p.OCWithInput("---\n"+fmt.Sprintf(manifest, args...), "apply", "-f", "-")
}

func awaitReady(p *testcluster.Project, object string) {
	p.OC("wait", "--for=condition=Ready", "--timeout=3m", object)
}

const instance = `
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceInstance
metadata: {name: %s}
spec: {clusterServiceClassExternalName: db, clusterServicePlanExternalName: small}
`

const binding = `
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceBinding
metadata: {name: db}
spec: {instanceRef: {name: db}}
`

// With HOLD set, a pod is not ready until it is given the file /tmp/go.
const app = `
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: %d
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: %s
        envFrom: [{secretRef: {name: db}}]
        readinessProbe: {periodSeconds: 1, timeoutSeconds: 10, exec: {command: [sh, -c, 'test -z "$HOLD" -o -e /tmp/go']}}
`
