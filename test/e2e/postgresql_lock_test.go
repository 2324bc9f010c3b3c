package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// bareServer is a pod of the PostgreSQL image, with no other lock than the image's own.
const bareServer = `
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  containers:
  - name: postgresql
    image: image-registry.openshift-image-registry.svc:5000/openshift/postgresql:latest
    securityContext: {runAsUser: 1000123456, runAsGroup: 0}
    env: [{name: POSTGRESQL_USER, value: app}, {name: POSTGRESQL_PASSWORD, value: secret}, {name: POSTGRESQL_DATABASE, value: app}]
    volumeMounts: [{name: data, mountPath: /var/lib/pgsql/data}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
`

func TestASecondPostgreSQLOnAVolumeWaitsForTheFirst(t *testing.T) {
	t.Parallel()
	p := withBaseImages(t)
	p.OCWithInput(`{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
		"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}`, "create", "-f", "-")
	start := func(pod string) func(string) (string, error) {
		p.OCWithInput(fmt.Sprintf(bareServer, pod), "create", "-f", "-")
		return func(sql string) (string, error) {
			out, err := p.TryOC("exec", pod, "--", "psql", "postgresql://app:secret@127.0.0.1/app", "-qAtc", sql)
			return strings.TrimSpace(out), err
		}
	}
	const add = "CREATE TABLE IF NOT EXISTS rows (n int PRIMARY KEY); INSERT INTO rows SELECT generate_series(1, %d) ON CONFLICT DO NOTHING; SELECT count(*) FROM rows"

	first := start("first")
	awaitAnswer(t, first, fmt.Sprintf(add, 55), "55")
	second := start("second")
	awaitOutput(t, p, "Another server is using this volume", "logs", "second")
	awaitAnswer(t, first, fmt.Sprintf(add, 66), "66")
	if _, err := second("SELECT 1"); err == nil {
		t.Error("both servers answer")
	}

	p.OC("delete", "pod/first", "--force", "--grace-period=0")
	awaitAnswer(t, second, "SELECT count(*) FROM rows", "66")
}
