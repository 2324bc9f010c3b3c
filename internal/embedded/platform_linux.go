package embedded

import (
	"context"
	"fmt"

	"github.com/slipway-project/slipway/internal/embedded/supervisor"
)

// platform is `slipway serve`, which applies its own manifests as it starts.
func (c *cluster) platform() *supervisor.Component {
	return &supervisor.Component{
		Name: "platform",
		// kube-apiserver takes writes a second before it is ready, and is idle for most of that time.
		Gate: c.probeURL(adminID, "https://"+c.ports.local(apiPort)+"/readyz/informer-sync"),
		Args: append([]string{c.program(c.programs.self), "serve",
			"--setup-kubeconfig=" + c.kubeconfigOf(adminID),
			"--kubeconfig=" + c.kubeconfigOf(platformID),
			"--cert-dir=" + c.path("pki", platformID.Name),
			"--listen=" + c.ports.local(platformPort),
			"--external-name=localhost",
			"--state-dir=" + c.path("platform"),
			"--embedded",
		}, append(c.settingArgs(), c.listenerArgs()...)...),
		Env:   c.outboundEnvironment(),
		Probe: c.probePlatform("platform"),
	}
}

func (c *cluster) probePlatform(check string) func(context.Context) error {
	return c.probeURL(platformID, "https://"+c.ports.local(platformPort)+"/readyz/"+check)
}

// listenerArgs place the listeners of the platform's parts, where pods can reach them if there are any.
func (c *cluster) listenerArgs() []string {
	var args []string
	host := "127.0.0.1"
	if !c.NoNode {
		args, host = append(args, "--ip="+nodeIP.String()), ""
	}
	for _, port := range allPorts {
		if !port.platform || port == platformPort {
			continue
		}
		args = append(args, fmt.Sprintf("--port=%s=%s:%d", port.name, host, c.ports.inside[port]))
		if published := c.ports.published(port); published != "" {
			args = append(args, "--published="+port.name+"="+published)
		}
	}
	return args
}
