package offering

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

const usesIndex = "uses"

// A use is a class, plan or broker that instances depend on.
type use struct {
	noun string
	key  client.ObjectKey
}

// useOf returns the use of a class, plan or broker.
func useOf(obj client.Object) use {
	if entry, ok := obj.(sc.Offering); ok {
		return use{noun(entry), client.ObjectKeyFromObject(obj)}
	}
	return use{"broker", client.ObjectKeyFromObject(obj)}
}

func (u use) String() string { return u.noun + " " + u.key.String() }

// uses returns what an instance asks for and what it has. An instance that the broker knows
// nothing of holds on to nothing.
func uses(inst *sc.ServiceInstance) []use {
	if inst.Status.DeprovisionStatus != sc.CleanupRequired {
		return nil
	}
	s := ScopeOf(inst)
	_, plan := Refs(inst)
	return []use{
		{"broker", s.Key(inst.Status.BrokerName)}, {"class", s.Key(ObjectName(inst.Status.ClassExternalID))},
		{"plan", s.Key(plan)}, {"plan", s.Key(ObjectName(HeldPlanID(inst)))},
	}
}

func indexUses(ctx context.Context, indexer client.FieldIndexer) error {
	return indexer.IndexField(ctx, &sc.ServiceInstance{}, usesIndex, func(obj client.Object) (keys []string) {
		for _, u := range uses(obj.(*sc.ServiceInstance)) {
			keys = append(keys, u.String())
		}
		return keys
	})
}

// instancesUsing returns the cache's own copies of the instances that have a use.
func (c *controller) instancesUsing(ctx context.Context, u use) ([]sc.ServiceInstance, error) {
	var found sc.ServiceInstanceList
	if err := c.Client.List(ctx, &found, client.MatchingFields{usesIndex: u.String()}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the instances of %s: %w", u, err)
	}
	return found.Items, nil
}
