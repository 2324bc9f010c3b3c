package records

import (
	"context"
	"encoding/json"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
)

// Watch implements storage.Interface.
func (s *Storage) Watch(ctx context.Context, key string, opts storage.ListOptions) (watch.Interface, error) {
	at := s.locate(key)
	query := recordQuery(at, opts.Predicate)
	query.Watch, query.ResourceVersion = true, opts.ResourceVersion
	query.AllowWatchBookmarks = opts.Predicate.AllowWatchBookmarks
	if query.SendInitialEvents = opts.SendInitialEvents; query.SendInitialEvents != nil {
		// The generic store drops this option, and it has no other legal value here.
		query.ResourceVersionMatch = metav1.ResourceVersionMatchNotOlderThan
	}
	filter, err := s.newFieldFilter(ctx, at, opts)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	body, err := s.selecting(at.namespace, &query).Stream(ctx)
	if err != nil {
		cancel()
		return nil, s.translate(err, location{})
	}
	w := &watcher{events: make(chan watch.Event), cancel: cancel}
	go s.relay(ctx, body, filter, w.events)
	return w, nil
}

type watcher struct {
	events chan watch.Event
	cancel context.CancelFunc
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.events }
func (w *watcher) Stop()                          { w.cancel() }

// relay turns events of records into events of objects. Whatever ends it,
// clients resume from the last version that they saw.
func (s *Storage) relay(ctx context.Context, body io.ReadCloser, filter *fieldFilter, events chan<- watch.Event) {
	defer close(events)
	defer func() { _ = body.Close() }()
	for stream := json.NewDecoder(body); ; {
		event, err := s.nextEvent(stream)
		if err != nil {
			return
		}
		if filter != nil && !filter.pass(&event) {
			continue
		}
		select {
		case events <- event:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Storage) nextEvent(stream *json.Decoder) (watch.Event, error) {
	var frame struct {
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	if err := stream.Decode(&frame); err != nil {
		return watch.Event{}, err
	}
	if frame.Type == watch.Error {
		status := &metav1.Status{}
		return watch.Event{Type: frame.Type, Object: status}, json.Unmarshal(frame.Object, status)
	}
	var rec record
	if err := json.Unmarshal(frame.Object, &rec); err != nil {
		return watch.Event{}, err
	}
	if frame.Type != watch.Bookmark {
		return watch.Event{Type: frame.Type, Object: s.decode(&rec)}, nil
	}
	mark := s.newObject()
	mark.SetResourceVersion(rec.ResourceVersion)
	mark.SetAnnotations(rec.Annotations) // They tell an informer that it has synced.
	return watch.Event{Type: frame.Type, Object: mark}, nil
}

// fieldFilter applies a field selector that the cluster cannot. An object that
// starts or stops matching is added or deleted, so it tracks those that match.
type fieldFilter struct {
	predicate storage.SelectionPredicate
	matching  sets.Set[types.UID]
}

// newFieldFilter returns nil if the cluster's own selection is exact.
func (s *Storage) newFieldFilter(ctx context.Context, at location, opts storage.ListOptions) (*fieldFilter, error) {
	if opts.Predicate.Field == nil || !slices.ContainsFunc(opts.Predicate.Field.Requirements(), at.leavesOpen) {
		return nil, nil
	}
	filter := &fieldFilter{predicate: opts.Predicate, matching: sets.New[types.UID]()}
	replays := opts.ResourceVersion == "" || opts.ResourceVersion == "0"
	start := storage.ListOptions{Predicate: opts.Predicate}
	if !replays {
		start.ResourceVersion, start.ResourceVersionMatch = opts.ResourceVersion, metav1.ResourceVersionMatchExact
	}
	if opts.SendInitialEvents != nil {
		replays = *opts.SendInitialEvents
	}
	if replays {
		return filter, nil
	}
	items, _, err := s.list(ctx, at, start)
	for _, item := range items {
		if obj, ok := item.(Object); ok {
			filter.matching.Insert(obj.GetUID())
		}
	}
	return filter, err
}

// leavesOpen reports whether an object at this location could fail the requirement.
func (at location) leavesOpen(r fields.Requirement) bool {
	known := map[string]string{metav1.ObjectNameField: at.name, "metadata.namespace": at.namespace}[r.Field]
	return known == "" || known != r.Value || r.Operator == selection.NotEquals
}

// pass reports whether the watcher is to see the event, and corrects its type.
func (f *fieldFilter) pass(event *watch.Event) bool {
	obj, ok := event.Object.(Object)
	if !ok || event.Type == watch.Bookmark {
		return true
	}
	matched := f.matching.Has(obj.GetUID())
	matches, err := f.predicate.Matches(obj)
	if err != nil || !matches || event.Type == watch.Deleted {
		f.matching.Delete(obj.GetUID())
		event.Type = watch.Deleted
		return matched
	}
	if !matched {
		f.matching.Insert(obj.GetUID())
		event.Type = watch.Added
	}
	return true
}
