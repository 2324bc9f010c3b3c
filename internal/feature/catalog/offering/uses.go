package offering

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

const usesIndex = "uses"

// A Use is a class, plan or broker that instances depend on.
type Use struct {
	noun string
	key  client.ObjectKey
}

// UseOf returns the Use of a class, plan or broker.
func UseOf(obj client.Object) Use {
	if entry, ok := obj.(sc.Offering); ok {
		return Use{noun(entry), client.ObjectKeyFromObject(obj)}
	}
	return Use{"broker", client.ObjectKeyFromObject(obj)}
}

func (u Use) String() string { return u.noun + " " + u.key.String() }

// uses returns what an instance asks for and what it has. An instance that the broker knows
// nothing of holds on to nothing.
func uses(inst *sc.ServiceInstance) []Use {
	if inst.Status.DeprovisionStatus != sc.CleanupRequired {
		return nil
	}
	s := ScopeOf(inst)
	_, plan := Refs(inst)
	return []Use{
		{"broker", s.Key(inst.Status.BrokerName)}, {"class", s.Key(ObjectName(inst.Status.ClassExternalID))},
		{"plan", s.Key(plan)}, {"plan", s.Key(ObjectName(HeldPlanID(inst)))},
	}
}

func indexUses(ctx context.Context, indexer client.FieldIndexer) error {
	return indexer.IndexField(ctx, &sc.ServiceInstance{}, usesIndex, func(obj client.Object) (keys []string) {
		for _, use := range uses(obj.(*sc.ServiceInstance)) {
			keys = append(keys, use.String())
		}
		return keys
	})
}

// Instances returns the cache's own copies of the instances that have a Use.
func Instances(ctx context.Context, cache client.Reader, use Use) ([]sc.ServiceInstance, error) {
	var found sc.ServiceInstanceList
	if err := cache.List(ctx, &found, client.MatchingFields{usesIndex: use.String()}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the instances of %s: %w", use, err)
	}
	return found.Items, nil
}
