package apiserver

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Subresource serves get, update and patch of the whole object under another
// strategy, as a status subresource does.
func (s *Store[T]) Subresource(strategy Strategy[T]) rest.Storage {
	store := s.With(strategy)
	return &subresource{Getter: store, TableConvertor: store, ResetFieldsStrategy: store, updater: store}
}

type subresource struct {
	rest.Getter
	rest.TableConvertor
	rest.ResetFieldsStrategy

	updater rest.Updater
}

func (s *subresource) New() runtime.Object { return s.updater.New() }
func (*subresource) Destroy()              {}

// Update never creates the object, as server-side apply would otherwise.
func (s *subresource) Update(ctx context.Context, name string, obj rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc,
	validateUpdate rest.ValidateObjectUpdateFunc, _ bool, opts *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.updater.Update(ctx, name, obj, validateCreate, validateUpdate, false, opts)
}
