package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	kubeapps "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/domain/migration"
)

// originAnnotation, on the Deployment, holds an origin.
const originAnnotation = "slipway.io/migrated-from"

// An origin is what a later run must know of the config, and what of it would otherwise be lost.
type origin struct {
	UID types.UID `json:"uid"`
	// Replicas is from before a Recreate config was scaled to 0.
	Replicas int32                     `json:"replicas"`
	Strategy appsv1.DeploymentStrategy `json:"strategy"`
}

type plan struct {
	config     *appsv1.DeploymentConfig
	deployment *kubeapps.Deployment
	replicas   int32
}

// exclusive reports whether the old pods must be gone before the new ones start.
func (p *plan) exclusive() bool {
	return p.deployment.Spec.Strategy.Type == kubeapps.RecreateDeploymentStrategyType
}

// plan changes nothing. It fails if the migration would lose something that --force has not given up.
func (o *options) plan(ctx context.Context, config *appsv1.DeploymentConfig) (*plan, error) {
	deployment, differences, err := convert(config)
	if err != nil {
		return nil, err
	}
	p := &plan{config: config, deployment: deployment}
	resumed, err := o.readOrigin(ctx, p)
	if err != nil {
		return nil, err
	}

	for _, difference := range differences {
		fmt.Fprintln(o.ErrOut, "Warning:", difference)
	}
	refusal := errors.Join(o.checkConfig(ctx, config), o.checkServices(ctx, p))
	if !o.force && !resumed && slices.ContainsFunc(differences, func(d migration.Difference) bool { return d.Serious }) {
		refusal = errors.Join(refusal, fmt.Errorf("a Deployment cannot do all that dc/%s does; take the ways out above, or give them up with --force", o.name))
	}
	if !resumed {
		refusal = errors.Join(refusal, o.client.Create(ctx, deployment.DeepCopy(), client.DryRunAll))
	}

	if o.dryRun {
		return p, errors.Join(refusal, new(printers.YAMLPrinter).PrintObj(deployment, o.Out))
	}
	return p, refusal
}

func convert(config *appsv1.DeploymentConfig) (*kubeapps.Deployment, []migration.Difference, error) {
	original, err := connect.Unstructured(config)
	if err != nil {
		return nil, nil, err
	}

	converted, differences, err := migration.ToDeployment(original)
	if err != nil {
		return nil, nil, err
	}

	if config.Labels["app.kubernetes.io/managed-by"] == "Helm" {
		differences = append(differences, migration.Difference{
			Field: "Belonging to a Helm release", Advice: "the next upgrade would make the config again, so change the chart as well", Serious: true,
		})
	}

	deployment := &kubeapps.Deployment{}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(converted.Object, deployment)
	for _, owner := range config.OwnerReferences {
		owner.BlockOwnerDeletion = nil // Setting it takes a right on the owner.
		deployment.OwnerReferences = append(deployment.OwnerReferences, owner)
	}
	return deployment, differences, err
}

// readOrigin fills in the plan's replicas and its Deployment's origin. It reports whether an earlier run has begun.
func (o *options) readOrigin(ctx context.Context, p *plan) (resumed bool, err error) {
	var existing kubeapps.Deployment
	err = o.client.Get(ctx, o.client.Key(o.name), &existing)
	if client.IgnoreNotFound(err) != nil {
		return false, err
	}

	from := origin{UID: p.config.UID, Replicas: p.config.Spec.Replicas, Strategy: p.config.Spec.Strategy}
	if resumed = err == nil; resumed {
		var earlier origin
		if json.Unmarshal([]byte(existing.Annotations[originAnnotation]), &earlier) != nil || earlier.UID != from.UID {
			return false, fmt.Errorf("there is a deployment/%s already, which was not made from this config", o.name)
		}
		if p.exclusive() && from.Replicas == 0 {
			from.Replicas = earlier.Replicas
		}
	}

	p.replicas, p.deployment.Spec.Replicas = from.Replicas, &from.Replicas
	text, err := json.Marshal(from)
	metav1.SetMetaDataAnnotation(&p.deployment.ObjectMeta, originAnnotation, string(text))
	return resumed, err
}

func (o *options) checkConfig(ctx context.Context, config *appsv1.DeploymentConfig) error {
	if owner := metav1.GetControllerOf(config); owner != nil {
		return fmt.Errorf("dc/%s is controlled by the %s %q, which would make it again", o.name, owner.Kind, owner.Name)
	}
	if config.Spec.Paused {
		return fmt.Errorf("dc/%s is paused; resume it with `slipway rollout resume dc/%[1]s`", o.name)
	}

	var latest corev1.ReplicationController
	if err := o.client.Get(ctx, o.client.Key(appsutil.LatestDeploymentNameForConfig(config)), &latest); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !appsutil.IsTerminatedDeployment(&latest) {
		return fmt.Errorf("dc/%s is rolling out; wait for that with `slipway rollout status dc/%[1]s`", o.name)
	}
	return nil
}

// checkServices refuses a Service that leads to the config's pods, and would not lead to the Deployment's.
func (o *options) checkServices(ctx context.Context, p *plan) (refusal error) {
	pods, err := o.oldPods(ctx)
	if err != nil {
		return err
	}
	var services corev1.ServiceList
	if err := o.client.List(ctx, &services, client.InNamespace(o.client.Namespace)); err != nil {
		return err
	}

	for _, service := range services.Items {
		leadsToOld := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return selects(&service, pod.Labels) })
		if leadsToOld && !selects(&service, p.deployment.Spec.Template.Labels) {
			refusal = errors.Join(refusal, fmt.Errorf("service/%s selects %s, which the Deployment's pods would not have; select by the pod template's labels",
				service.Name, labels.Set(service.Spec.Selector)))
		}
	}
	return refusal
}

func selects(service *corev1.Service, podLabels labels.Set) bool {
	return len(service.Spec.Selector) > 0 && labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(podLabels)
}

// oldPods returns the pods of the config's revisions, those that are ending too. Their annotation outlasts their owners and labels.
func (o *options) oldPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := o.client.List(ctx, &pods, client.InNamespace(o.client.Namespace))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOf(&pod)
		return pod.Annotations[appsv1.DeploymentConfigAnnotation] != o.name || pod.Labels[appsv1.DeployerPodForDeploymentLabel] != "" ||
			owner != nil && owner.Kind != "ReplicationController"
	}), err
}
