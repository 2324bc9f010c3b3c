package projects

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// Watch follows the caller's projects. Gaining or losing a role in one adds or deletes it.
func (p *projects) Watch(ctx context.Context, opts *internalversion.ListOptions) (watch.Interface, error) {
	query, err := namespaceQuery(opts)
	if err != nil {
		return nil, err
	}
	changed := p.members.nextChange()
	seen, err := p.members.viewOf(ctx, apiserver.Caller(ctx))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	namespaces, err := p.namespaces.Watch(ctx, query)
	if err != nil {
		cancel()
		return nil, err
	}
	w := &projectWatch{projects: p, opts: opts, seen: seen, events: make(chan watch.Event), cancel: cancel}
	go func() {
		defer close(w.events)
		defer namespaces.Stop()
		if err := w.run(ctx, namespaces, changed); err != nil && ctx.Err() == nil {
			// The client must list again: what it may see is no longer known.
			w.send(ctx, watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired(err.Error()).ErrStatus})
		}
	}()
	return w, nil
}

type projectWatch struct {
	projects *projects
	opts     *internalversion.ListOptions
	seen     view
	events   chan watch.Event
	cancel   context.CancelFunc
}

func (w *projectWatch) ResultChan() <-chan watch.Event { return w.events }
func (w *projectWatch) Stop()                          { w.cancel() }

func (w *projectWatch) send(ctx context.Context, event watch.Event) {
	select {
	case w.events <- event:
	case <-ctx.Done():
	}
}

func (w *projectWatch) run(ctx context.Context, namespaces watch.Interface, changed <-chan struct{}) error {
	if err := w.catchUp(ctx); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
			changed = w.projects.members.nextChange()
			if err := w.review(ctx); err != nil {
				return err
			}
		case event, open := <-namespaces.ResultChan():
			if !open {
				return nil
			}
			if ns, ok := event.Object.(*corev1.Namespace); ok {
				if event.Type != watch.Bookmark && !w.seen.has(ns.Name) {
					continue
				}
				event.Object = projectOf(ns)
			}
			w.send(ctx, event)
		}
	}
}

// catchUp adds the projects that the caller has joined since the version that they resume from.
func (w *projectWatch) catchUp(ctx context.Context) error {
	from, _ := strconv.ParseUint(w.opts.ResourceVersion, 10, 64)
	if from == 0 || w.opts.SendInitialEvents != nil && *w.opts.SendInitialEvents {
		return nil
	}
	for name, since := range w.seen.since {
		if since > from {
			if err := w.tell(ctx, watch.Added, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// review reports the projects that the caller has joined or left.
func (w *projectWatch) review(ctx context.Context) error {
	before := w.seen
	now, err := w.projects.members.viewOf(ctx, apiserver.Caller(ctx))
	if err != nil {
		return err
	}
	if now.all != before.all {
		return apierrors.NewResourceExpired("your access to projects has changed")
	}
	w.seen = now
	for _, change := range []struct {
		event     watch.EventType
		in, notIn view
	}{{watch.Added, now, before}, {watch.Deleted, before, now}} {
		for name := range change.in.since {
			if change.notIn.has(name) {
				continue
			}
			if err := w.tell(ctx, change.event, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *projectWatch) tell(ctx context.Context, event watch.EventType, name string) error {
	ns, err := w.projects.namespaces.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && event == watch.Added:
		return nil
	case apierrors.IsNotFound(err):
		// Its own last event, which may be yet to come, is now hidden from the caller.
		ns = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if !w.mayName(name) {
			return nil
		}
	case err != nil:
		return err
	case !w.selects(ns):
		return nil
	}
	w.send(ctx, watch.Event{Type: event, Object: projectOf(ns)})
	return nil
}

func (w *projectWatch) mayName(name string) bool {
	if w.opts.FieldSelector == nil {
		return true
	}
	only, found := w.opts.FieldSelector.RequiresExactMatch(metav1.ObjectNameField)
	return !found || only == name
}

func (w *projectWatch) selects(ns *corev1.Namespace) bool {
	set := fields.Set{metav1.ObjectNameField: ns.Name, "status.phase": string(ns.Status.Phase)}
	return (w.opts.LabelSelector == nil || w.opts.LabelSelector.Matches(labels.Set(ns.Labels))) &&
		(w.opts.FieldSelector == nil || w.opts.FieldSelector.Matches(set))
}
