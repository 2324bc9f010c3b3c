// Package buildpod makes the pod of a build and its ticket, and reads how such a pod is doing.
package buildpod

import (
	"cmp"
	"runtime"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/builds/builderimage"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
)

const (
	defaultDeadline = 7 * 24 * time.Hour
	gateUser        = 1001
)

// stepCapabilities are what package managers need. All are within Pod Security's baseline.
var stepCapabilities = []corev1.Capability{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETUID", "SYS_CHROOT",
}

func childOf(build *buildv1.Build, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: build.Namespace, Name: name,
		Labels:          map[string]string{buildv1.BuildLabel: buildspec.LabelValue(build.Name)},
		Annotations:     map[string]string{buildv1.BuildAnnotation: build.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(build, buildspec.BuildKind)},
	}
}

// New returns the pod of a build. registryCA is the authority of the registry's certificate.
//
// It has no init container, no probe, and no volume unless the build asks for one, since the kubelet waits on each of these.
func New(build *buildv1.Build, images builderimage.Names, registryCA []byte) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: childOf(build, buildspec.PodName(build)), Spec: corev1.PodSpec{
		ServiceAccountName:            build.Spec.ServiceAccount,
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		RestartPolicy:                 corev1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64(1)),
		ActiveDeadlineSeconds:         cmp.Or(build.Spec.CompletionDeadlineSeconds, new(int64(defaultDeadline.Seconds()))),
		NodeSelector:                  labels.Merge(labels.Set{corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH}, labels.Set(build.Spec.NodeSelector)),
		SecurityContext:               &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
	}}
	pod.Annotations["kubectl.kubernetes.io/default-container"] = buildjob.BuildContainer

	steps := stepsContainer(build, images)
	for _, volume := range buildspec.SharedOf(build.Spec.Strategy).Volumes {
		source := corev1.VolumeSource{Secret: volume.Source.Secret, ConfigMap: volume.Source.ConfigMap, CSI: volume.Source.CSI}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume.Name, VolumeSource: source})
		for _, mount := range volume.Mounts {
			steps.VolumeMounts = append(steps.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: mount.DestinationPath, ReadOnly: true})
		}
	}

	// The kubelet starts these in order, so the gate fetches while the other is being made.
	pod.Spec.Containers = []corev1.Container{gateContainer(build, images.Gate, registryCA), steps}
	return pod
}

func container(build *buildv1.Build, name, image string, env ...corev1.EnvVar) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{buildjob.Program, name},
		Env:       append(env, corev1.EnvVar{Name: "TMPDIR", Value: buildjob.TempDir}),
		Resources: *build.Spec.Resources.DeepCopy(),
	}
}

func gateContainer(build *buildv1.Build, image string, registryCA []byte) corev1.Container {
	ticket := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: ticketName(build)}, Key: ticketKey}
	gate := container(build, buildjob.GateContainer, image,
		corev1.EnvVar{Name: buildjob.TicketVar, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: ticket}},
		corev1.EnvVar{Name: buildjob.RegistryVar, Value: imagestream.Registry},
		corev1.EnvVar{Name: buildjob.RegistryCAVar, Value: string(registryCA)},
		corev1.EnvVar{Name: "SSL_CERT_FILE", Value: buildjob.Authorities},
	)

	gate.SecurityContext = &corev1.SecurityContext{
		RunAsUser: new(int64(gateUser)), RunAsGroup: new(int64(gateUser)), RunAsNonRoot: new(true),
		AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	return gate
}

func stepsContainer(build *buildv1.Build, images builderimage.Names) corev1.Container {
	steps := container(build, buildjob.BuildContainer, images.Build,
		corev1.EnvVar{Name: buildjob.RootVar, Value: images.Root},
		// The engine opens no connection, so it need not load the base image's authorities as it starts.
		corev1.EnvVar{Name: "SSL_CERT_FILE", Value: "/dev/null"},
		corev1.EnvVar{Name: "SSL_CERT_DIR", Value: buildjob.TempDir},
	)

	steps.SecurityContext = &corev1.SecurityContext{
		RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)),
		// A Dockerfile may be root anyway. An S2I script must not become root through a setuid program.
		AllowPrivilegeEscalation: new(build.Spec.Strategy.DockerStrategy != nil),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: stepCapabilities},
	}
	return steps
}
