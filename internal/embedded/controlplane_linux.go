package embedded

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/embedded/pki"
	"github.com/slipway-project/slipway/internal/embedded/supervisor"
)

// etcdPeer is the member's recorded address. It is never dialled, so it need not follow the port.
const etcdPeer = "https://127.0.0.1:2380"

func (c *cluster) etcd() *supervisor.Component {
	clients := c.ports.localURL(etcdPort)
	return &supervisor.Component{
		Name: "etcd",
		Args: c.engine("etcd",
			"--name="+nodeName,
			"--data-dir="+c.path("etcd"),
			"--listen-client-urls="+clients,
			"--advertise-client-urls="+clients,
			"--listen-peer-urls="+c.ports.localURL(etcdPeerPort),
			"--initial-advertise-peer-urls="+etcdPeer,
			"--initial-cluster="+nodeName+"="+etcdPeer,
			"--client-cert-auth", "--trusted-ca-file="+c.caOf(etcdID),
			"--cert-file="+c.certOf(etcdID), "--key-file="+c.keyOf(etcdID),
			"--peer-client-cert-auth", "--peer-trusted-ca-file="+c.caOf(etcdID),
			"--peer-cert-file="+c.certOf(etcdID), "--peer-key-file="+c.keyOf(etcdID),
			// A lone member has no one to wait for in an election.
			"--heartbeat-interval=50", "--election-timeout=250",
			"--quota-backend-bytes=8589934592",
			// These keep the folder from growing while the number of objects does not.
			"--max-wals=2", "--snapshot-count=10000", "--bootstrap-defrag-threshold-megabytes=32",
			"--watch-progress-notify-interval=5s",
			"--log-level=warn",
		),
		Probe: c.probeURL(etcdClientID, clients+"/health"),
	}
}

func (c *cluster) controllers(after *supervisor.Component) *supervisor.Component {
	healthy := c.probeURL(controllersID, c.ports.localURL(controllersPort)+"/healthz")
	return &supervisor.Component{
		Name:  "kube-controller-manager",
		After: []*supervisor.Component{after},
		Args: c.engine("kube-controller-manager", append(c.controllerArgs(controllersID, controllersPort),
			"--use-service-account-credentials",
			"--service-account-private-key-file="+c.path("pki", serviceAccountKey, pki.KeyFile),
			"--root-ca-file="+c.caOf(controllersID),
			"--cluster-signing-cert-file="+c.path("pki", clusterCA, pki.CertFile),
			"--cluster-signing-key-file="+c.path("pki", clusterCA, pki.KeyFile),
			"--flex-volume-plugin-dir="+c.path("kubelet", "flex"),
		)...),
		Probe: func(ctx context.Context) error {
			if err := healthy(ctx); err != nil {
				return err
			}
			// No pod can be made until the controllers have published these.
			if _, err := c.admin.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{}); err != nil {
				return err
			}
			_, err := c.admin.CoreV1().ConfigMaps("default").Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
			return err
		},
	}
}

func (c *cluster) scheduler(after *supervisor.Component) *supervisor.Component {
	return &supervisor.Component{
		Name:  "kube-scheduler",
		After: []*supervisor.Component{after},
		Args:  c.engine("kube-scheduler", c.controllerArgs(schedulerID, schedulerPort)...),
		Probe: c.probeURL(schedulerID, c.ports.localURL(schedulerPort)+"/readyz"),
	}
}

// controllerArgs are the flags that the controller manager and the scheduler share.
func (c *cluster) controllerArgs(id pki.Identity, port port) []string {
	return []string{
		"--kubeconfig=" + c.kubeconfigOf(id),
		"--leader-elect=false",
		"--kube-api-qps=500", "--kube-api-burst=1000",
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", c.ports.inside[port]),
		"--tls-cert-file=" + c.certOf(id), "--tls-private-key-file=" + c.keyOf(id),
		"--profiling=false",
	}
}
