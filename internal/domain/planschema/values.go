package planschema

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// secretKey is the key of the Secret that holds an object's secret values.
const secretKey = "parameters"

// Values are the parameters of an instance or a binding. Those in Secrets that the user keeps are not among them.
type Values struct {
	// Plain are in the spec, for all who may view the project. Secret are in a Secret that the object owns.
	Plain, Secret map[string]any
}

// All returns the plain values and the secret ones.
func (v Values) All() map[string]any {
	all := map[string]any{}
	maps.Copy(all, v.Plain)
	maps.Copy(all, v.Secret)
	return all
}

// Same reports whether two values are the same as JSON.
func Same(a, b any) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && string(first) == string(second)
}

// SpecOf returns the part of the spec that instances and bindings share.
func SpecOf(obj client.Object) *sc.RequestSpec {
	if instance, ok := obj.(*sc.ServiceInstance); ok {
		return &instance.Spec.RequestSpec
	}
	return &obj.(*sc.ServiceBinding).Spec.RequestSpec
}

// Create makes an instance or a binding with these values.
func Create(ctx context.Context, c client.Client, obj client.Object, values Values) error {
	secret, err := store(ctx, c, obj, values, true)
	if err != nil {
		return err
	}

	if err := c.Create(ctx, obj); err != nil {
		return errors.Join(err, discard(ctx, c, secret, err))
	}
	if secret == nil {
		return nil
	}

	unowned := client.MergeFrom(secret.DeepCopy())
	if err := controllerutil.SetOwnerReference(obj, secret, c.Scheme()); err != nil {
		return err
	}
	return c.Patch(ctx, secret, unowned)
}

// Read returns the values of an instance or a binding. Neither map is nil.
func Read(ctx context.Context, c client.Reader, obj client.Object) (Values, error) {
	values, _, err := read(ctx, c, obj)
	return values, err
}

// Update reads an instance or a binding afresh, lets edit change it and its values, and writes it.
// Changed secret values go to a new Secret, so the catalog sees the whole change at once.
func Update(ctx context.Context, c client.Client, obj client.Object, edit func(*Values) error) error {
	return backoff.OnConflict(func() error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		values, old, err := read(ctx, c, obj)
		if err != nil {
			return err
		}

		base := object.LockedPatch(obj)
		before := maps.Clone(values.Secret)
		if err := edit(&values); err != nil {
			return err
		}

		changed := !maps.EqualFunc(before, values.Secret, Same)
		replaced := changed && old != nil
		if spec := SpecOf(obj); replaced {
			spec.ParametersFrom = slices.DeleteFunc(spec.ParametersFrom, func(from sc.ParametersFromSource) bool { return from == sourceOf(old) })
		}
		fresh, err := store(ctx, c, obj, values, changed)
		if err != nil {
			return err
		}

		if err := c.Patch(ctx, obj, base); err != nil {
			return errors.Join(err, discard(ctx, c, fresh, err))
		}
		if replaced {
			return client.IgnoreNotFound(c.Delete(ctx, old))
		}
		return nil
	})
}

// OtherSources returns the entries of parametersFrom that name Secrets of the user's own.
func OtherSources(ctx context.Context, c client.Reader, obj client.Object) ([]sc.ParametersFromSource, error) {
	_, own, err := read(ctx, c, obj)
	isOwn := func(from sc.ParametersFromSource) bool { return own != nil && from == sourceOf(own) }
	return slices.DeleteFunc(slices.Clone(SpecOf(obj).ParametersFrom), isOwn), err
}

func secretPrefix(obj client.Object) string { return obj.GetName() + "-parameters-" }

func sourceOf(secret *corev1.Secret) sc.ParametersFromSource {
	return sc.ParametersFromSource{SecretKeyRef: sc.SecretKeyReference{Name: secret.Name, Key: secretKey}}
}

// read also returns the Secret that was made for obj, or nil.
func read(ctx context.Context, c client.Reader, obj client.Object) (Values, *corev1.Secret, error) {
	spec, values := SpecOf(obj), Values{Plain: map[string]any{}, Secret: map[string]any{}}
	if spec.Parameters != nil {
		maps.Copy(values.Plain, Decode(spec.Parameters.Raw))
	}

	start := fmt.Sprintf("%.*s", names.MaxGeneratedNameLength, secretPrefix(obj))
	for _, from := range spec.ParametersFrom {
		if from.SecretKeyRef.Key != secretKey || !strings.HasPrefix(from.SecretKeyRef.Name, start) {
			continue
		}
		secret := &corev1.Secret{}
		err := c.Get(ctx, client.ObjectKey{Namespace: obj.GetNamespace(), Name: from.SecretKeyRef.Name}, secret)
		if client.IgnoreNotFound(err) != nil {
			return values, nil, err
		}
		if secret.GenerateName == secretPrefix(obj) {
			maps.Copy(values.Secret, Decode(secret.Data[secretKey]))
			return values, secret, nil
		}
	}
	return values, nil, nil
}

// store puts the plain values into obj's spec and, if asked, the secret ones into a new Secret that the spec names.
func store(ctx context.Context, c client.Client, obj client.Object, values Values, withSecret bool) (*corev1.Secret, error) {
	plain, plainErr := json.Marshal(values.Plain)
	hidden, hiddenErr := json.Marshal(values.Secret)
	if err := cmp.Or(plainErr, hiddenErr, CheckSize(plain), CheckSize(hidden)); err != nil {
		return nil, err
	}

	spec := SpecOf(obj)
	spec.Parameters = nil
	if len(values.Plain) > 0 {
		spec.Parameters = &runtime.RawExtension{Raw: plain}
	}
	if !withSecret || len(values.Secret) == 0 {
		return nil, nil
	}

	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), GenerateName: secretPrefix(obj)},
		Data:       map[string][]byte{secretKey: hidden},
	}
	if obj.GetUID() != "" {
		if err := controllerutil.SetOwnerReference(obj, secret, c.Scheme()); err != nil {
			return nil, err
		}
	}
	if err := c.Create(ctx, secret); err != nil {
		return nil, err
	}
	spec.ParametersFrom = append(spec.ParametersFrom, sourceOf(secret))
	return secret, nil
}

// discard deletes a Secret that was made for a write, unless that write may have gone through.
func discard(ctx context.Context, c client.Client, secret *corev1.Secret, cause error) error {
	if secret == nil || !backoff.Refused(cause) && !apierrors.IsConflict(cause) {
		return nil
	}
	return client.IgnoreNotFound(c.Delete(ctx, secret))
}
