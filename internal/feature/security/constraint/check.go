package constraint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

const podContext = "spec.securityContext"

// faults are what a constraint holds against a pod.
type faults struct {
	// reasons have the words and the paths of OpenShift's, which people and tools search for.
	reasons field.ErrorList
	// changes would together have the pod admitted. They name fields by their real paths.
	changes []string
}

func (f *faults) add(reason *field.Error, changes ...string) {
	f.reasons = append(f.reasons, reason)
	for _, change := range changes {
		if !slices.Contains(f.changes, change) {
			f.changes = append(f.changes, change)
		}
	}
}

// remove is the usual change: the constraint fills in what a pod leaves open.
func remove(path ...string) string { return "remove " + strings.Join(path, ".") }

// check finds every fault of a pod as it stands.
func (r rules) check(pod *corev1.Pod) faults {
	var f faults
	shared := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	at := field.NewPath(".spec", "securityContext")

	r.checkGroups(&f, at, shared)
	r.checkSELinux(&f, at, podContext, shared.SELinuxOptions)
	r.checkSeccomp(&f, at, podContext, shared.SeccompProfile)
	r.checkSysctls(&f, at, shared.Sysctls)
	r.checkHost(&f, at, &pod.Spec)
	r.checkVolumes(&f, pod.Spec.Volumes)

	for _, c := range containersOf(pod) {
		r.checkContainer(&f, c, shared)
	}
	return f
}

func (r rules) checkGroups(f *faults, at *field.Path, shared corev1.PodSecurityContext) {
	check := func(name string, allowed []securityv1.IDRange, groups []int64) {
		if allowed == nil {
			return
		}
		if len(groups) == 0 {
			f.add(field.Invalid(at.Child(name), groups, "unable to validate empty groups against required ranges"))
		}
		for _, group := range groups {
			if !within(allowed, group) {
				f.add(field.Invalid(at.Child(name), groups, fmt.Sprintf("%d is not an allowed group", group)), remove(podContext, name))
			}
		}
	}

	var fsGroup []int64
	if shared.FSGroup != nil {
		fsGroup = []int64{*shared.FSGroup}
	}
	check("fsGroup", r.fsGroups, fsGroup)
	check("supplementalGroups", r.supplementalGroups, shared.SupplementalGroups)
}

func (r rules) checkSELinux(f *faults, at *field.Path, path string, given *corev1.SELinuxOptions) {
	if r.selinux == nil {
		return
	}
	if given == nil {
		f.add(field.Required(at.Child("seLinuxOptions"), ""))
		return
	}

	for _, part := range []struct{ name, got, want string }{
		{"level", given.Level, r.selinux.Level}, {"role", given.Role, r.selinux.Role},
		{"type", given.Type, r.selinux.Type}, {"user", given.User, r.selinux.User},
	} {
		if part.got != part.want && (part.name != "level" || !sameLevel(part.got, part.want)) {
			f.add(field.Invalid(at.Child("seLinuxOptions", part.name), part.got, "must be "+part.want), remove(path, "seLinuxOptions"))
		}
	}
}

// sameLevel disregards the order of a level's categories.
func sameLevel(a, b string) bool {
	sensitivityA, categoriesA, _ := strings.Cut(a, ":")
	sensitivityB, categoriesB, _ := strings.Cut(b, ":")
	return sensitivityA == sensitivityB && sets.New(strings.Split(categoriesA, ",")...).Equal(sets.New(strings.Split(categoriesB, ",")...))
}

func (r rules) checkSeccomp(f *faults, at *field.Path, path string, given *corev1.SeccompProfile) {
	name, at := seccompName(given), at.Child("seccompProfile")
	listed := slices.ContainsFunc(r.SeccompProfiles, func(allowed string) bool {
		return allowed == "*" || seccompName(SeccompProfile(allowed)) == name
	})

	switch none := len(r.SeccompProfiles) == 0; {
	case listed || none && given == nil:
	case none:
		f.add(field.Forbidden(at, "seccomp may not be set"), remove(path, "seccompProfile"))
	default:
		detail := fmt.Sprintf("%s is not an allowed seccomp profile. Valid values are %v", name, r.SeccompProfiles)
		f.add(field.Forbidden(at, detail), remove(path, "seccompProfile"))
	}
}

// safeSysctls are those that Kubernetes keeps within a pod.
var safeSysctls = sets.New(
	"kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports", "net.ipv4.ip_unprivileged_port_start",
	"net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes",
	"net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_rmem", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem",
)

func (r rules) checkSysctls(f *faults, at *field.Path, sysctls []corev1.Sysctl) {
	for i, sysctl := range sysctls {
		// Kubernetes takes slashes for dots.
		name := strings.ReplaceAll(sysctl.Name, "/", ".")
		matches := func(pattern string) bool {
			prefix, open := strings.CutSuffix(strings.ReplaceAll(pattern, "/", "."), "*")
			return name == prefix || open && strings.HasPrefix(name, prefix)
		}

		at, change := at.Child("sysctls").Index(i), remove(podContext, fmt.Sprintf("sysctls[%d]", i))
		if slices.ContainsFunc(r.ForbiddenSysctls, matches) {
			f.add(field.Forbidden(at, fmt.Sprintf("sysctl %q is not allowed", sysctl.Name)), change)
		} else if !safeSysctls.Has(name) && !slices.ContainsFunc(r.AllowedUnsafeSysctls, matches) {
			f.add(field.Forbidden(at, fmt.Sprintf("unsafe sysctl %q is not allowed", sysctl.Name)), change)
		}
	}
}

