package console

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	eventStream = "text/event-stream"
	// renderPause gathers a burst of changes into one rendering.
	renderPause = 300 * time.Millisecond
	// rewatchPause follows a watch that ended. A visitor who may read but not watch is served at this pace.
	rewatchPause = 3 * time.Second
	// heartbeat keeps proxies from closing a quiet stream, and is when an ended token is noticed.
	heartbeat = 15 * time.Second
)

// live lets a page be asked for as server-sent events. Each event is the whole page, rendered again
// because something that it read has changed.
func live(page handler) handler {
	return func(v *visit) error {
		v.address = v.r.URL.RequestURI()
		if v.r.Header.Get("Accept") != eventStream {
			return page(v)
		}
		v.stream(page)
		return nil
	}
}

// stream ends at the first error. The browser then asks for the page itself, and is told what is wrong.
func (v *visit) stream(page handler) {
	v.w.Header().Set("Content-Type", eventStream)
	v.w.Header().Set("X-Accel-Buffering", "no")
	out, reads := flushing{v.w}, &follower{WithWatch: v.client, changed: make(chan struct{}, 1)}
	var last []byte
	v.client, v.push = reads, func(html []byte) error {
		if bytes.Equal(html, last) {
			return nil
		}
		last = html
		var line bytes.Buffer
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(string(html)); err != nil {
			return err
		}
		_, err := fmt.Fprintf(out, "data: %s\n", &line)
		return err
	}
	ctx, beat := v.r.Context(), time.NewTicker(heartbeat)
	defer beat.Stop()
	for err := page(v); err == nil && sleep(ctx, renderPause); {
		select {
		case <-ctx.Done():
		case <-reads.changed:
			err = page(v)
		case <-beat.C:
			clear(v.rights)
			if err = v.identify(); err == nil {
				_, err = fmt.Fprint(out, ":\n\n")
			}
		}
	}
}

// A follower is a client that watches whatever is read through it, until the reader's context ends.
type follower struct {
	client.WithWatch
	changed chan struct{}
	// watching has a key for each watch.
	watching sync.Map
}

func (f *follower) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := f.WithWatch.Get(ctx, key, obj, opts...)
	if client.IgnoreNotFound(err) == nil {
		f.follow(ctx, obj, "", client.InNamespace(key.Namespace),
			client.MatchingFieldsSelector{Selector: fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name)})
	}
	return err
}

func (f *follower) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	err := f.WithWatch.List(ctx, list, opts...)
	if err == nil {
		f.follow(ctx, list, list.GetResourceVersion(), opts...)
	}
	return err
}

func (f *follower) follow(ctx context.Context, read runtime.Object, version string, opts ...client.ListOption) {
	kind, err := f.GroupVersionKindFor(read)
	if err != nil {
		return // It could not have been read.
	}
	query := (&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version}}).ApplyOptions(opts)
	key := fmt.Sprintf("%s %s %v %v", kind, query.Namespace, query.FieldSelector, query.LabelSelector)
	if _, begun := f.watching.LoadOrStore(key, true); begun {
		return
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	go func() {
		if w, err := f.Watch(ctx, list, query); err == nil {
			if version == "" {
				f.notify() // The watch starts from now, which is later than the read.
			}
			for range w.ResultChan() {
				f.notify()
			}
			w.Stop()
		}
		// The next rendering reads afresh, and so starts the watch again.
		sleep(ctx, rewatchPause)
		f.watching.Delete(key)
		f.notify()
	}()
}

func (f *follower) notify() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// sleep reports whether ctx has outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// flushing sends each write at once.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}
