// Package binding gets credentials for service instances, keeps them in Secrets, and replaces and
// revokes them.
package binding

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	bindings "github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/feature/catalog/operation"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
)

// Setup adds the controller of bindings.
func Setup(ctx context.Context, mgr manager.Manager, env *operation.Env) error {
	loop := operation.NewLoop(env, &sc.ServiceBindingList{}, func(loop *operation.Loop) operation.Subject {
		return &subject{loop: loop, binding: &sc.ServiceBinding{}}
	})
	b, err := loop.Builder(ctx, mgr, dependencies)
	if err != nil {
		return err
	}
	if err := setupAttacher(mgr, loop); err != nil {
		return err
	}
	return b.Watches(&sc.ServiceInstance{}, loop.EnqueueDependents(instanceKind)).Complete(loop)
}

const instanceKind = "ServiceInstance"

func instanceKey(binding *sc.ServiceBinding) client.ObjectKey {
	return client.ObjectKey{Namespace: binding.Namespace, Name: binding.Spec.InstanceRef.Name}
}

func dependencies(obj client.Object) []string {
	binding := obj.(*sc.ServiceBinding)
	keys := []string{operation.Key(instanceKind, instanceKey(binding)), operation.IDKey(binding.Spec.ExternalID), operation.IDKey(binding.Status.ExternalID)}
	for _, secret := range append(SecretsRead(binding), secretKey(binding)) {
		keys = append(keys, operation.Key(operation.Secret, secret))
	}
	for _, attachment := range bindings.Attachments(binding) {
		keys = append(keys, operation.Key(attachment.App.Kind, client.ObjectKey{Namespace: binding.Namespace, Name: attachment.App.Name}))
	}
	return keys
}

// SecretsRead returns the Secrets whose contents a binding passes on.
func SecretsRead(binding *sc.ServiceBinding) []client.ObjectKey {
	secrets := parameters.Sources(binding.Namespace, &binding.Spec.RequestSpec)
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
