// Package reflector keeps a copy of one kind of object, for the processes that carry traffic.
//
// It differs from an informer in two ways. It tries again every second or two while the API is away,
// where an informer comes to wait up to a minute, and it reports no change to what its user has trimmed off.
package reflector

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cache holds the objects as they were last seen. Its users must not change them.
type Cache[T client.Object] struct {
	trim    func(T) T
	changed func(namespace string)

	mu      sync.RWMutex
	objects map[types.NamespacedName]T
}

// Start follows source until ctx ends. trim, unless nil, returns what is to be kept of an object.
// changed is called after each change with the object's namespace, and with "" after a whole list.
func Start[T client.Object](ctx context.Context, source cache.ListerWatcher, example T, trim func(T) T, changed func(namespace string)) *Cache[T] {
	c := &Cache[T]{trim: trim, changed: changed}
	retries := &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 10, Cap: time.Second}
	go cache.NewReflectorWithOptions(source, example, store[T]{c}, cache.ReflectorOptions{Backoff: retries}).RunWithContext(ctx)
	return c
}

// Synced reports whether the first list has come.
func (c *Cache[T]) Synced() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.objects != nil
}

// Get returns one object.
func (c *Cache[T]) Get(key types.NamespacedName) (obj T, found bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	obj, found = c.objects[key]
	return obj, found
}

// List returns all objects, in no order.
func (c *Cache[T]) List() []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.objects))
}

// store is the side of a Cache that client-go writes to.
type store[T client.Object] struct{ *Cache[T] }

func (s store[T]) read(in any) (types.NamespacedName, T) {
	obj, _ := in.(T)
	obj.SetManagedFields(nil)
	if s.trim != nil {
		obj = s.trim(obj)
	}
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, obj
}

// Transformer trims objects while a list is still arriving.
func (s store[T]) Transformer() cache.TransformFunc {
	return func(in any) (any, error) {
		_, obj := s.read(in)
		return obj, nil
	}
}

func (s store[T]) Add(in any) error { return s.Update(in) }

func (s store[T]) Update(in any) error {
	key, obj := s.read(in)

	s.mu.Lock()
	old := s.objects[key]
	s.objects[key] = obj
	s.mu.Unlock()

	if !reflect.DeepEqual(old, obj) {
		s.changed(key.Namespace)
	}
	return nil
}

func (s store[T]) Delete(in any) error {
	key, _ := s.read(in)

	s.mu.Lock()
	delete(s.objects, key)
	s.mu.Unlock()

	s.changed(key.Namespace)
	return nil
}

func (s store[T]) Replace(list []any, _ string) error {
	objects := make(map[types.NamespacedName]T, len(list))
	for _, in := range list {
		key, obj := s.read(in)
		objects[key] = obj
	}

	s.mu.Lock()
	s.objects = objects
	s.mu.Unlock()

	s.changed("")
	return nil
}

func (store[T]) Resync() error { return nil }
