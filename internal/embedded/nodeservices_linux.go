package embedded

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/embedded/supervisor"
	"github.com/slipway-project/slipway/internal/embedded/volumes"
)

// nodeObjects stores the roles and other objects that the node's components need.
func (c *cluster) nodeObjects(apiserver *supervisor.Component) *supervisor.Component {
	return &supervisor.Component{
		Name:  "node-objects",
		After: []*supervisor.Component{apiserver},
		Prepare: func(ctx context.Context) error {
			api, err := client.New(c.restConfig(adminID), client.Options{})
			if err != nil {
				return err
			}
			return errors.Join(
				c.applyObjects(ctx, api, "node.yaml", true),
				c.applyObjects(ctx, api, "retired.yaml", false),
				c.applyObjects(ctx, api, "proxy.yaml", len(c.proxy.Variables) > 0),
			)
		},
	}
}

// localDisk is the default storage class.
func (c *cluster) localDisk(objects *supervisor.Component) *supervisor.Component {
	disk := volumes.Disk{Dir: c.Dir.Path("volumes"), NodeDir: c.path("volumes"), Node: nodeName}
	return &supervisor.Component{
		Name:  "local-disk",
		After: []*supervisor.Component{objects},
		Run:   func(ctx context.Context) error { return volumes.Run(ctx, c.restConfig(volumesID), disk) },
	}
}

func (c *cluster) kubeProxy(apiserver *supervisor.Component) *supervisor.Component {
	return &supervisor.Component{
		Name:  "kube-proxy",
		After: []*supervisor.Component{apiserver},
		Args: c.engine("kube-proxy",
			"--kubeconfig="+c.kubeconfigOf(kubeProxyID),
			"--proxy-mode=nftables", "--cluster-cidr="+podRange.String(),
			"--healthz-bind-address=127.0.0.1:10256", "--iptables-min-sync-period=100ms",
			// These belong to the whole host.
			"--conntrack-max-per-core=0", "--oom-score-adj=0",
		),
		Probe: c.probeURL(kubeProxyID, "http://127.0.0.1:10256/healthz"),
	}
}

func (c *cluster) coreDNS(objects *supervisor.Component) *supervisor.Component {
	return &supervisor.Component{
		Name:  "coredns",
		After: []*supervisor.Component{objects},
		Args:  c.engine("coredns", c.path("config", "Corefile")),
		Probe: c.probeURL(dnsID, "http://127.0.0.1:8181/ready"),
	}
}
