package embedded

import "github.com/moby/sys/userns"

// smallUIDRange fits the 65,536 IDs of a user namespace, with a hundred for each project.
const smallUIDRange = "10000-59999/100"

// settingArgs tell the platform what `up` has chosen.
func (c *cluster) settingArgs() []string {
	args := []string{"--published=kube-apiserver=" + c.ports.published(apiPort), "--apps-domain=" + c.appsDomain()}
	if c.OpenShiftVersion != "" {
		args = append(args, "--openshift-version="+c.OpenShiftVersion)
	}
	if userns.RunningInUserNS() {
		args = append(args, "--uid-range="+smallUIDRange)
	}
	return args
}

// appsDomain is the domain of generated route hosts.
func (c *cluster) appsDomain() string { return "apps.localhost" }
