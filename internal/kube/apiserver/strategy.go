package apiserver

import (
	"context"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
)

// Object is a pointer to an API type, such as *appsv1.DeploymentConfig.
type Object = records.Object

// Strategy holds a resource's rules for writes. Metadata is validated for it,
// except for the form of the name.
//
// A strategy that discards changes to some top-level fields names them in a
// method ResetFields() []string, so that server-side apply gives them no owner.
type Strategy[T Object] interface {
	PrepareForCreate(ctx context.Context, obj T)
	PrepareForUpdate(ctx context.Context, obj, old T)
	// Validate checks a new object. An update calls ValidateUpdate alone.
	Validate(ctx context.Context, obj T) field.ErrorList
	ValidateUpdate(ctx context.Context, obj, old T) field.ErrorList
	// Warnings are shown to whoever creates or updates obj.
	Warnings(ctx context.Context, obj T) []string
}

// DefaultStrategy accepts every object as it is. Embed it, and override what differs.
type DefaultStrategy[T Object] struct{}

// PrepareForCreate changes nothing.
func (DefaultStrategy[T]) PrepareForCreate(context.Context, T) {}

// PrepareForUpdate changes nothing.
func (DefaultStrategy[T]) PrepareForUpdate(context.Context, T, T) {}

// Validate finds nothing wrong.
func (DefaultStrategy[T]) Validate(context.Context, T) field.ErrorList { return nil }

// ValidateUpdate finds nothing wrong.
func (DefaultStrategy[T]) ValidateUpdate(context.Context, T, T) field.ErrorList { return nil }

// Warnings has none.
func (DefaultStrategy[T]) Warnings(context.Context, T) []string { return nil }

// untyped presents a Strategy to the generic registry, which only ever passes it a T.
type untyped[T Object] struct {
	runtime.ObjectTyper
	names.NameGenerator

	kind  records.Kind
	typed Strategy[T]
}

func as[T Object](obj runtime.Object) T {
	typed, _ := obj.(T)
	return typed
}

func (u untyped[T]) NamespaceScoped() bool                       { return u.kind.Namespaced }
func (untyped[T]) AllowCreateOnUpdate(context.Context) bool      { return false }
func (untyped[T]) AllowUnconditionalUpdate(context.Context) bool { return true }
func (untyped[T]) Canonicalize(runtime.Object)                   {}

func (u untyped[T]) PrepareForCreate(ctx context.Context, obj runtime.Object) {
	u.typed.PrepareForCreate(ctx, as[T](obj))
}

func (u untyped[T]) PrepareForUpdate(ctx context.Context, obj, old runtime.Object) {
	u.typed.PrepareForUpdate(ctx, as[T](obj), as[T](old))
}

func (u untyped[T]) Validate(ctx context.Context, obj runtime.Object) field.ErrorList {
	return u.typed.Validate(ctx, as[T](obj))
}

func (u untyped[T]) ValidateUpdate(ctx context.Context, obj, old runtime.Object) field.ErrorList {
	if records.Unreadable(as[T](obj)) {
		return nil // Storage refuses it, with a more useful message than its missing fields would give.
	}
	return u.typed.ValidateUpdate(ctx, as[T](obj), as[T](old))
}

func (u untyped[T]) WarningsOnCreate(ctx context.Context, obj runtime.Object) []string {
	return u.typed.Warnings(ctx, as[T](obj))
}

func (u untyped[T]) WarningsOnUpdate(ctx context.Context, obj, _ runtime.Object) []string {
	return u.typed.Warnings(ctx, as[T](obj))
}

func (u untyped[T]) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	reset, ok := u.typed.(interface{ ResetFields() []string })
	if !ok {
		return nil
	}
	set := fieldpath.NewSet()
	for _, name := range reset.ResetFields() {
		set.Insert(fieldpath.MakePathOrDie(name))
	}
	return map[fieldpath.APIVersion]*fieldpath.Set{fieldpath.APIVersion(u.kind.GroupVersion().String()): set}
}

// ValidateName holds an object to the usual rule for names, that of a DNS subdomain.
func ValidateName(obj metav1.Object) field.ErrorList {
	var errs field.ErrorList
	for _, problem := range validation.NameIsDNSSubdomain(obj.GetName(), false) {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), obj.GetName(), problem))
	}
	return errs
}
