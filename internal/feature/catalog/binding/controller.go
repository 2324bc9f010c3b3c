// Package binding gets credentials for service instances, keeps them in Secrets, and replaces and
// revokes them.
package binding

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	bindings "github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/operation"
)

// Setup adds the controller of bindings.
func Setup(ctx context.Context, mgr manager.Manager, env *operation.Env) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &sc.ServiceBinding{}, operation.Index, dependencies); err != nil {
		return err
	}
	if err := setupAttacher(mgr, env); err != nil {
		return err
	}

	var loop *operation.Loop
	loop = operation.NewLoop(env, func() operation.Subject { return &subject{loop: loop, binding: &sc.ServiceBinding{}} })
	concerned := func(key func(namespace, name string) string) handler.EventHandler {
		return env.Concerned(
			func() client.ObjectList { return &sc.ServiceBindingList{} },
			func(changed client.Object) string { return key(changed.GetNamespace(), changed.GetName()) })
	}
	return loop.Builder(mgr).
		Watches(&sc.ServiceInstance{}, concerned(instanceKey)).
		WatchesMetadata(offering.SecretMetadata(), concerned(operation.SecretKey)).
		Complete(loop)
}

func instanceKey(namespace, name string) string { return "instance " + namespace + "/" + name }

func dependencies(obj client.Object) []string {
	binding := obj.(*sc.ServiceBinding)
	keys := []string{
		instanceKey(binding.Namespace, binding.Spec.InstanceRef.Name), operation.SecretKey(binding.Namespace, binding.Spec.SecretName),
		operation.IDKey(binding.Spec.ExternalID), operation.IDKey(binding.Status.ExternalID),
	}
	for _, secret := range SecretsRead(binding) {
		keys = append(keys, operation.SecretKey(secret.Namespace, secret.Name))
	}
	for _, attachment := range bindings.Attachments(binding) {
		keys = append(keys, appKey(binding.Namespace, attachment.App))
	}
	return keys
}

// SecretsRead returns the Secrets whose contents a binding passes on.
func SecretsRead(binding *sc.ServiceBinding) []client.ObjectKey {
	var secrets []client.ObjectKey
	for _, source := range binding.Spec.ParametersFrom {
		secrets = append(secrets, client.ObjectKey{Namespace: binding.Namespace, Name: source.SecretKeyRef.Name})
	}
	for _, transform := range binding.Spec.SecretTransforms {
		if transform.AddKeysFrom != nil {
			secrets = append(secrets, sourceKey(binding, transform.AddKeysFrom))
		}
	}
	return secrets
}

func sourceKey(binding *sc.ServiceBinding, source *sc.SecretSource) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(source.SecretRef.Namespace, binding.Namespace), Name: source.SecretRef.Name}
}
