package operation

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
)

// Index is the one field index of instances and of bindings. An object has a key in it for each
// thing that it depends on.
const Index = "depends"

// SecretKey is the key of the objects that read or own a Secret.
func SecretKey(namespace, name string) string { return "secret " + namespace + "/" + name }

// IDKey is the key of the objects that claim an id at a broker.
func IDKey(id string) string { return "id " + id }

// Concerned returns an event handler that wakes the objects under the key of what has changed.
func (e *Env) Concerned(list func() client.ObjectList, key func(client.Object) string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
		return offering.Requests(ctx, e.Client, list(), client.MatchingFields{Index: key(changed)})
	})
}

// CheckID returns a Problem if another object has a better claim to the id that obj would use.
// Ids can be chosen, so without this one project could reach another's service through the broker.
func (e *Env) CheckID(ctx context.Context, obj client.Object, id string, list client.ObjectList, holds func(client.Object) bool) error {
	if err := e.Client.List(ctx, list, client.MatchingFields{Index: IDKey(id)}, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	age := func(o client.Object) string {
		return o.GetCreationTimestamp().UTC().Format(time.RFC3339) + string(o.GetUID())
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		if other := item.(client.Object); other.GetUID() != obj.GetUID() && (holds(other) || age(other) < age(obj)) {
			return status.Problemf("ErrorDuplicateExternalID", "spec.externalID %q belongs to another object; make this one again without it", id)
		}
		return nil
	})
}
