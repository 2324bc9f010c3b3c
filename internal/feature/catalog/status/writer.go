package status

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// A Writer is the one path by which a controller writes the objects of a kind. Every write names
// the version that was read, so one that is based on a stale cache fails.
type Writer struct {
	Client client.Client

	written sync.Map // from client.ObjectKey to the resourceVersion that the cache has yet to show
}

// Save writes the status.
func (w *Writer) Save(ctx context.Context, obj client.Object) error {
	return w.remember(obj, w.Client.Status().Update(ctx, obj))
}

// Patch writes the changes that edit makes outside the status.
func (w *Writer) Patch(ctx context.Context, obj client.Object, edit func()) error {
	base := object.LockedPatch(obj)
	edit()
	return w.remember(obj, w.Client.Patch(ctx, obj, base))
}

// AddFinalizer adds the finalizer.
func (w *Writer) AddFinalizer(ctx context.Context, obj client.Object) error {
	return w.Patch(ctx, obj, func() { controllerutil.AddFinalizer(obj, sc.Finalizer) })
}

// RemoveFinalizer removes the finalizer.
func (w *Writer) RemoveFinalizer(ctx context.Context, obj client.Object) error {
	return w.Patch(ctx, obj, func() { controllerutil.RemoveFinalizer(obj, sc.Finalizer) })
}

func (w *Writer) remember(obj client.Object, err error) error {
	if err == nil {
		w.written.Store(client.ObjectKeyFromObject(obj), obj.GetResourceVersion())
	}
	return err
}

// Stale reports whether obj is older than the last write to it. Acting on it would only end in a
// conflict, and the watch event of that write is on its way.
func (w *Writer) Stale(obj client.Object) bool {
	key := client.ObjectKeyFromObject(obj)
	if written, ok := w.written.Load(key); ok {
		if order, err := resourceversion.CompareResourceVersion(obj.GetResourceVersion(), written.(string)); err == nil && order < 0 {
			return true
		}
		w.Forget(key)
	}
	return false
}

// Forget drops what is known of an object that is gone.
func (w *Writer) Forget(key client.ObjectKey) { w.written.Delete(key) }

// Abandoned reports whether the user wants obj deleted without its broker.
func Abandoned(obj client.Object) bool { return obj.GetAnnotations()[sc.AbandonAnnotation] == "true" }

// AbandonRemedy ends the message of every deletion that waits.
const AbandonRemedy = "To delete this object anyway, and leave to the broker whatever it holds, annotate it with " + sc.AbandonAnnotation + "=true"
