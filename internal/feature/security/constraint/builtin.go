package constraint

import (
	"math"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psa "k8s.io/pod-security-admission/api"
)

// The names of the built-in constraints. These are not objects of the API, so no role can grant them.
const (
	BuildName  = "slipway-build"
	LegacyName = "slipway-legacy"
)

// Build admits the pod that the platform makes for a build: root inside, with no claim and nothing of the host.
func Build() *Constraint {
	c := baseline(BuildName)
	c.Volumes = append([]securityv1.FSType{securityv1.FSTypeCSI, securityv1.FSTypeImage}, trivialVolumes...)
	return c
}

// Legacy admits the pods of a project that is older than the constraints, within its Pod Security level, and changes nothing in them.
func Legacy(level psa.Level) *Constraint {
	c := baseline(LegacyName)
	if level == psa.LevelPrivileged {
		c.AllowPrivilegedContainer, c.AllowHostDirVolumePlugin = true, true
		c.AllowHostNetwork, c.AllowHostPorts, c.AllowHostPID, c.AllowHostIPC = true, true, true, true
		c.AllowedCapabilities, c.AllowedUnsafeSysctls = []corev1.Capability{securityv1.AllowAllCapabilities}, []string{"*"}
	}
	return c
}

func (r rules) legacy() bool { return r.Name == LegacyName }

// baseline comes before every other constraint. It leaves seccomp and SELinux to Pod Security admission.
func baseline(name string) *Constraint {
	return &Constraint{
		ObjectMeta:          metav1.ObjectMeta{Name: name},
		Priority:            new(int32(math.MaxInt32)),
		AllowedCapabilities: baselineCapabilities,
		Volumes:             []securityv1.FSType{securityv1.FSTypeAll},
		SeccompProfiles:     []string{"*"},
		RunAsUser:           securityv1.RunAsUserStrategyOptions{Type: securityv1.RunAsUserStrategyRunAsAny},
		SELinuxContext:      securityv1.SELinuxContextStrategyOptions{Type: securityv1.SELinuxStrategyRunAsAny},
		FSGroup:             securityv1.FSGroupStrategyOptions{Type: securityv1.FSGroupStrategyRunAsAny},
		SupplementalGroups:  securityv1.SupplementalGroupsStrategyOptions{Type: securityv1.SupplementalGroupsStrategyRunAsAny},
	}
}
