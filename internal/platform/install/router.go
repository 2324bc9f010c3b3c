package install

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/platform/certificate"
)

// RouterName is the name of the router's Deployment. Its Service and rights are among the manifests of routes.
const RouterName = "slipway-router"

// routerWorkload returns what runs the router, from the platform's image and under the same restrictions.
func routerWorkload(image string, v Values) []any {
	pod := podSpec(image, v)
	pod.ServiceAccountName = "router"
	pod.Containers = []corev1.Container{routerContainer(pod.Containers[0])}
	// The platform writes the Secret as it starts, and the pods wait for that.
	pod.Volumes = []corev1.Volume{{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: certificate.RouterSecretName}}}}
	pod.Affinity = spreadOverNodes(RouterName)

	return []any{deployment(RouterName, pod), disruptionBudget(RouterName)}
}

func routerContainer(platform corev1.Container) corev1.Container {
	return corev1.Container{
		Name: "router", Image: platform.Image, ImagePullPolicy: platform.ImagePullPolicy,
		Args:  []string{"router", "--cert-dir=/etc/slipway/tls"},
		Ports: []corev1.ContainerPort{{Name: RouterPort, ContainerPort: 8080}, {Name: RouterTLSPort, ContainerPort: 8443}},
		// The port opens once the routes are known, and stays open while the API is away.
		ReadinessProbe: &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString(RouterPort)}}, PeriodSeconds: 1, TimeoutSeconds: 5,
		},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("64Mi"),
		}},
		Lifecycle: platform.Lifecycle, SecurityContext: platform.SecurityContext, TerminationMessagePolicy: platform.TerminationMessagePolicy,
		VolumeMounts: []corev1.VolumeMount{{Name: "tls", MountPath: "/etc/slipway/tls", ReadOnly: true}},
	}
}

// RouterAvailable fails while no pod of the router is ready.
func RouterAvailable(ctx context.Context, kube kubernetes.Interface) error {
	deployment, err := kube.AppsV1().Deployments(Namespace).Get(ctx, RouterName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading the router's Deployment: %w", err)
	}
	if deployment.Status.AvailableReplicas == 0 {
		return errors.New("no pod of the router is ready")
	}
	return nil
}
