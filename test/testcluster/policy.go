package testcluster

import (
	"testing"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/kube/rbac"
)

// Policy follows the cluster's roles until the test ends.
func (c *Cluster) Policy(t testing.TB) *rbac.Policy {
	t.Helper()
	factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(c.Config), 0)
	policy, err := rbac.New(factory)
	if err != nil {
		t.Fatal(err)
	}

	factory.Start(t.Context().Done())
	Eventually(t, policy.Ready)
	return policy
}