func (r rules) checkHost(f *faults, at *field.Path, spec *corev1.PodSpec) {
	for _, host := range []struct {
		field, words   string
		asked, allowed bool
	}{
		{"hostNetwork", "Host network", spec.HostNetwork, r.AllowHostNetwork},
		{"hostPID", "Host PID", spec.HostPID, r.AllowHostPID},
		{"hostIPC", "Host IPC", spec.HostIPC, r.AllowHostIPC},
	} {
		if host.asked && !host.allowed {
			f.add(field.Invalid(at.Child(host.field), true, host.words+" is not allowed to be used"), remove("spec", host.field))
		}
	}

	if r.UserNamespaceLevel == securityv1.NamespaceLevelRequirePod && ptr.Deref(spec.HostUsers, true) {
		f.add(field.Invalid(at.Child("hostUsers"), spec.HostUsers, "Host Users must be set to false"), "set spec.hostUsers to false")
	}
}

func (r rules) checkContainer(f *faults, c container, shared corev1.PodSecurityContext) {
	sc := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
	at, path := field.NewPath("."+c.path.String()), "spec."+c.path.String()+".securityContext"

	r.checkUser(f, at, path, sc, shared)
	if sc.SELinuxOptions != nil {
		r.checkSELinux(f, at, path, sc.SELinuxOptions)
	}
	if sc.SeccompProfile != nil {
		r.checkSeccomp(f, at, path, sc.SeccompProfile)
	}
	r.checkCapabilities(f, at, path, ptr.Deref(sc.Capabilities, corev1.Capabilities{}))

	if ptr.Deref(sc.Privileged, false) && !r.AllowPrivilegedContainer {
		f.add(field.Invalid(at.Child("privileged"), true, "Privileged containers are not allowed"), remove(path, "privileged"))
	}
	if ptr.Deref(sc.AllowPrivilegeEscalation, true) && r.forbidsEscalation() {
		f.add(field.Invalid(at.Child("allowPrivilegeEscalation"), true, "Allowing privilege escalation for containers is not allowed"),
			remove(path, "allowPrivilegeEscalation"))
	}
	if !ptr.Deref(sc.ReadOnlyRootFilesystem, false) && r.ReadOnlyRootFilesystem {
		f.add(field.Invalid(at.Child("readOnlyRootFilesystem"), false, "ReadOnlyRootFilesystem must be set to true"), remove(path, "readOnlyRootFilesystem"))
	}

	for i, port := range c.Ports {
		if port.HostPort > 0 && !r.AllowHostPorts {
			f.add(field.Invalid(at.Child("hostPort"), port.HostPort, "Host ports are not allowed to be used"),
				remove("spec", c.path.Child("ports").Index(i).String(), "hostPort"))
		}
	}
}

func (r rules) checkUser(f *faults, at *field.Path, path string, sc corev1.SecurityContext, shared corev1.PodSecurityContext) {
	// The pod's value takes the place of a container's that is removed, so it must go too if it is as bad.
	removals := func(name string, inContainer, inPod bool) (changes []string) {
		if inContainer {
			changes = append(changes, remove(path, name))
		}
		if inPod {
			changes = append(changes, remove(podContext, name))
		}
		return changes
	}
	badUser := func(id *int64) bool {
		return id != nil && (r.uids != nil && !within([]securityv1.IDRange{*r.uids}, *id) || r.needsNonRoot() && *id == 0)
	}
	mayBeRoot := func(nonRoot *bool) bool { return r.needsNonRoot() && !ptr.Deref(nonRoot, true) }

	user, nonRoot := cmp.Or(sc.RunAsUser, shared.RunAsUser), cmp.Or(sc.RunAsNonRoot, shared.RunAsNonRoot)
	switch {
	case user == nil && r.uids != nil:
		f.add(field.Required(at.Child("runAsUser"), ""))
	case user == nil && nonRoot == nil && r.needsNonRoot():
		f.add(field.Required(at.Child("runAsNonRoot"), "must be true"))
	case badUser(user):
		f.add(field.Invalid(at.Child("runAsUser"), *user, r.allowedUsers()), removals("runAsUser", badUser(sc.RunAsUser), badUser(shared.RunAsUser))...)
	}

	if mayBeRoot(nonRoot) {
		f.add(field.Invalid(at.Child("runAsNonRoot"), false, "must be true"),
			removals("runAsNonRoot", mayBeRoot(sc.RunAsNonRoot), mayBeRoot(shared.RunAsNonRoot))...)
	}
}

func (r rules) allowedUsers() string {
	switch {
	case r.uids == nil:
		return "running with the root UID is forbidden"
	case r.RunAsUser.Type == securityv1.RunAsUserStrategyMustRunAs:
		return fmt.Sprintf("must be: %d", r.uids.Min)
	}
	return fmt.Sprintf("must be in the ranges: [%d, %d]", r.uids.Min, r.uids.Max)
}

func (r rules) checkCapabilities(f *faults, at *field.Path, path string, caps corev1.Capabilities) {
	if slices.Contains(r.AllowedCapabilities, securityv1.AllowAllCapabilities) {
		return
	}

	for _, name := range caps.Add {
		if !slices.Contains(r.AllowedCapabilities, name) && !slices.Contains(r.DefaultAddCapabilities, name) {
			f.add(field.Invalid(at.Child("capabilities", "add"), string(name), "capability may not be added"),
				fmt.Sprintf("remove %s from %s.capabilities.add", name, path))
		}
	}
	for _, name := range r.RequiredDropCapabilities {
		if !slices.Contains(caps.Drop, name) {
			f.add(field.Invalid(at.Child("capabilities", "drop"), caps.Drop, string(name)+" is required to be dropped but was not found"))
		}
	}
}
