package e2e

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/testcluster"
)

const catalogManifests = `
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceBinding
metadata: {name: db}
spec: {instanceRef: {name: db}}
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceInstance
metadata: {name: db}
spec: {clusterServiceClassExternalName: NAME}
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ClusterServiceBroker
metadata: {name: NAME}
spec: {url: "URL"}
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceBroker
metadata: {name: on-the-host}
spec: {url: "URL"}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  containers:
  - {name: app, image: "IMAGE", command: [env], envFrom: [{secretRef: {name: db}}]}
`

func TestAPodGetsItsCredentialsAndDeletingTheProjectGivesThemBack(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	broker := osbtest.New(osbtest.Service(p.Name, "only"))
	server := httptest.NewServer(broker)
	defer server.Close()
	shows := func(want string, args ...string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			if out, err := p.TryOC(args...); err != nil || !strings.Contains(out, want) {
				return fmt.Errorf("oc %v does not show %q (%w): %s", args, want, err, out)
			}
			return nil
		})
	}

	fill := strings.NewReplacer("NAME", p.Name, "URL", strings.Replace(server.URL, "127.0.0.1", c.Host, 1), "IMAGE", c.Busybox(t))
	p.OCWithInput(fill.Replace(catalogManifests), "apply", "-f", "-")
	shows("=Ready", "get", "servicebinding", "db", "-o", "jsonpath=state={.status.lastConditionState}")
	id := p.OC("get", "servicebinding", "db", "-o", "jsonpath={.status.externalID}")
	shows(fmt.Sprint("password=", broker.Bindings()[id].Credentials["password"]), "logs", "app")
	shows("serviceinstance.servicecatalog.k8s.io/db", "get", "all")
	shows("projects may not connect to this address", "describe", "servicebroker", "on-the-host")

	p.OC("delete", "project", p.Name, "--wait=false")
	p.OC("delete", "clusterservicebroker", p.Name) // It waits for its instances.
	if len(broker.Instances())+len(broker.Bindings()) > 0 {
		t.Errorf("the broker still holds %v and %v", broker.Instances(), broker.Bindings())
	}
}
