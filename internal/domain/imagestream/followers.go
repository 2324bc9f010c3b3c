package imagestream

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/kube/object"
)

// ByStream is the cache's index of objects by the NAMESPACE/NAME of the streams that they follow.
const ByStream = "imageStream"

// Followers maps a stream to the objects that follow it. Their kind, which is that of empty's items, must have the index ByStream.
func Followers(cache client.Reader, empty client.ObjectList) func(context.Context, client.Object) []reconcile.Request {
	return func(ctx context.Context, stream client.Object) []reconcile.Request {
		following := client.MatchingFields{ByStream: client.ObjectKeyFromObject(stream).String()}
		return object.Requests(ctx, cache, empty.DeepCopyObject().(client.ObjectList), following)
	}
}
