// Package corepod has the rules about pods that Kubernetes keeps in its own internal packages.
package corepod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Ended reports whether none of a pod's containers will run again.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// MergeEnv returns env with overrides in place of the variables of the same names. The order is
// kept, as a variable may refer to earlier ones.
func MergeEnv(env, overrides []corev1.EnvVar) []corev1.EnvVar {
	env = slices.Clone(env)
	for _, v := range overrides {
		if i := slices.IndexFunc(env, func(e corev1.EnvVar) bool { return e.Name == v.Name }); i >= 0 {
			env[i] = v
		} else {
			env = append(env, v)
		}
	}
	return env
}
