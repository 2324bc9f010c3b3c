package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnAppRunsAsANamedUIDOfItsProjectInGroupZero(t *testing.T) {
	t.Parallel()
	p := cluster(t).Project(t)
	first, _, _ := strings.Cut(p.OC("get", "project", p.Name, "-o", `jsonpath={.metadata.annotations.openshift\.io/sa\.scc\.uid-range}`), "/")

	p.OCWithInput(fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "items": [
		{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
			"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}},
		{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "who"}, "spec": {"template": {"spec": {"restartPolicy": "Never",
			"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
			"containers": [{"name": "c", "image": %q, "securityContext": {"readOnlyRootFilesystem": true}, "volumeMounts": [{"name": "data", "mountPath": "/data"}],
				"command": ["sh", "-c", "echo written >/data/f; echo $(id -u) $(id -g) $(whoami) $(cat /data/f) $(ls /var/run/secrets/kubernetes.io/serviceaccount)"]}]}}}}]}`,
		cluster(t).Busybox(t)), "create", "-f", "-")
	awaitOutput(t, p, fmt.Sprintf("%[1]s 0 %[1]s written ca.crt namespace service-ca.crt token", first), "logs", "job/who")
}
