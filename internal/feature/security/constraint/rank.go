package constraint

import (
	"cmp"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/utils/ptr"
)

// byPreference orders constraints as pods are matched: by priority, then the most restrictive, then by name.
func byPreference(a, b *Constraint) int {
	return cmp.Or(cmp.Compare(ptr.Deref(b.Priority, 0), ptr.Deref(a.Priority, 0)), byRestriction(a, b))
}

func byRestriction(a, b *Constraint) int {
	return cmp.Or(slices.Compare(breadth(a), breadth(b)), cmp.Compare(a.Name, b.Name))
}

// breadth measures what a constraint allows, the weightiest first. The weights are OpenShift's, so that both choose alike.
func breadth(c *Constraint) []int {
	one := func(allowed bool) int {
		if allowed {
			return 1
		}
		return 0
	}

	strategies := []string{"MustRunAs", "MustRunAsRange", "MustRunAsNonRoot", "RunAsAny"}
	identities := slices.Index(strategies, string(c.RunAsUser.Type)) + slices.Index(strategies, string(c.SELinuxContext.Type))

	capabilities := 300*len(c.DefaultAddCapabilities) + 10*len(c.AllowedCapabilities) - 50*len(c.RequiredDropCapabilities)
	if slices.Contains(c.AllowedCapabilities, securityv1.AllowAllCapabilities) || slices.Contains(c.AllowedCapabilities, "ALL") {
		capabilities += 4000 - 10*len(c.AllowedCapabilities)
	}
	if slices.Contains(c.RequiredDropCapabilities, "ALL") {
		capabilities -= 3000 - 50*len(c.RequiredDropCapabilities)
	}

	return []int{
		one(c.AllowPrivilegedContainer), one(c.AllowHostPorts), one(c.AllowHostNetwork), one(c.AllowHostDirVolumePlugin),
		one(c.AllowHostDirVolumePlugin || !subset(c.Volumes, trivialVolumes)), identities, capabilities,
	}
}

var (
	trivialVolumes = []securityv1.FSType{"configMap", "downwardAPI", "emptyDir", "none", "projected", "secret"}
	// These two are from the Pod Security Standards.
	restrictedVolumes    = append([]securityv1.FSType{"csi", "ephemeral", "image", "persistentVolumeClaim", "serviceAccountToken"}, trivialVolumes...)
	baselineCapabilities = []corev1.Capability{
		"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
	}
)

func subset[T comparable](part, whole []T) bool {
	return !slices.ContainsFunc(part, func(item T) bool { return !slices.Contains(whole, item) })
}

// Level returns the narrowest Pod Security level that has room for the pods that a constraint admits.
func Level(c *Constraint, ranges Ranges) psa.Level {
	r, added := rulesOf(c, ranges), slices.Concat(c.AllowedCapabilities, c.DefaultAddCapabilities)
	host := c.AllowPrivilegedContainer || c.AllowHostNetwork || c.AllowHostPorts || c.AllowHostPID || c.AllowHostIPC || c.AllowHostDirVolumePlugin
	unconfined := slices.Contains(c.SeccompProfiles, "*") || slices.Contains(c.SeccompProfiles, "unconfined")
	anyLabel := r.selinux == nil || r.selinux.User != "" || r.selinux.Role != "" ||
		!slices.Contains([]string{"", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"}, r.selinux.Type)
	if host || unconfined || anyLabel || len(c.AllowedUnsafeSysctls) > 0 || !subset(added, baselineCapabilities) {
		return psa.LevelPrivileged
	}

	nonRoot := r.needsNonRoot() || r.uids != nil && r.uids.Min > 0
	noCapabilities := slices.Contains(c.RequiredDropCapabilities, "ALL") && subset(added, []corev1.Capability{"NET_BIND_SERVICE"})
	if nonRoot && noCapabilities && r.forbidsEscalation() && len(c.SeccompProfiles) > 0 && subset(c.Volumes, restrictedVolumes) {
		return psa.LevelRestricted
	}
	return psa.LevelBaseline
}
