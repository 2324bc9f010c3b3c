package embedded

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/embedded/netpolicy"
	"github.com/slipway-project/slipway/internal/embedded/supervisor"
)

// networkPolicy enforces NetworkPolicies from the supervisor. No pod gets a network before it serves.
func (c *cluster) networkPolicy(apiserver *supervisor.Component) *supervisor.Component {
	var enforcer atomic.Pointer[netpolicy.Enforcer]
	return &supervisor.Component{
		Name:  "network-policy",
		After: []*supervisor.Component{apiserver},
		Prepare: func(ctx context.Context) error {
			// knftables looks for nft in this process's PATH, which for a user may lack /usr/sbin.
			if err := os.Setenv("PATH", c.programs.path); err != nil {
				return err
			}
			config := c.restConfig(adminID)
			config.ContentType = runtime.ContentTypeProtobuf
			kube, err := kubernetes.NewForConfig(config)
			if err != nil {
				return err
			}

			started, err := netpolicy.Start(ctx, kube, c.policyNode())
			enforcer.Store(started)
			return err
		},
		Probe: func(ctx context.Context) error {
			if started := enforcer.Load(); started != nil {
				return started.Health(ctx)
			}
			return errors.New("waiting to start")
		},
	}
}

// policyNode gives the node's processes the namespaces, labels and ports that their pods have elsewhere,
// so that policies which were written for OpenShift or Kubernetes mean the same here.
func (c *cluster) policyNode() netpolicy.Node {
	port := func(name string, protocol corev1.Protocol, named, actual int) corev1.ContainerPort {
		return corev1.ContainerPort{Name: name, Protocol: protocol, ContainerPort: int32(named), HostPort: int32(actual)}
	}
	pod := func(namespace string, podLabels labels.Set, ports ...corev1.ContainerPort) netpolicy.Pod {
		return netpolicy.Pod{Namespace: namespace, NamespaceLabels: labels.Set{corev1.LabelMetadataName: namespace}, Labels: podLabels, Address: nodeIP, Ports: ports}
	}
	const tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP

	n := netpolicy.Node{Do: c.node.Do, Servers: []netpolicy.Pod{
		pod("openshift-dns", labels.Set{"dns.operator.openshift.io/daemonset-dns": "default"}, port("dns", udp, 5353, 53), port("dns-tcp", tcp, 5353, 53)),
		pod("kube-system", labels.Set{"k8s-app": "kube-dns"}, port("dns", udp, 53, 53), port("dns-tcp", tcp, 53, 53)),
	}}
	if c.Bare {
		return n
	}

	router := pod("openshift-ingress", labels.Set{"ingresscontroller.operator.openshift.io/deployment-ingresscontroller": "default"},
		port("http", tcp, 80, routerPort.inside), port("https", tcp, 443, routerTLSPort.inside))
	router.NamespaceLabels["policy-group.network.openshift.io/ingress"] = ""
	router.NamespaceLabels["network.openshift.io/policy-group"] = "ingress"
	registry := pod("openshift-image-registry", labels.Set{"docker-registry": "default"}, port("", tcp, 5000, registryPort.inside))

	n.Clients, n.Servers = []netpolicy.Pod{router}, append(n.Servers, router, registry)
	return n
}
