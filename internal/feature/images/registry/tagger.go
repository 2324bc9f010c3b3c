package registry

import (
	"context"
	"sync"
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// A tagger records pushes in their streams. A stream is one object however many tags it
// has, so the pushes that arrive during one write share the next, and none has to retry.
type tagger struct {
	client client.Client

	mu sync.Mutex
	// waiting has an entry, perhaps an empty one, for each stream that is being written.
	waiting map[types.NamespacedName][]tagging
}

type tagging struct {
	tag   string
	event imagev1.TagEvent
	done  chan<- error
}

// record returns once the tag points at the event's image.
func (t *tagger) record(stream types.NamespacedName, tag string, event imagev1.TagEvent) error {
	done := make(chan error, 1)

	t.mu.Lock()
	queue, writing := t.waiting[stream]
	t.waiting[stream] = append(queue, tagging{tag, event, done})
	t.mu.Unlock()

	if !writing {
		go t.drain(stream)
	}
	return <-done
}

func (t *tagger) drain(key types.NamespacedName) {
	var stream *imagev1.ImageStream
	for batch := t.take(key); len(batch) > 0; batch = t.take(key) {
		var err error
		stream, err = t.write(key, stream, batch)
		for _, push := range batch {
			push.done <- err
		}
	}
}

func (t *tagger) take(stream types.NamespacedName) []tagging {
	t.mu.Lock()
	defer t.mu.Unlock()

	batch := t.waiting[stream]
	t.waiting[stream] = nil
	if len(batch) == 0 {
		delete(t.waiting, stream)
	}
	return batch
}

// write returns the stream as it has stored it. It starts from last, the result of the write before, and reads
// the stream only if that is nil or someone else has written since.
func (t *tagger) write(key types.NamespacedName, last *imagev1.ImageStream, batch []tagging) (written *imagev1.ImageStream, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	raced := func(err error) bool {
		return backoff.Raced(err) || apierrors.IsNotFound(err)
	}
	err = retry.OnError(backoff.Contended, raced, func() (err error) {
		stream := last
		last = nil
		if stream == nil {
			if stream, err = t.getOrCreate(ctx, key); err != nil {
				return err
			}
		}

		for _, push := range batch {
			imagestream.Record(stream, push.tag, push.event)
		}
		if err := t.client.Status().Update(ctx, stream); err != nil {
			return err
		}
		written = stream
		return nil
	})
	return written, err
}

func (t *tagger) getOrCreate(ctx context.Context, key types.NamespacedName) (*imagev1.ImageStream, error) {
	stream := &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	err := t.client.Get(ctx, key, stream)
	if apierrors.IsNotFound(err) {
		err = t.client.Create(ctx, stream)
	}
	return stream, err
}
