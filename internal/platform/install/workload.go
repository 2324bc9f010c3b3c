package install

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// PodUser is the user and group that the platform runs as in a pod.
	PodUser = 65532

	replicas   = 2
	dataClaim  = "slipway-data"
	valuesName = "slipway-values"
	valuesKey  = "values.yaml"
)

func own(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: Namespace, Name: name} }

// workload returns what runs the platform in pods.
func workload(image string, v Values) []any {
	storage := v.Registry.Storage
	storage.AccessMode = cmp.Or(storage.AccessMode, corev1.ReadWriteOnce)
	pod := podSpec(image, v)

	if storage.AccessMode != corev1.ReadWriteOnce {
		pod.Affinity = spreadOverNodes(Name)
		return []any{claim(storage), disruptionBudget(Name), deployment(Name, pod)}
	}

	// One node holds the volume. A disruption budget would then keep that node from ever draining.
	pod.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{sameNode(Name)},
	}}
	return []any{claim(storage), deployment(Name, pod)}
}

// podLabels are those of the pods of the named Deployment.
func podLabels(name string) labels.Set { return labels.Set{"app.kubernetes.io/name": name} }

func podSelector(name string) *metav1.LabelSelector {
	return metav1.SetAsLabelSelector(podLabels(name))
}

func deployment(name string, pod corev1.PodSpec) *appsv1.Deployment {
	return &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: own(name),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)), Selector: podSelector(name),
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: podLabels(name)}, Spec: pod},
		},
	}
}

func disruptionBudget(name string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		TypeMeta: metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"}, ObjectMeta: own(name),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: podSelector(name), MaxUnavailable: new(intstr.FromInt32(1)), UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}

func sameNode(name string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{LabelSelector: podSelector(name), TopologyKey: corev1.LabelHostname}
}

func spreadOverNodes(name string) *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: sameNode(name)}},
	}}
}

func claim(storage Storage) *corev1.PersistentVolumeClaim {
	if storage.Size.IsZero() {
		storage.Size = resource.MustParse("20Gi")
	}
	claim := &corev1.PersistentVolumeClaim{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}, ObjectMeta: own(dataClaim),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{storage.AccessMode},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: storage.Size}},
		},
	}
	if storage.StorageClassName != "" {
		claim.Spec.StorageClassName = &storage.StorageClassName
	}
	return claim
}

func podSpec(image string, v Values) corev1.PodSpec {
	pod := corev1.PodSpec{
		ServiceAccountName: Name,
		PriorityClassName:  "system-cluster-critical", // While it is down, no namespace can finish deleting.
		EnableServiceLinks: new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(PodUser)), RunAsGroup: new(int64(PodUser)),
			FSGroup: new(int64(PodUser)), FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{container(image, v)},
		Volumes: []corev1.Volume{
			{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
				LocalObjectReference: corev1.LocalObjectReference{Name: "slipway-config"},
			}}},
			{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: dataClaim}}},
			// In memory, since it holds keys.
			{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}},
		},
	}
	for _, name := range v.ImagePullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	return pod
}

func container(image string, v Values) corev1.Container {
	probe := func(path string, period, failures int32) *corev1.Probe {
		get := &corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTPS, Port: intstr.FromString(APIPort), Path: path}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: period, FailureThreshold: failures, TimeoutSeconds: 5}
	}
	c := corev1.Container{
		Name: Name, Image: image,
		Args:          []string{"serve", "--config=/etc/slipway/config.yaml", "--state-dir=/var/lib/slipway"},
		StartupProbe:  probe("/livez", 1, 300),
		LivenessProbe: probe("/livez", 10, 6),
		// The "platform" check goes through kube-apiserver, which reaches only pods that are ready.
		ReadinessProbe: probe("/readyz?exclude=platform", 2, 3),
		// Go on serving until the Services have let go of the pod.
		Lifecycle:                &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 3}}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("200Mi"),
		}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		VolumeMounts: []corev1.VolumeMount{
			{Name: "config", MountPath: "/etc/slipway", ReadOnly: true},
			{Name: "data", MountPath: "/var/lib/slipway"},
			{Name: "tmp", MountPath: "/tmp"},
		},
	}
	if v.AppsDomain != "" {
		c.Args = append(c.Args, "--apps-domain="+v.AppsDomain)
	}
	for _, name := range slices.Sorted(maps.Keys(PodPorts)) {
		c.Ports = append(c.Ports, corev1.ContainerPort{Name: name, ContainerPort: PodPorts[name]})
	}
	return c
}
