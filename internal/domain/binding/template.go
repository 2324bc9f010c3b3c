package binding

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func containers(t *corev1.PodTemplateSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{t.Spec.InitContainers, t.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func takes(secret string) func(corev1.EnvFromSource) bool {
	return func(from corev1.EnvFromSource) bool { return from.SecretRef != nil && from.SecretRef.Name == secret }
}

// prefixOf reports whether any container takes the whole Secret as variables, and under which prefix.
func prefixOf(t *corev1.PodTemplateSpec, secret string) (prefix string, taken bool) {
	for _, c := range containers(t) {
		if i := slices.IndexFunc(c.EnvFrom, takes(secret)); i >= 0 {
			return c.EnvFrom[i].Prefix, true
		}
	}
	return "", false
}

// give makes each container take the whole Secret as variables.
func give(t *corev1.PodTemplateSpec, secret, prefix string) {
	for _, c := range containers(t) {
		if i := slices.IndexFunc(c.EnvFrom, takes(secret)); i >= 0 {
			c.EnvFrom[i].Prefix = prefix
			continue
		}
		source := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}
		c.EnvFrom = append(c.EnvFrom, corev1.EnvFromSource{Prefix: prefix, SecretRef: source})
	}
}

func takeAway(t *corev1.PodTemplateSpec, secret string) {
	for _, c := range containers(t) {
		c.EnvFrom = slices.DeleteFunc(c.EnvFrom, takes(secret))
	}
}

// mounts returns the names of the volumes that hold a Secret.
func mounts(t *corev1.PodTemplateSpec, secret string) (names []string) {
	projects := func(p corev1.VolumeProjection) bool { return p.Secret != nil && p.Secret.Name == secret }
	for _, v := range t.Spec.Volumes {
		if v.Secret != nil && v.Secret.SecretName == secret || v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, projects) {
			names = append(names, v.Name)
		}
	}
	return names
}

// copies reports whether a container gets a copy of a Secret's values when it starts: in a variable,
// or in a file that is mounted by subPath. A whole volume follows the Secret by itself.
func copies(t *corev1.PodTemplateSpec, secret string) bool {
	volumes := mounts(t, secret)
	inVariable := func(e corev1.EnvVar) bool {
		return e.ValueFrom != nil && e.ValueFrom.SecretKeyRef != nil && e.ValueFrom.SecretKeyRef.Name == secret
	}
	inFile := func(m corev1.VolumeMount) bool {
		return m.SubPath+m.SubPathExpr != "" && slices.Contains(volumes, m.Name)
	}

	return slices.ContainsFunc(containers(t), func(c *corev1.Container) bool {
		return slices.ContainsFunc(c.EnvFrom, takes(secret)) || slices.ContainsFunc(c.Env, inVariable) || slices.ContainsFunc(c.VolumeMounts, inFile)
	})
}

// Carry prepares a rollback from the current pod template to a restored one. The restored one gets
// the bindings that the app has now, and loses the Secrets that are gone, without which it could not start.
func Carry(ctx context.Context, c client.Reader, namespace string, current, restored *corev1.PodTemplateSpec) error {
	bindings, err := List(ctx, c, namespace, "")
	if err != nil && !absent(err) {
		return err
	}
	for _, b := range bindings {
		if prefix, taken := prefixOf(current, SecretName(b)); taken {
			give(restored, SecretName(b), prefix)
		}
	}

	for _, container := range containers(restored) {
		for _, from := range slices.Clone(container.EnvFrom) {
			if from.SecretRef == nil || ptr.Deref(from.SecretRef.Optional, false) || copies(current, from.SecretRef.Name) {
				continue
			}
			exists, err := secretExists(ctx, c, namespace, from.SecretRef.Name)
			if err != nil {
				return err
			}
			if !exists {
				takeAway(restored, from.SecretRef.Name)
			}
		}
	}
	return nil
}

func secretExists(ctx context.Context, c client.Reader, namespace, name string) (bool, error) {
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &corev1.Secret{})
	return err == nil, client.IgnoreNotFound(err)
}
