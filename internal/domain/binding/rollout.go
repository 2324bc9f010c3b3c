package binding

import (
	"context"
	"errors"
	"fmt"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// credentialsDomain starts the annotation of a pod template that names the credentials that it was last rolled out for.
const credentialsDomain = "credentials.slipway.io/"

// RollOut replaces the pods that hold a copy of a binding's earlier credentials. Repeating it with the
// same id rolls nothing out again. It returns the apps whose owners have turned rollouts off.
func RollOut(ctx context.Context, c client.Client, b *sc.ServiceBinding, id string) (waiting []App, err error) {
	all, err := workloads(ctx, c, b.Namespace)
	if err != nil {
		return nil, fmt.Errorf("listing the apps: %w", err)
	}

	key := keyOf(credentialsDomain, b)
	var failures []error
	for _, found := range all {
		if !copies(found.template, SecretName(b)) || found.GetDeletionTimestamp() != nil {
			continue
		}

		w, _, err := change(ctx, c, b.Namespace, found.app, func(w workload) { metav1.SetMetaDataAnnotation(&w.template.ObjectMeta, key, id) })
		switch config, isConfig := w.Object.(*appsv1.DeploymentConfig); {
		case absent(err):
		case err != nil:
			failures = append(failures, err)
		case w.rolloutsOff:
			waiting = append(waiting, w.app)
		case isConfig && !appsutil.HasChangeTrigger(config) && config.Status.LatestVersion > 0:
			failures = append(failures, instantiate(ctx, c, config, key, id))
		}
	}
	return waiting, errors.Join(failures...)
}

// Consumers returns the apps that a rotation rolls out, and those that it would if their rollouts were on.
func Consumers(ctx context.Context, c client.Reader, b *sc.ServiceBinding) (rolled, waiting []App, err error) {
	all, err := workloads(ctx, c, b.Namespace)
	for _, w := range all {
		switch {
		case !copies(w.template, SecretName(b)):
		case w.rolloutsOff:
			waiting = append(waiting, w.app)
		default:
			rolled = append(rolled, w.app)
		}
	}
	return rolled, waiting, err
}

// instantiate rolls out a config that no change of its template does, unless its latest rollout has the annotation.
func instantiate(ctx context.Context, c client.Client, config *appsv1.DeploymentConfig, key, id string) error {
	latest := &corev1.ReplicationController{}
	err := c.Get(ctx, client.ObjectKey{Namespace: config.Namespace, Name: appsutil.LatestDeploymentNameForConfig(config)}, latest)
	if err == nil && (latest.Spec.Template == nil || latest.Spec.Template.Annotations[key] != id) {
		// A DeploymentRequest has no metadata, so the client takes it only in this form.
		target, request := &unstructured.Unstructured{}, &unstructured.Unstructured{Object: map[string]any{"name": config.Name, "force": true}}
		target.SetGroupVersionKind(appsv1.GroupVersion.WithKind(DeploymentConfig))
		target.SetNamespace(config.Namespace)
		target.SetName(config.Name)
		request.SetGroupVersionKind(appsv1.GroupVersion.WithKind("DeploymentRequest"))
		err = c.SubResource("instantiate").Create(ctx, target, request)
	}

	if err != nil {
		return fmt.Errorf("rolling out %s: %w", App{DeploymentConfig, config.Name}, err)
	}
	return nil
}
