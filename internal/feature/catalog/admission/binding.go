package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/binding"
)

func (r *review) binding(ctx context.Context, b, old *sc.ServiceBinding) error {
	spec := &b.Spec
	if err := errors.Join(
		checkParameters(&spec.RequestSpec),
		r.keepIdentity(b, &spec.RequestSpec, &old.Spec.RequestSpec),
		keepCount("rotateRequests", &spec.RotateRequests, old.Spec.RotateRequests),
	); err != nil {
		return err
	}
	if b.Name == "" && spec.SecretName == "" {
		return refuse("a binding with a generated name needs spec.secretName")
	}
	if spec.SecretName = cmp.Or(spec.SecretName, old.Spec.SecretName, b.Name); len(validation.IsDNS1123Subdomain(spec.SecretName)) > 0 {
		return refuse("spec.secretName: %q is not a name of lower-case letters, digits, '-' and '.'", spec.SecretName)
	}
	if !r.creating && equality.Semantic.DeepEqual(spec, &old.Spec) {
		return nil
	}
	spec.UserInfo = r.user
	for i, transform := range spec.SecretTransforms {
		if err := binding.CheckTransform(transform); err != nil {
			return refuse("spec.secretTransforms[%d]: %v", i, err)
		}
	}
	if r.creating {
		if err := r.checkBindable(ctx, b); err != nil {
			return err
		}
	}
	return r.mayRead(ctx, binding.SecretsRead(b)...)
}

func (r *review) checkBindable(ctx context.Context, b *sc.ServiceBinding) error {
	var inst sc.ServiceInstance
	name := b.Spec.InstanceRef.Name
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return refuse("spec.instanceRef.name must be the name of a ServiceInstance")
	}
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: name}, &inst); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading instance %s: %w", name, err)
	}
	if inst.DeletionTimestamp != nil {
		return refuse("instance %q is being deleted, and takes no new bindings", name)
	}
	return nil
}
