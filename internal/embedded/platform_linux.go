package embedded

import (
	"context"
	"fmt"

	"github.com/moby/sys/userns"

	"github.com/slipway-project/slipway/internal/embedded/supervisor"
)

const (
	// appsDomain is the domain of generated route hosts.
	appsDomain = "apps.localhost"
	// smallUIDRange fits the 65,536 IDs of a user namespace, with a hundred for each project.
	smallUIDRange = "10000-59999/100"
)

// platform is `slipway serve`, which applies its own manifests as it starts.
func (c *cluster) platform() *supervisor.Component {
	return &supervisor.Component{
		Name: "platform",
		// kube-apiserver takes writes a second before it is ready, and is idle for most of that time.
		Gate:  c.probeURL(adminID, c.ports.localURL(apiPort)+"/readyz/informer-sync"),
		Args:  c.platformArgs(),
		Env:   c.outboundEnvironment(),
		Probe: c.probePlatform("platform"),
	}
}

func (c *cluster) probePlatform(check string) func(context.Context) error {
	return c.probeURL(platformID, c.ports.localURL(platformPort)+"/readyz/"+check)
}

func (c *cluster) platformArgs() []string {
	args := []string{c.program(c.programs.self), "serve",
		"--setup-kubeconfig=" + c.kubeconfigOf(adminID),
		"--kubeconfig=" + c.kubeconfigOf(platformID),
		"--cert-dir=" + c.path("pki", platformID.Name),
		"--listen=" + c.ports.local(platformPort),
		"--external-name=localhost",
		"--state-dir=" + c.path(platformState),
		"--embedded",
		"--published=kube-apiserver=" + c.ports.published(apiPort),
		"--apps-domain=" + appsDomain,
	}
	if c.OpenShiftVersion != "" {
		args = append(args, "--openshift-version="+c.OpenShiftVersion)
	}
	if userns.RunningInUserNS() {
		args = append(args, "--uid-range="+smallUIDRange)
	}
	if !c.NoNode {
		args = append(args, "--ip="+nodeIP.String())
	}

	for _, port := range allPorts {
		if port.platform && port != platformPort {
			args = append(args, "--port="+port.name+"="+c.bindAddress(port), "--published="+port.name+"="+c.ports.published(port))
		}
	}
	return args
}

// bindAddress places a listener where pods can reach it, if there are any.
func (c *cluster) bindAddress(port port) string {
	if c.NoNode {
		return c.ports.local(port)
	}
	return fmt.Sprint(":", c.ports.inside[port])
}
