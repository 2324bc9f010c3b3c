package apiserver

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Review returns a resource that stores nothing: creating a T asks a question.
func Review[T Object](namespaced bool, answer func(context.Context, T) (runtime.Object, error)) rest.Storage {
	return &review[T]{namespaced, answer}
}

type review[T Object] struct {
	namespaced bool
	answer     func(context.Context, T) (runtime.Object, error)
}

func (*review[T]) New() runtime.Object     { return newObject[T]() }
func (r *review[T]) NamespaceScoped() bool { return r.namespaced }
func (*review[T]) GetSingularName() string {
	return strings.ToLower(reflect.TypeFor[T]().Elem().Name())
}
func (*review[T]) Destroy() {}

func (r *review[T]) Create(ctx context.Context, obj runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	question, ok := obj.(T)
	if !ok {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("expected a %s, not %T", r.GetSingularName(), obj))
	}
	return r.answer(ctx, question)
}
