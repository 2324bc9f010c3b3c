package imagestream

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// ByStream is the cache's index of objects by the NAMESPACE/NAME of the streams that they follow.
const ByStream = "imageStream"

// Followers maps a stream to the objects that follow it. Their kind, which is that of empty's items, must have the index ByStream.
func Followers(cache client.Reader, empty client.ObjectList) func(context.Context, client.Object) []reconcile.Request {
	return func(ctx context.Context, stream client.Object) (requests []reconcile.Request) {
		list, _ := empty.DeepCopyObject().(client.ObjectList)
		key := client.ObjectKeyFromObject(stream)
		if err := cache.List(ctx, list, client.MatchingFields{ByStream: key.String()}, client.UnsafeDisableDeepCopy); err != nil {
			log.FromContext(ctx).Error(err, "Cannot find what follows an image stream", "stream", key)
		}

		_ = meta.EachListItem(list, func(item runtime.Object) error { // It fails only for what is no list.
			follower, _ := item.(client.Object)
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(follower)})
			return nil
		})
		return requests
	}
}
