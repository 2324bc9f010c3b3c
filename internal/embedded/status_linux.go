package embedded

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/embedded/control"
)

const statusTimeout = 15 * time.Second

// Status implements control.Supervisor.
func (c *cluster) Status(ctx context.Context) (control.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	found := make(chan []string, 1)
	go func() { found <- c.problems(ctx) }()

	status := c.addresses()
	status.Components = c.components.Status(ctx)
	for _, part := range status.Components {
		if !part.Healthy {
			status.Problems = append(status.Problems, part.Name+": "+part.Message)
		}
	}

	status.Problems = append(status.Problems, <-found...)
	status.Ready = len(status.Problems) == 0
	return status, nil
}

func (c *cluster) addresses() control.Status {
	return control.Status{
		PID:        os.Getpid(),
		Kubeconfig: c.Dir.Kubeconfig(),
		API:        "https://" + c.ports.published(apiPort),
		Console:    c.consoleURL(),
		Registry:   c.ports.published(registryPort),
		Router:     c.ports.published(routerPort),
		RouterTLS:  c.ports.published(routerTLSPort),
	}
}

// problems are those that no component's probe shows.
func (c *cluster) problems(ctx context.Context) []string {
	if !c.started.Load() {
		return []string{"the cluster is still starting"}
	}

	var problems []string
	if err := c.Dir.CheckSpace(); err != nil {
		problems = append(problems, err.Error())
	}

	if !c.NoNode {
		n, err := c.admin.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
		if err != nil {
			return append(problems, "the node cannot be read: "+err.Error())
		}
		problems = append(problems, pressures(n)...)
	}

	var operators configv1.ClusterOperatorList
	raw, err := c.admin.Discovery().RESTClient().Get().AbsPath("/apis", configv1.GroupVersion.String(), "clusteroperators").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(raw, &operators)
	}
	if err != nil && !apierrors.IsNotFound(err) { // A bare cluster has none.
		return append(problems, "the operators cannot be read: "+err.Error())
	}
	return append(problems, degraded(operators.Items)...)
}

func pressures(n *corev1.Node) []string {
	short := map[corev1.NodeConditionType]string{
		corev1.NodeDiskPressure: "disk space", corev1.NodeMemoryPressure: "memory", corev1.NodePIDPressure: "process IDs",
	}

	var problems []string
	for _, condition := range n.Status.Conditions {
		if resource := short[condition.Type]; resource != "" && condition.Status == corev1.ConditionTrue {
			problems = append(problems, fmt.Sprintf("the node is short of %s (%s), so it evicts pods and refuses new ones", resource, condition.Type))
		}
	}
	return problems
}

func degraded(operators []configv1.ClusterOperator) []string {
	var problems []string
	for _, operator := range operators {
		for _, condition := range operator.Status.Conditions {
			if condition.Type == configv1.OperatorDegraded && condition.Status == configv1.ConditionTrue {
				problems = append(problems, fmt.Sprintf("the operator %s is degraded: %s", operator.Name, condition.Message))
			}
		}
	}
	return problems
}
