// Package object finds and changes API objects of any kind.
package object

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// List returns the cache's own objects, which must not be changed.
func List[T client.Object](ctx context.Context, cache client.Reader, list client.ObjectList, which client.ListOption) (items []T, err error) {
	if err := cache.List(ctx, list, which, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing %T: %w", list, err)
	}
	err = meta.EachListItem(list, func(obj runtime.Object) error {
		items = append(items, obj.(T))
		return nil
	})
	return items, err
}

// Requests returns a request for each cached object that matches.
func Requests(ctx context.Context, cache client.Reader, list client.ObjectList, which client.ListOption) (requests []reconcile.Request) {
	found, err := List[client.Object](ctx, cache, list, which)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot find the objects that a change concerns")
	}
	for _, obj := range found {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
	}
	return requests
}

// LockedPatch returns a patch from obj as it is now. It is refused if anyone else writes in between.
func LockedPatch(obj client.Object) client.Patch {
	return client.MergeFromWithOptions(obj.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
}

// Edit reads obj afresh, and patches it with what edit changes. If someone else writes in between, it starts again.
func Edit(ctx context.Context, c client.Client, obj client.Object, edit func() error) error {
	return backoff.OnConflict(func() error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}

		patch := LockedPatch(obj)
		if err := edit(); err != nil {
			return err
		}
		return c.Patch(ctx, obj, patch)
	})
}

// Mutation is a webhook's answer that turns before into after.
// It compares two encodings of our own, so that it leaves alone the fields of a newer Kubernetes.
func Mutation(before, after runtime.Object) admission.Response {
	from, fromErr := json.Marshal(before)
	to, toErr := json.Marshal(after)
	if err := errors.Join(fromErr, toErr); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(from, to)
}
