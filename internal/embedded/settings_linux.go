package embedded

// settingArgs tell the platform what `up` has chosen.
func (c *cluster) settingArgs() []string {
	return []string{"--published=kube-apiserver=" + c.ports.published(apiPort), "--apps-domain=" + c.appsDomain()}
}

// appsDomain is the domain of generated route hosts.
func (c *cluster) appsDomain() string { return "apps.localhost" }
