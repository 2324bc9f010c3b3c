package offering

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// Setup adds the controller of both kinds of broker. A request with no namespace is for a cluster-wide one.
func Setup(ctx context.Context, mgr manager.Manager, directory *Directory, recorder *events.Recorder, timing status.Timing) error {
	if err := indexUses(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	c := &controller{Directory: directory, events: recorder, timing: timing, writer: status.Writer{Client: directory.Client}}
	c.calls.Timeout, directory.relist = timing.Call, c.relist
	b := builder.ControllerManagedBy(mgr).Named("servicebroker").
		WithOptions(crcontroller.Options{MaxConcurrentReconciles: 4}).
		Watches(&sc.ClusterServiceBroker{}, &handler.EnqueueRequestForObject{}).
		Watches(&sc.ServiceBroker{}, &handler.EnqueueRequestForObject{}).
		Watches(&sc.ServiceInstance{}, handler.EnqueueRequestsFromMapFunc(c.waitingForInstance)).
		WatchesMetadata(SecretMetadata(), handler.EnqueueRequestsFromMapFunc(c.usingSecret)).
		WatchesRawSource(&c.calls)
	for _, kind := range []client.Object{&sc.ClusterServiceClass{}, &sc.ServiceClass{}, &sc.ClusterServicePlan{}, &sc.ServicePlan{}} {
		b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, entry client.Object) []reconcile.Request {
			return []reconcile.Request{{NamespacedName: Scope(entry.GetNamespace()).Key(entry.(sc.Offering).BrokerName())}}
		}))
	}
	for _, kind := range []client.Object{&sc.ClusterServiceBroker{}, &sc.ServiceBroker{}} {
		err := mgr.GetFieldIndexer().IndexField(ctx, kind, secretIndex, func(broker client.Object) []string {
			if ref, _ := broker.(sc.Broker).AuthSecret(); ref != nil {
				return []string{client.ObjectKey(*ref).String()}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return b.Complete(c)
}

const secretIndex = "secret"

// relist has a catalog fetched, whether or not it is due.
func (c *controller) relist(key client.ObjectKey) {
	c.outdated.Store(key, true)
	c.calls.Enqueue(key)
}

// waitingForInstance returns an instance's broker if that, or a plan of it, may be waiting to go.
func (c *controller) waitingForInstance(ctx context.Context, obj client.Object) []reconcile.Request {
	inst := obj.(*sc.ServiceInstance)
	s := ScopeOf(inst)
	key := s.Key(inst.Status.BrokerName)
	broker, _ := get(ctx, c.Client, key, s.newBroker())
	waiting := broker != nil && broker.GetDeletionTimestamp() != nil
	for _, u := range uses(inst) {
		if u.noun == "plan" && !waiting {
			plan, _ := s.plan(ctx, c.Client, u.key.Name)
			waiting = plan != nil && !offered(plan)
		}
	}
	if !waiting {
		return nil
	}
	return []reconcile.Request{{NamespacedName: key}}
}

func (c *controller) usingSecret(ctx context.Context, secret client.Object) []reconcile.Request {
	named := client.MatchingFields{secretIndex: client.ObjectKeyFromObject(secret).String()}
	return append(object.Requests(ctx, c.Client, &sc.ClusterServiceBrokerList{}, named), object.Requests(ctx, c.Client, &sc.ServiceBrokerList{}, named)...)
}
