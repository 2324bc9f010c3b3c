package offering

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// remove lets a deleted broker go once no instance needs it in order to be deprovisioned.
func (c *controller) remove(ctx context.Context, broker sc.Broker) error {
	if !controllerutil.ContainsFinalizer(broker, sc.Finalizer) {
		return nil
	}
	if !status.Abandoned(broker) {
		users, err := c.users(ctx, broker)
		if err != nil {
			return err
		}
		if len(users) > 0 {
			st := broker.BrokerStatus()
			before := st.DeepCopy()
			st.ObservedGeneration = broker.GetGeneration()
			names := enumerate(users, func(inst sc.ServiceInstance) string { return inst.Namespace + "/" + inst.Name })
			status.Set(&st.CommonStatus, sc.ConditionReady, false, "DeletionBlockedByExistingInstances",
				fmt.Sprintf("The broker still has instances; delete %s. %s", names, status.AbandonRemedy))
			return c.save(ctx, broker, before)
		}
	}
	owned, err := c.owned(ctx, broker)
	if err != nil {
		return err
	}
	for _, entry := range owned {
		if err := c.Client.Delete(ctx, entry, client.Preconditions{UID: new(entry.GetUID())}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s %s: %w", noun(entry), entry.GetName(), err)
		}
	}
	if err := c.forget(ctx, client.ObjectKeyFromObject(broker)); err != nil {
		return err
	}
	reason := pick(Scope(broker.GetNamespace()), "DeletedClusterServiceBrokerSuccessfully", "DeletedSuccessfully")
	c.events.Tell(broker, events.Outcome{Reason: reason, Message: fmt.Sprintf("The broker %s was deleted successfully.", broker.GetName())})
	if err := c.events.Flush(ctx, broker); err != nil {
		return err
	}
	return client.IgnoreNotFound(c.writer.RemoveFinalizer(ctx, broker))
}

// users returns the instances that a broker holds. The cache is not trusted to say that there are none.
func (c *controller) users(ctx context.Context, broker sc.Broker) ([]sc.ServiceInstance, error) {
	if cached, err := c.instancesUsing(ctx, useOf(broker)); err != nil || len(cached) > 0 {
		return cached, err
	}
	var live sc.ServiceInstanceList
	err := c.Live.List(ctx, &live, client.InNamespace(broker.GetNamespace()), client.MatchingFields{"status.brokerName": broker.GetName()})
	return slices.DeleteFunc(live.Items, func(inst sc.ServiceInstance) bool { return !slices.Contains(uses(&inst), useOf(broker)) }), err
}
