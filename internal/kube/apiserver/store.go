package apiserver

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
)

// Resource describes a resource that is kept in records.
type Resource[T Object] struct {
	// Name is the plural, as in URLs.
	Name       string
	ShortNames []string
	Categories []string
	Strategy   Strategy[T]
	// Columns follow NAME in tables.
	Columns []Column[T]
	// Fields, if set, returns the selectable fields beyond name and namespace.
	// It must return every key for every object, an empty one included.
	Fields func(T) fields.Set
}

// Store serves every standard verb of a Resource.
type Store[T Object] struct {
	*registry.Store

	resource Resource[T]
	strategy untyped[T]
}

// NewObject returns an empty T.
func NewObject[T runtime.Object]() T { return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T) }

// KindOf returns the kind of a T, such as "Route".
func KindOf[T runtime.Object]() string { return reflect.TypeFor[T]().Elem().Name() }

// NewStore makes the store for a resource, whose kind the group must list as stored.
func NewStore[T Object](s *Server, g *Group, r Resource[T]) (*Store[T], error) {
	name, kinds := KindOf[T](), g.RecordKinds()
	i, scheme := slices.IndexFunc(kinds, func(k records.Kind) bool { return k.Kind == name }), s.Scheme(g)
	if i < 0 || scheme == nil {
		return nil, fmt.Errorf("%s is not a stored kind of a group of this server", name)
	}
	kind := kinds[i]
	emptyList, err := scheme.New(g.Version.WithKind(name + "List"))
	if err != nil {
		return nil, fmt.Errorf("storing %s: %w", r.Name, err)
	}
	selectable := func(obj T) fields.Set {
		set := fields.Set{metav1.ObjectNameField: obj.GetName(), "metadata.namespace": obj.GetNamespace()}
		if r.Fields != nil {
			maps.Copy(set, r.Fields(obj))
		}
		return set
	}
	if err := AllowFields(scheme, kind.GroupVersionKind, slices.Sorted(maps.Keys(selectable(NewObject[T]())))...); err != nil {
		return nil, err
	}
	generic := &registry.Store{
		NewFunc:                   func() runtime.Object { return NewObject[T]() },
		NewListFunc:               emptyList.DeepCopyObject,
		DefaultQualifiedResource:  g.Version.WithResource(r.Name).GroupResource(),
		SingularQualifiedResource: g.Version.WithResource(strings.ToLower(name)).GroupResource(),
		ObjectNameFunc:            func(obj runtime.Object) (string, error) { return as[T](obj).GetName(), nil },
		PredicateFunc: func(label labels.Selector, field fields.Selector) storage.SelectionPredicate {
			return storage.SelectionPredicate{Label: label, Field: field, GetAttrs: func(obj runtime.Object) (labels.Set, fields.Set, error) {
				return as[T](obj).GetLabels(), selectable(as[T](obj)), nil
			}}
		},
		// Without this, deleting with --cascade=orphan would delete the dependents.
		EnableGarbageCollection: true,
		TableConvertor:          Table(r.Columns...),
		Storage: registry.DryRunnableStorage{
			Storage: s.records.Storage(kind, func() Object { return NewObject[T]() }),
			Codec:   serializer.NewCodecFactory(scheme).LegacyCodec(g.Version),
		},
	}
	setKeys(generic, kind.Namespaced)
	store := &Store[T]{Store: generic, resource: r, strategy: untyped[T]{ObjectTyper: scheme, NameGenerator: names.SimpleNameGenerator, kind: kind}}
	if r.Strategy == nil {
		r.Strategy = DefaultStrategy[T]{}
	}
	return store.With(r.Strategy), nil
}

func setKeys(store *registry.Store, namespaced bool) {
	key := registry.NoNamespaceKeyFunc
	store.KeyRootFunc = func(context.Context) string { return records.KeyPrefix }
	if namespaced {
		key = registry.NamespaceKeyFunc
		store.KeyRootFunc = func(ctx context.Context) string { return registry.NamespaceKeyRootFunc(ctx, records.KeyPrefix) }
	}
	store.KeyFunc = func(ctx context.Context, name string) (string, error) { return key(ctx, records.KeyPrefix, name) }
}

// With returns a store for the same objects that follows another strategy.
func (s *Store[T]) With(strategy Strategy[T]) *Store[T] {
	generic, rules := *s.Store, s.strategy
	rules.typed = strategy
	generic.CreateStrategy, generic.UpdateStrategy, generic.DeleteStrategy, generic.ResetFieldsStrategy = rules, rules, rules, rules
	return &Store[T]{Store: &generic, resource: s.resource, strategy: rules}
}

// ShortNames implements rest.ShortNamesProvider.
func (s *Store[T]) ShortNames() []string { return s.resource.ShortNames }

// Categories implements rest.CategoriesProvider.
func (s *Store[T]) Categories() []string { return s.resource.Categories }

// Read returns the named object of the context's namespace.
func (s *Store[T]) Read(ctx context.Context, name string) (T, error) {
	obj, err := s.Get(ctx, name, &metav1.GetOptions{})
	return as[T](obj), err
}

// Modify changes the named object of the context's namespace under the store's
// strategy. If another writer comes first, change is called again.
func (s *Store[T]) Modify(ctx context.Context, name string, opts *metav1.UpdateOptions, change func(T) error) (T, error) {
	if opts == nil {
		opts = &metav1.UpdateOptions{}
	}
	changed := rest.DefaultUpdatedObjectInfo(nil, func(_ context.Context, _, old runtime.Object) (runtime.Object, error) {
		obj := as[T](old.DeepCopyObject())
		return obj, change(obj)
	})
	obj, _, err := s.Update(ctx, name, changed, rest.ValidateAllObjectFunc, rest.ValidateAllObjectUpdateFunc, false, opts)
	return as[T](obj), err
}
