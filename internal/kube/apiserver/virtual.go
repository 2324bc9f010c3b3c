package apiserver

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Virtual describes a resource of T that has no storage of its own. Embed it, and add the verbs.
type Virtual[T Object] struct{ Namespaced bool }

// New implements rest.Storage.
func (Virtual[T]) New() runtime.Object { return NewObject[T]() }

// Destroy implements rest.Storage.
func (Virtual[T]) Destroy() {}

// NamespaceScoped implements rest.Scoper.
func (v Virtual[T]) NamespaceScoped() bool { return v.Namespaced }

// GetSingularName implements rest.SingularNameProvider.
func (Virtual[T]) GetSingularName() string { return strings.ToLower(KindOf[T]()) }

// Typed returns a request's body as a T.
func (Virtual[T]) Typed(obj runtime.Object) (T, error) {
	typed, ok := obj.(T)
	if !ok {
		return typed, apierrors.NewBadRequest(fmt.Sprintf("expected a %s, not %T", KindOf[T](), obj))
	}
	return typed, nil
}

// Review returns a resource that stores nothing: creating a T asks a question.
func Review[T Object](namespaced bool, answer func(context.Context, T) (runtime.Object, error)) rest.Storage {
	return &review[T]{Virtual[T]{Namespaced: namespaced}, answer}
}

type review[T Object] struct {
	Virtual[T]

	answer func(context.Context, T) (runtime.Object, error)
}

func (r *review[T]) Create(ctx context.Context, obj runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	question, err := r.Typed(obj)
	if err != nil {
		return nil, err
	}
	return r.answer(ctx, question)
}
