package embedded

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/embedded/supervisor"
)

func (c *cluster) containerd() *supervisor.Component {
	return &supervisor.Component{
		Name: "containerd",
		Args: c.engine("containerd", "--config", c.path("config", "containerd.toml")),
		Env:  c.outboundEnvironment(),
		Probe: func(context.Context) error {
			return c.node.Do(func() error {
				conn, err := net.Dial("unix", containerdSocket)
				if err != nil {
					return err
				}
				return conn.Close()
			})
		},
	}
}

func (c *cluster) kubelet(after ...*supervisor.Component) *supervisor.Component {
	healthy := c.probeURL(kubeletID, "http://127.0.0.1:10248/healthz")
	began := time.Now().Truncate(time.Second)
	return &supervisor.Component{
		Name:  "kubelet",
		After: after,
		Args: c.engine("kubelet",
			"--config="+c.path("config", "kubelet.yaml"),
			"--kubeconfig="+c.kubeconfigOf(kubeletID),
			"--node-ip="+nodeIP.String(),
		),
		Probe: func(ctx context.Context) error {
			if err := healthy(ctx); err != nil {
				return err
			}
			found, err := c.admin.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
			if err != nil {
				return err
			}
			return schedulable(found, began)
		},
	}
}

// schedulable fails unless the node has said, since a given time, that it takes pods.
func schedulable(n *corev1.Node, since time.Time) error {
	i := slices.IndexFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 || n.Status.Conditions[i].LastHeartbeatTime.Time.Before(since) {
		return errors.New("the node has not reported yet")
	}
	if ready := n.Status.Conditions[i]; ready.Status != corev1.ConditionTrue {
		return errors.New(ready.Message)
	}
	for _, taint := range n.Spec.Taints {
		if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable {
			return fmt.Errorf("the node has the taint %s", taint.Key)
		}
	}
	return nil
}

// stopPods lets containers finish their work before the node ends. The kubelet
// goes first, or it would start them again.
func (c *cluster) stopPods() {
	c.components.StopOne("kubelet")
	if _, err := c.runEngine(context.Background(), nil, "stop-containers", containerdSocket); err != nil {
		log.Printf("stopping containers: %v", err)
	}
}
