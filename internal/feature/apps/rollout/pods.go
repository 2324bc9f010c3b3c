package rollout

import (
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	"github.com/openshift/library-go/pkg/build/naming"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/kube/corepod"
)

// Deployer is the project's service account that custom deployers and tagImages hooks act as.
const Deployer = "deployer"

// hookPod returns the pod for the present stage's hook, modelled on a container of the revision.
func (r *run) hookPod(hook *appsv1.LifecycleHook) *corev1.Pod {
	exec, app := hook.ExecNewPod, r.snapshot.Spec.Template.Spec.DeepCopy()
	model := configs.Container(app, exec.ContainerName)
	c := corev1.Container{
		Name:            "lifecycle",
		Image:           strings.TrimSpace(model.Image),
		ImagePullPolicy: model.ImagePullPolicy,
		Command:         exec.Command,
		WorkingDir:      model.WorkingDir,
		Env:             corepod.MergeEnv(model.Env, exec.Env),
		Resources:       corev1.ResourceRequirements{Requests: model.Resources.Requests, Limits: model.Resources.Limits},
		SecurityContext: model.SecurityContext,
		VolumeMounts:    slices.DeleteFunc(model.VolumeMounts, func(m corev1.VolumeMount) bool { return !slices.Contains(exec.Volumes, m.Name) }),
	}
	if len(c.Resources.Requests)+len(c.Resources.Limits) == 0 {
		c.Resources = r.strategy.Resources
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil && env.ValueFrom.ResourceFieldRef != nil {
			env.ValueFrom.ResourceFieldRef.ContainerName = c.Name
		}
	}
	pod := r.helperPod(naming.GetPodName(r.latest.Name, "hook-"+string(r.record.Stage)), c)
	pod.Spec.Volumes = slices.DeleteFunc(app.Volumes, func(v corev1.Volume) bool { return !slices.Contains(exec.Volumes, v.Name) })
	pod.Spec.AutomountServiceAccountToken = app.AutomountServiceAccountToken
	if hook.FailurePolicy == appsv1.LifecycleHookFailurePolicyRetry {
		pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	}
	return pod
}

// customPod returns the pod that carries out a custom strategy.
func (r *run) customPod() *corev1.Pod {
	params := r.strategy.CustomParams
	c := corev1.Container{
		Name:      "deployment",
		Image:     params.Image,
		Command:   params.Command,
		Resources: r.strategy.Resources,
		Env: corepod.MergeEnv([]corev1.EnvVar{
			{Name: "KUBERNETES_MASTER", Value: "https://kubernetes.default.svc"},
			{Name: "OPENSHIFT_MASTER", Value: "https://kubernetes.default.svc"},
			{Name: "BEARER_TOKEN_FILE", Value: "/var/run/secrets/kubernetes.io/serviceaccount/token"},
		}, params.Environment),
	}
	// A strategy has no security context of its own. The app's is one that the namespace admits.
	if app := r.snapshot.Spec.Template.Spec.Containers; len(app) > 0 {
		c.SecurityContext = app[0].SecurityContext
	}
	pod := r.helperPod(appsutil.DeployerPodNameForDeployment(r.latest.Name), c)
	pod.Spec.ServiceAccountName = Deployer
	return pod
}

// helperPod holds nothing that its author could not put in a pod of their own, and goes through the
// namespace's admission like any other.
func (r *run) helperPod(name string, c corev1.Container) *corev1.Pod {
	app := &r.snapshot.Spec.Template.Spec
	c.Env = corepod.MergeEnv(c.Env, []corev1.EnvVar{
		{Name: "OPENSHIFT_DEPLOYMENT_NAME", Value: r.latest.Name},
		{Name: "OPENSHIFT_DEPLOYMENT_NAMESPACE", Value: r.latest.Namespace},
	})
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Namespace:   r.latest.Namespace,
			Labels:      labels.Merge(r.strategy.Labels, labels.Set{appsv1.DeployerPodForDeploymentLabel: r.latest.Name}),
			Annotations: labels.Merge(r.strategy.Annotations, labels.Set{appsv1.DeploymentAnnotation: r.latest.Name}),
			// Kubernetes would take a controller's reference off a pod that its selector does not match.
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ReplicationController", Name: r.latest.Name, UID: r.latest.UID}},
		},
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{c},
			RestartPolicy:                 corev1.RestartPolicyNever,
			SchedulingGates:               []corev1.PodSchedulingGate{gate},
			ActiveDeadlineSeconds:         r.strategy.ActiveDeadlineSeconds,
			TerminationGracePeriodSeconds: ptr.To[int64](10),
			SecurityContext:               app.SecurityContext,
			ImagePullSecrets:              app.ImagePullSecrets,
			NodeSelector:                  app.NodeSelector,
			Tolerations:                   app.Tolerations,
			RuntimeClassName:              app.RuntimeClassName,
			HostAliases:                   app.HostAliases,
			DNSPolicy:                     app.DNSPolicy,
			DNSConfig:                     app.DNSConfig,
		},
	}
}
