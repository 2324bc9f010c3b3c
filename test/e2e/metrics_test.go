package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

// The limit keeps the load small, and it is still twenty times what the autoscaler aims at.
const busyApp = `
apiVersion: %[1]s
kind: %[2]s
metadata: {name: %[3]s}
spec:
  replicas: 1
  selector: %[4]s
  template:
    metadata: {labels: {app: %[3]s}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - {name: app, image: %[5]s, command: [sh, -c, "while :; do :; done"], resources: {requests: {cpu: 5m}, limits: {cpu: 50m}}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: %[3]s}
spec: {scaleTargetRef: {apiVersion: %[1]s, kind: %[2]s, name: %[3]s}, maxReplicas: 2, targetCPUUtilizationPercentage: 50}
`

func TestAutoscalersScaleBothKindsOfWorkload(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	p.OCWithInput(fmt.Sprintf(busyApp, "apps/v1", "Deployment", "new", "{matchLabels: {app: new}}", c.Busybox(t)), "create", "-f", "-")
	p.OCWithInput(fmt.Sprintf(busyApp, "apps.openshift.io/v1", "DeploymentConfig", "old", "{app: old}", c.Busybox(t)), "create", "-f", "-")

	for _, step := range []struct{ command, want string }{
		{"adm top pods -l app=new", "new-"},
		{"get podmetrics", "old-1-"},
		{"adm top nodes", "Mi"},
		{"get deployment/new -o jsonpath={.spec.replicas}", "2"},
		{"get dc/old -o jsonpath={.spec.replicas}", "2"},
	} {
		testcluster.Eventually(t, func() error {
			if out, err := p.TryOC(strings.Fields(step.command)...); err != nil || !strings.Contains(out, step.want) {
				return fmt.Errorf("oc %s gives %q, %s; want %q", step.command, out, fmt.Sprint(err), step.want)
			}
			return nil
		})
	}
}
