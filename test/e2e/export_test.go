package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

const exportedExtras = `apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: hunter2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: once, image: localhost/none}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec: {schedulingGates: [{name: example.com/never}], containers: [{name: bare, image: localhost/none}]}
---
apiVersion: v1
kind: Service
metadata: {name: outside, annotations: {service.beta.openshift.io/serving-cert-secret-name: made}}
spec: {type: NodePort, ports: [{port: 80}]}
`

func TestAnExportedProjectRunsElsewhere(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	from, to, image := c.Project(t), c.Project(t), testcluster.BusyboxImage(t, testcluster.WebScript)
	c.PushImage(t, from.Name+"/web:latest", image)
	from.OCWithInput(triggeredConfig+"---\n"+exportedExtras, "apply", "-f", "-")
	from.OC("expose", "service/web")
	awaitFirstRollout(t, from)

	const password = "aHVudGVyMg=="
	exported := from.Slipway("export")
	for _, unwanted := range []string{from.Name, "hunter2", password, "uid:", "resourceVersion", "status:", "kind: ReplicationController", "tls.crt", "kube-root-ca"} {
		if strings.Contains(exported, unwanted) {
			t.Errorf("%q is in the export:\n%s", unwanted, exported)
		}
	}
	if !strings.Contains(from.Slipway("export", "--include-secrets"), password) {
		t.Error("--include-secrets leaves the value out")
	}

	to.OCWithInput(exported, "create", "-f", "-")
	c.PushImage(t, to.Name+"/web:latest", image)
	testcluster.Eventually(t, func() error {
		if page, err := throughRouter(t.Context(), c.Status(t).Router, "web-"+to.Name+".apps.localhost"); err != nil || page != "hello" {
			return fmt.Errorf("the page is %q, %s", page, fmt.Sprint(err))
		}
		return nil
	})
	to.OC("get", "secret/db", "job/once", "pod/bare", "service/outside", "hpa/web")
}
