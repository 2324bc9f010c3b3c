package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Virtual describes a resource of T that has no storage of its own. Embed it, and add the verbs.
type Virtual[T runtime.Object] struct{ Namespaced bool }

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

// Action returns a subresource that takes a request about the object in its path, as deploymentconfigs/instantiate does.
// A request may name that object too, and nameIn returns that name.
func Action[T runtime.Object](nameIn func(T) string, serve func(ctx context.Context, name string, request T, dryRun []string) (runtime.Object, error)) rest.Storage {
	return &action[T]{nameIn: nameIn, serve: serve}
}

type action[T runtime.Object] struct {
	Virtual[T]

	nameIn func(T) string
	serve  func(ctx context.Context, name string, request T, dryRun []string) (runtime.Object, error)
}

func (a *action[T]) Create(ctx context.Context, name string, obj runtime.Object, admit rest.ValidateObjectFunc, opts *metav1.CreateOptions) (runtime.Object, error) {
	request, ok := obj.(T)
	if !ok || cmp.Or(a.nameIn(request), name) != name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("expected a %s for %q", KindOf[T](), name))
	}
	if err := admit(ctx, obj); err != nil {
		return nil, err
	}
	return a.serve(ctx, name, request, opts.DryRun)
}

// Connect is a subresource of T whose request is not an object of the API.
type Connect[T runtime.Object] struct {
	Virtual[T]

	Method  string
	Subpath bool
	Serve   func(ctx context.Context, name string, w http.ResponseWriter, r *http.Request, responder rest.Responder) error
}

// ConnectMethods implements rest.Connecter.
func (c Connect[T]) ConnectMethods() []string { return []string{c.Method} }

// NewConnectOptions implements rest.Connecter.
func (c Connect[T]) NewConnectOptions() (runtime.Object, bool, string) { return nil, c.Subpath, "" }

// Connect implements rest.Connecter.
func (c Connect[T]) Connect(ctx context.Context, name string, _ runtime.Object, responder rest.Responder) (http.Handler, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := c.Serve(ctx, name, w, r, responder); err != nil {
			responder.Error(err)
		}
	}), nil
}
