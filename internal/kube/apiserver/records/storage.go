package records

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// KeyPrefix starts every key: KeyPrefix[/NAMESPACE][/NAME].
const KeyPrefix = "/records"

var errTTL = errors.New("records cannot expire")

// Storage keeps the objects of one kind.
type Storage struct {
	client    *Client
	kind      Kind
	newObject func() Object
}

var _ storage.Interface = (*Storage)(nil)

// Storage returns the storage for one kind, whose empty objects newObject makes.
func (c *Client) Storage(kind Kind, newObject func() Object) *Storage {
	return &Storage{client: c, kind: kind, newObject: newObject}
}

// location is a parsed key. Without a name it is a collection.
type location struct{ namespace, name string }

func (s *Storage) locate(key string) location {
	path := strings.Trim(strings.TrimPrefix(key, KeyPrefix), "/")
	if !s.kind.Namespaced {
		return location{name: path}
	}
	namespace, name, _ := strings.Cut(path, "/")
	return location{namespace, name}
}

func (s *Storage) read(ctx context.Context, at location, resourceVersion string) (*record, error) {
	req := s.request(http.MethodGet, at)
	if resourceVersion != "" {
		req = req.Param("resourceVersion", resourceVersion)
	}
	var rec record
	return &rec, s.call(ctx, req, at, nil, &rec)
}

func (s *Storage) replace(ctx context.Context, at location, rec *record) (*record, error) {
	var saved record
	return &saved, s.call(ctx, s.request(http.MethodPut, at), at, rec, &saved)
}

func assign(out, obj runtime.Object) {
	if out != nil {
		reflect.ValueOf(out).Elem().Set(reflect.ValueOf(obj).Elem())
	}
}

// Get implements storage.Interface.
func (s *Storage) Get(ctx context.Context, key string, opts storage.GetOptions, out runtime.Object) error {
	rec, err := s.read(ctx, s.locate(key), opts.ResourceVersion)
	switch {
	case storage.IsNotFound(err) && opts.IgnoreNotFound:
		return runtime.SetZeroValue(out)
	case err != nil:
		return err
	}
	assign(out, s.decode(rec))
	return nil
}

// Create implements storage.Interface.
func (s *Storage) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if ttl != 0 {
		return errTTL
	}
	if version, err := s.Versioner().ObjectResourceVersion(obj); err == nil && version != 0 {
		return apierrors.NewBadRequest(storage.ErrResourceVersionSetOnCreate.Error())
	}
	if err := refusePlaceholder(obj); err != nil {
		return err
	}
	rec, err := s.encode(obj, nil)
	if err != nil {
		return err
	}
	at := s.locate(key)
	var saved record
	if err := s.call(ctx, s.request(http.MethodPost, location{namespace: at.namespace}), at, rec, &saved); err != nil {
		return err
	}
	assign(out, s.decode(&saved))
	return nil
}

// refusePlaceholder keeps an edited placeholder from overwriting data that could still be recovered.
func refusePlaceholder(obj runtime.Object) error {
	if o, ok := obj.(metav1.Object); ok && Unreadable(o) {
		return apierrors.NewBadRequest(fmt.Sprintf("%q stands in for an object that cannot be read (%s); replace it from its manifest, or delete it",
			o.GetName(), o.GetAnnotations()[UnreadableAnnotation]))
	}
	return nil
}

// GuaranteedUpdate implements storage.Interface.
func (s *Storage) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, tryUpdate storage.UpdateFunc, _ runtime.Object,
) error {
	for {
		raced, err := s.update(ctx, key, out, ignoreNotFound, preconditions, tryUpdate)
		if !raced {
			return err
		}
	}
}

// update makes one attempt, and reports whether another writer came between its read and its write.
func (s *Storage) update(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, tryUpdate storage.UpdateFunc,
) (raced bool, err error) {
	at, current := s.locate(key), s.newObject()
	old, err := s.read(ctx, at, "")
	missing := storage.IsNotFound(err)
	if err == nil {
		current = s.decode(old)
	} else if !missing || !ignoreNotFound {
		return false, err
	}
	if err := preconditions.Check(key, current); err != nil {
		return false, err
	}
	version, err := s.Versioner().ObjectResourceVersion(current)
	if err != nil {
		return false, err
	}
	updated, ttl, err := tryUpdate(current, storage.ResponseMeta{ResourceVersion: version})
	switch {
	case err != nil:
		return false, err
	case ttl != nil && *ttl != 0:
		return false, errTTL
	case missing:
		if err := s.Versioner().PrepareObjectForStorage(updated); err != nil {
			return false, err
		}
		err := s.Create(ctx, key, updated, out, 0)
		return storage.IsExist(err), err
	}
	if err := refusePlaceholder(updated); err != nil {
		return false, err
	}
	rec, err := s.encode(updated, old)
	if err != nil {
		return false, err
	}
	if rec.Object != old.Object || rec.guarded() != old.guarded() {
		if rec, err = s.replace(ctx, at, rec); err != nil {
			return storage.IsConflict(err) || storage.IsNotFound(err), err
		}
	}
	assign(out, s.decode(rec))
	return false, nil
}

// Delete implements storage.Interface.
func (s *Storage) Delete(ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, _ runtime.Object, _ storage.DeleteOptions,
) error {
	at := s.locate(key)
	for {
		rec, err := s.read(ctx, at, "")
		if err != nil {
			return err
		}
		obj := s.decode(rec)
		if err := preconditions.Check(key, obj); err != nil {
			return err
		}
		if err := validate(ctx, obj); err != nil {
			return err
		}
		if err := s.remove(ctx, at, rec); !storage.IsConflict(err) {
			assign(out, obj)
			return err
		}
	}
}

// remove deletes exactly this version of the record. The guard goes first, so
// that a crash in between leaves an object that can be deleted again.
func (s *Storage) remove(ctx context.Context, at location, rec *record) (err error) {
	if rec.guarded() {
		rec.setGuard(false)
		if rec, err = s.replace(ctx, at, rec); err != nil || rec.DeletionTimestamp != nil {
			return err
		}
	}
	opts := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &rec.UID, ResourceVersion: &rec.ResourceVersion}}
	return s.call(ctx, s.request(http.MethodDelete, at), at, opts, nil)
}

// Versioner implements storage.Interface.
func (*Storage) Versioner() storage.Versioner { return storage.APIObjectVersioner{} }

// ReadinessCheck implements storage.Interface. There is nothing to warm up.
func (*Storage) ReadinessCheck() error { return nil }

// The rest of storage.Interface serves the watch cache and request-cost
// estimates, and the cluster that holds the records has both.

// Stats is not supported.
func (*Storage) Stats(context.Context) (storage.Stats, error) {
	return storage.Stats{}, errors.ErrUnsupported
}

// RequestWatchProgress is not supported.
func (*Storage) RequestWatchProgress(context.Context) error { return errors.ErrUnsupported }

// GetCurrentResourceVersion is not supported.
func (*Storage) GetCurrentResourceVersion(context.Context) (uint64, error) {
	return 0, errors.ErrUnsupported
}

// EnableResourceSizeEstimation is not supported.
func (*Storage) EnableResourceSizeEstimation(storage.KeysFunc) error { return errors.ErrUnsupported }

// CompactRevision reports that no compaction is known.
func (*Storage) CompactRevision() int64 { return 0 }
