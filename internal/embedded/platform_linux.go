package embedded

// platform is `slipway serve`, which applies its own manifests as it starts.
func (c *cluster) platform(apiserver *component) *component {
	address := c.ports.local(platformPort)
	return &component{
		name:  "platform",
		after: []*component{apiserver},
		args: []string{c.program(c.programs.self), "serve",
			"--setup-kubeconfig=" + c.kubeconfigOf(adminID),
			"--kubeconfig=" + c.kubeconfigOf(platformID),
			"--cert-dir=" + c.path("pki", platformID.Name),
			"--listen=" + address,
			"--external-name=localhost",
			"--state-dir=" + c.path("platform"),
		},
		env:   c.outboundEnvironment(),
		probe: c.probeURL(platformID, "https://"+address+"/readyz/platform"),
	}
}
