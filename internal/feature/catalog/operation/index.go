package operation

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// index is the one field index of instances and of bindings. An object has a key in it for each
// thing that it depends on.
const index = "depends"

// Secret is the kind in the keys of the objects that read or own a Secret.
const Secret = "Secret"

// Key is the key of the objects that depend on one other object.
func Key(kind string, name client.ObjectKey) string { return kind + " " + name.String() }

// IDKey is the key of the objects that claim an id at a broker.
func IDKey(id string) string { return "id " + id }

// Dependents returns a request for each of the loop's objects that has a key.
func (l *Loop) Dependents(ctx context.Context, key string) []reconcile.Request {
	return object.Requests(ctx, l.Client, l.newList(), client.MatchingFields{index: key})
}

// EnqueueDependents returns the event handler for a kind that the loop's objects depend on.
func (l *Loop) EnqueueDependents(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
		return l.Dependents(ctx, Key(kind, client.ObjectKeyFromObject(changed)))
	})
}

// CheckID returns a Problem if another object has a better claim to the id that obj would use.
// Ids can be chosen, so without this one project could reach another's service through the broker.
func (l *Loop) CheckID(ctx context.Context, obj client.Object, id string, holds func(client.Object) bool) error {
	if holds(obj) {
		return nil
	}

	claimants, err := object.List[client.Object](ctx, l.Client, l.newList(), client.MatchingFields{index: IDKey(id)})
	age := func(o client.Object) string {
		return o.GetCreationTimestamp().UTC().Format(time.RFC3339) + string(o.GetUID())
	}
	for _, other := range claimants {
		if other.GetUID() != obj.GetUID() && (holds(other) || age(other) < age(obj)) {
			return status.Problemf("ErrorDuplicateExternalID", "spec.externalID %q belongs to another object; make this one again without it", id)
		}
	}
	return err
}
