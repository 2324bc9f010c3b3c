package install_test

import (
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

// olderNode joins a node that no kubelet runs. What matters is the version that it reports.
func olderNode(t *testing.T, p *testcluster.Project) {
	policy := []string{"run", "probe", "--image=registry.example.test/private:1", "--dry-run=server", "-o", "jsonpath={.spec.containers[0].imagePullPolicy}"}
	comesToPrint(t, p, "IfNotPresent", policy...)

	p.OCWithInput(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "older"},
		"spec": {"unschedulable": true}, "status": {"nodeInfo": {"kubeletVersion": "v1.34.1"}}}`, "create", "-f", "-")
	comesToPrint(t, p, "Always", policy...)
	comesToPrint(t, p, "IfNotPresent", append(policy, "--namespace=kube-public")...) // It is not a project.

	p.OC("delete", "node/older")
	comesToPrint(t, p, "IfNotPresent", policy...)
}
