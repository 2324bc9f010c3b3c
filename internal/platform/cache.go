package platform

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	errCachedSecrets = errors.New("the contents of Secrets are never cached: read them live, and watch their metadata only")
	secretKind       = corev1.SchemeGroupVersion.WithKind("Secret")
)

func (e *Env) newCache() (cache.Cache, error) {
	inner, err := cache.New(e.Config, cache.Options{Scheme: e.Scheme, Mapper: e.mapper, HTTPClient: e.http, DefaultTransform: trim})
	if err != nil {
		return nil, fmt.Errorf("making a cache: %w", err)
	}
	return secretless{inner}, nil
}

// trim drops what no controller reads. On a Secret's metadata, the annotation
// that `oc apply` leaves would be a copy of its contents.
func trim(in any) (any, error) {
	if obj, ok := in.(metav1.Object); ok && obj.GetManagedFields() != nil {
		obj.SetManagedFields(nil)
	}
	if partial, ok := in.(*metav1.PartialObjectMetadata); ok {
		delete(partial.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	return in, nil
}

// secretless refuses every call that would start an informer on whole Secrets.
type secretless struct{ cache.Cache }

func wholeSecrets(obj runtime.Object) bool {
	switch obj.(type) {
	case *corev1.Secret, *corev1.SecretList:
		return true
	case runtime.Unstructured:
		kind := obj.GetObjectKind().GroupVersionKind()
		return kind == secretKind || kind == corev1.SchemeGroupVersion.WithKind("SecretList")
	}
	return false
}

func (c secretless) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if wholeSecrets(obj) {
		return errCachedSecrets
	}
	return c.Cache.Get(ctx, key, obj, opts...)
}

func (c secretless) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if wholeSecrets(list) {
		return errCachedSecrets
	}
	return c.Cache.List(ctx, list, opts...)
}

func (c secretless) GetInformer(ctx context.Context, obj client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	if wholeSecrets(obj) {
		return nil, errCachedSecrets
	}
	return c.Cache.GetInformer(ctx, obj, opts...)
}

func (c secretless) GetInformerForKind(ctx context.Context, kind schema.GroupVersionKind, opts ...cache.InformerGetOption) (cache.Informer, error) {
	if kind == secretKind {
		return nil, errCachedSecrets
	}
	return c.Cache.GetInformerForKind(ctx, kind, opts...)
}

func (c secretless) IndexField(ctx context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	if wholeSecrets(obj) {
		return errCachedSecrets
	}
	return c.Cache.IndexField(ctx, obj, field, extract)
}

// borrowed lends a running cache to a manager, which would otherwise start and stop it.
type borrowed struct{ cache.Cache }

func (borrowed) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}
