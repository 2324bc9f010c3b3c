package apiserver

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Create stores a new object, and answers 503 if it could not be checked.
func (s *Store[T]) Create(ctx context.Context, obj runtime.Object, validate rest.ValidateObjectFunc, opts *metav1.CreateOptions) (runtime.Object, error) {
	created, err := s.Store.Create(ctx, obj, validate, opts)
	return created, unchecked(err)
}

// Update does the same for a change.
func (s *Store[T]) Update(ctx context.Context, name string, obj rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc,
	validateUpdate rest.ValidateObjectUpdateFunc, forceCreate bool, opts *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	updated, created, err := s.Store.Update(ctx, name, obj, validateCreate, validateUpdate, forceCreate, opts)
	return updated, created, unchecked(err)
}

// unchecked makes a 503 of a validation whose only errors are field.InternalError.
// A check that could not be made is no verdict on the object, and clients try again.
func unchecked(err error) error {
	invalid, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || invalid.ErrStatus.Details == nil {
		return err
	}

	causes := invalid.ErrStatus.Details.Causes
	if len(causes) == 0 || slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return c.Type != metav1.CauseTypeInternal }) {
		return err
	}

	unavailable := apierrors.NewServiceUnavailable(causes[0].Field + " could not be checked: " + causes[0].Message)
	unavailable.ErrStatus.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
	return unavailable
}
