package embedded

import (
	"fmt"

	"github.com/slipway-project/slipway/internal/embedded/pki"
	"github.com/slipway-project/slipway/internal/embedded/supervisor"
	"github.com/slipway-project/slipway/internal/kube/apiserverconfig"
)

func (c *cluster) apiserver(etcd *supervisor.Component) *supervisor.Component {
	part := &supervisor.Component{
		Name:  "kube-apiserver",
		After: []*supervisor.Component{etcd},
		Args:  c.engine("kube-apiserver", c.apiserverArgs()...),
		Probe: c.probeURL(adminID, c.ports.localURL(apiPort)+"/readyz"),
	}
	if !c.Bare {
		r := &revisions{cluster: c, part: part, store: apiserverconfig.Store(c.Dir.Path(platformState, apiserverconfig.Folder))}
		part.Prepare, part.Start = r.prepare, r.start
	}
	return part
}

func (c *cluster) apiserverArgs() []string {
	accountKey := c.path("pki", serviceAccountKey, pki.KeyFile)
	args := []string{
		fmt.Sprint("--secure-port=", c.ports.inside[apiPort]),
		"--tls-cert-file=" + c.certOf(apiserverID), "--tls-private-key-file=" + c.keyOf(apiserverID),
		"--client-ca-file=" + c.caOf(apiserverID),
		"--authorization-mode=Node,RBAC",
		// With externalIPs, any project could take the others' traffic to an outside address.
		"--enable-admission-plugins=NodeRestriction,DenyServiceExternalIPs",
		"--allow-privileged",
		"--service-cluster-ip-range=" + serviceRange.String(),

		"--etcd-servers=" + c.ports.localURL(etcdPort),
		"--etcd-cafile=" + c.caOf(etcdClientID), "--etcd-certfile=" + c.certOf(etcdClientID), "--etcd-keyfile=" + c.keyOf(etcdClientID),
		"--etcd-compaction-interval=2m",
		"--encryption-provider-config=" + c.path(encryptionFile),

		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + accountKey, "--service-account-signing-key-file=" + accountKey,

		"--kubelet-certificate-authority=" + c.caOf(apiserverID),
		"--kubelet-client-certificate=" + c.certOf(apiserverID), "--kubelet-client-key=" + c.keyOf(apiserverID),
		"--kubelet-preferred-address-types=InternalIP",

		"--requestheader-client-ca-file=" + c.caOf(frontProxyID), "--requestheader-allowed-names=" + frontProxyID.User,
		"--requestheader-username-headers=X-Remote-User", "--requestheader-uid-headers=X-Remote-Uid",
		"--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + c.certOf(frontProxyID), "--proxy-client-key-file=" + c.keyOf(frontProxyID),

		// Without these a stop waits a minute for open watches.
		"--shutdown-watch-termination-grace-period=1s", "--shutdown-send-retry-after",
		"--profiling=false",
	}
	args = append(args, c.loginArgs()...)
	if c.NoNode {
		return append(args, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none")
	}
	return append(args, "--advertise-address="+nodeIP.String())
}
