// Package follow tells when something that a page has read changes, so that no page declares what it depends on.
package follow

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/notify"
)

// rewatchPause follows a watch that ended. A visitor who may read but not watch is served at this pace.
const rewatchPause = 3 * time.Second

// A Follower is a client that watches whatever is read through it, until the reader's context ends.
// It repeats a list from memory until its watch fires, so a change costs one list and not one of each kind.
type Follower struct {
	client.WithWatch
	changed notify.Signal

	mu      sync.Mutex
	watches map[string]*followed
}

// followed is the state of one watch. The Follower's lock guards it.
type followed struct {
	running bool
	// changes counts its events. list is the last answer, unless there has been one since.
	changes int
	list    runtime.Object
}

// New wraps a client.
func New(c client.WithWatch) *Follower {
	return &Follower{WithWatch: c, changed: notify.New(), watches: map[string]*followed{}}
}

// Changed receives a value when it is worth reading again.
func (f *Follower) Changed() <-chan struct{} { return f.changed }

// Get implements client.Reader.
func (f *Follower) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	kind, err := f.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}

	err = f.WithWatch.Get(ctx, key, obj, opts...)
	if client.IgnoreNotFound(err) == nil {
		query := &client.ListOptions{Namespace: key.Namespace, FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name)}
		f.watch(ctx, kind, query, "")
	}
	return err
}

// List implements client.Reader.
func (f *Follower) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	kind, err := f.GroupVersionKindFor(list)
	if err != nil {
		return err
	}
	query := (&client.ListOptions{}).ApplyOptions(opts)

	f.mu.Lock()
	state := f.state(kind, query)
	before := *state
	f.mu.Unlock()
	if reflect.TypeOf(before.list) == reflect.TypeOf(list) {
		reflect.ValueOf(list).Elem().Set(reflect.ValueOf(before.list.DeepCopyObject()).Elem())
		return nil
	}

	if err := f.WithWatch.List(ctx, list, opts...); err != nil {
		return err
	}

	f.mu.Lock()
	if state.changes == before.changes {
		state.list = list.DeepCopyObject()
	}
	f.mu.Unlock()
	f.watch(ctx, kind, query, list.GetResourceVersion())
	return nil
}

func (f *Follower) state(kind schema.GroupVersionKind, query *client.ListOptions) *followed {
	key := fmt.Sprintf("%s %s %v %v", kind, query.Namespace, query.FieldSelector, query.LabelSelector)
	if f.watches[key] == nil {
		f.watches[key] = &followed{}
	}
	return f.watches[key]
}

// watch starts a watch from a version, unless it runs already.
func (f *Follower) watch(ctx context.Context, kind schema.GroupVersionKind, query *client.ListOptions, version string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	state := f.state(kind, query)
	if state.running {
		return
	}
	state.running = true

	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	query.Raw = &metav1.ListOptions{ResourceVersion: version}
	go func() {
		if w, err := f.Watch(ctx, list, query); err == nil {
			if version == "" {
				f.notify(state, true) // The watch starts from now, which is later than the read.
			}
			for range w.ResultChan() {
				f.notify(state, true)
			}
			w.Stop()
		}

		// The next rendering reads afresh, and so starts the watch again.
		Sleep(ctx, rewatchPause)
		f.notify(state, false)
	}()
}

func (f *Follower) notify(state *followed, running bool) {
	f.mu.Lock()
	*state = followed{running: running, changes: state.changes + 1}
	f.mu.Unlock()

	f.changed.Send()
}

// Sleep reports whether ctx has outlasted the pause.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
