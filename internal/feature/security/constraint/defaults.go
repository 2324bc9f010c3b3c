package constraint

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// defaultPod fills in what a pod leaves open for all its containers.
func (r rules) defaultPod(pod *corev1.Pod) {
	sc := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	if sc.FSGroup == nil && r.fsGroups != nil {
		sc.FSGroup = new(r.fsGroups[0].Min)
	}
	if len(sc.SupplementalGroups) == 0 && r.supplementalGroups != nil {
		sc.SupplementalGroups = []int64{r.supplementalGroups[0].Min}
	}
	if sc.SELinuxOptions == nil {
		sc.SELinuxOptions = r.selinux.DeepCopy()
	}

	named := slices.IndexFunc(r.SeccompProfiles, func(name string) bool { return name != "*" })
	if sc.SeccompProfile == nil && named >= 0 {
		sc.SeccompProfile = SeccompProfile(r.SeccompProfiles[named])
	}
	pod.Spec.SecurityContext = &sc
}

// defaultContainer fills in what neither a container nor its pod has set.
func (r rules) defaultContainer(pod *corev1.Pod, c *corev1.Container) {
	shared := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	sc := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})

	if sc.RunAsUser == nil && shared.RunAsUser == nil && r.uids != nil {
		sc.RunAsUser = new(r.uids.Min)
	}

	// With this mark, the kubelet refuses an image whose user is root, and Pod Security takes the pod for restricted.
	user := cmp.Or(sc.RunAsUser, shared.RunAsUser)
	nonRoot := user == nil && r.needsNonRoot() || user != nil && *user > 0 && !r.legacy()
	if nonRoot && sc.RunAsNonRoot == nil && shared.RunAsNonRoot == nil {
		sc.RunAsNonRoot = new(true)
	}

	if sc.ReadOnlyRootFilesystem == nil && r.ReadOnlyRootFilesystem {
		sc.ReadOnlyRootFilesystem = new(true)
	}
	sc.Capabilities = r.defaultCapabilities(sc.Capabilities)
	if sc.AllowPrivilegeEscalation == nil {
		sc.AllowPrivilegeEscalation = r.defaultEscalation(sc)
	}

	if sc != (corev1.SecurityContext{}) {
		c.SecurityContext = &sc
	}
}

func (r rules) defaultCapabilities(given *corev1.Capabilities) *corev1.Capabilities {
	caps := ptr.Deref(given, corev1.Capabilities{})
	for _, name := range r.DefaultAddCapabilities {
		if !slices.Contains(caps.Add, name) && !slices.Contains(caps.Drop, name) {
			caps.Add = append(caps.Add, name)
		}
	}
	for _, name := range r.RequiredDropCapabilities {
		if !slices.Contains(caps.Drop, name) {
			caps.Drop = append(caps.Drop, name)
		}
	}

	if len(caps.Add)+len(caps.Drop) == 0 {
		return given
	}
	return &caps
}

func (r rules) defaultEscalation(sc corev1.SecurityContext) *bool {
	if r.forbidsEscalation() {
		return new(false)
	}

	// Kubernetes refuses such a container if it may not escalate.
	mustEscalate := ptr.Deref(sc.Privileged, false) || sc.Capabilities != nil && slices.Contains(sc.Capabilities.Add, "CAP_SYS_ADMIN")
	if mustEscalate || r.DefaultAllowPrivilegeEscalation == nil {
		return nil
	}
	return new(*r.DefaultAllowPrivilegeEscalation)
}

// SeccompProfile returns the profile that a constraint means by a name, or nil if there is none.
func SeccompProfile(name string) *corev1.SeccompProfile {
	file, local := strings.CutPrefix(name, "localhost/")
	switch {
	case name == "runtime/default" || name == "docker/default":
		return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	case name == "unconfined":
		return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeUnconfined}
	case local && file != "":
		return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeLocalhost, LocalhostProfile: &file}
	}
	return nil
}

func seccompName(profile *corev1.SeccompProfile) string {
	switch {
	case profile == nil:
		return ""
	case profile.Type == corev1.SeccompProfileTypeRuntimeDefault:
		return "runtime/default"
	case profile.Type == corev1.SeccompProfileTypeLocalhost:
		return "localhost/" + ptr.Deref(profile.LocalhostProfile, "")
	}
	return "unconfined"
}
