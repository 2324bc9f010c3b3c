package configs

import (
	"iter"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Containers yields the init containers and the containers of a pod.
func Containers(pod *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// Container returns the container or init container with the given name, or nil.
func Container(pod *corev1.PodSpec, name string) *corev1.Container {
	for c := range Containers(pod) {
		if c.Name == name {
			return c
		}
	}
	return nil
}

// defaultPod sets Kubernetes' long-standing pod defaults, so that a manifest that spells one out
// equals a manifest that does not. The host adds any others to the replication controller alone,
// which is why upgrading Kubernetes never looks like a changed template.
func defaultPod(pod *corev1.PodSpec) {
	orValue(&pod.RestartPolicy, corev1.RestartPolicyAlways)
	orValue(&pod.DNSPolicy, corev1.DNSClusterFirst)
	orValue(&pod.SchedulerName, corev1.DefaultSchedulerName)
	orPointer(&pod.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	orPointer(&pod.SecurityContext, corev1.PodSecurityContext{})
	orValue(&pod.ServiceAccountName, pod.DeprecatedServiceAccount)
	pod.DeprecatedServiceAccount = pod.ServiceAccountName
	for c := range Containers(pod) {
		defaultContainer(c)
	}
	for i := range pod.Volumes {
		defaultVolume(&pod.Volumes[i].VolumeSource)
	}
}

func defaultContainer(c *corev1.Container) {
	orValue(&c.ImagePullPolicy, pullPolicy(c.Image))
	orValue(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	orValue(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		orValue(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil && env.ValueFrom.FieldRef != nil {
			orValue(&env.ValueFrom.FieldRef.APIVersion, "v1")
		}
	}
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if probe == nil {
			continue
		}
		orValue(&probe.TimeoutSeconds, 1)
		orValue(&probe.PeriodSeconds, 10)
		orValue(&probe.SuccessThreshold, 1)
		orValue(&probe.FailureThreshold, 3)
		if get := probe.HTTPGet; get != nil {
			orValue(&get.Path, "/")
			orValue(&get.Scheme, corev1.URISchemeHTTP)
		}
	}
}

func pullPolicy(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(strings.TrimSpace(image), "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || name != "" && !tagged && !pinned {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func defaultVolume(v *corev1.VolumeSource) {
	switch {
	case *v == corev1.VolumeSource{}:
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case v.Secret != nil:
		orPointer(&v.Secret.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
	case v.ConfigMap != nil:
		orPointer(&v.ConfigMap.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode)
	case v.DownwardAPI != nil:
		orPointer(&v.DownwardAPI.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
	case v.Projected != nil:
		orPointer(&v.Projected.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)
	}
}
