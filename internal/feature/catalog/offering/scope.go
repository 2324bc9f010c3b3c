// Package offering keeps the classes and plans of each broker in step with its catalog, and knows
// how to find them and how to reach their broker.
package offering

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// A Scope is the namespace that a broker and its offerings are in. It picks between the twin kinds.
type Scope string

// Cluster is the scope of the cluster-wide kinds.
const Cluster Scope = ""

// ScopeOf returns the scope of the class that an instance names.
func ScopeOf(inst *sc.ServiceInstance) Scope {
	if ref := inst.Spec.PlanReference; ref.ServiceClassExternalName+ref.ServiceClassExternalID+ref.ServiceClassName != "" {
		return Scope(inst.Namespace)
	}
	return Cluster
}

// Key returns the key of an object in the scope.
func (s Scope) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: string(s), Name: name}
}

// Kind returns the name of the scope's kind of "Broker", "Class" or "Plan".
func (s Scope) Kind(what string) string { return pick(s, "ClusterService", "Service") + what }

// field returns the start of the scope's field names, as in "spec.clusterServiceClassRef".
func (s Scope) field() string { return pick(s, "spec.clusterService", "spec.service") }

func pick[T any](s Scope, cluster, namespaced T) T {
	if s == Cluster {
		return cluster
	}
	return namespaced
}

func (s Scope) newBroker() sc.Broker {
	return pick[sc.Broker](s, &sc.ClusterServiceBroker{}, &sc.ServiceBroker{})
}

func (s Scope) newClass(name, broker string, spec sc.ClassSpec) sc.Class {
	object := metav1.ObjectMeta{Namespace: string(s), Name: name}
	return pick[sc.Class](s,
		&sc.ClusterServiceClass{ObjectMeta: object, Spec: sc.ClusterServiceClassSpec{ClassSpec: spec, ClusterServiceBrokerName: broker}},
		&sc.ServiceClass{ObjectMeta: object, Spec: sc.ServiceClassSpec{ClassSpec: spec, ServiceBrokerName: broker}})
}

func (s Scope) newPlan(name, broker, class string, spec sc.PlanSpec) sc.Plan {
	object, ref := metav1.ObjectMeta{Namespace: string(s), Name: name}, sc.LocalObjectReference{Name: class}
	return pick[sc.Plan](s,
		&sc.ClusterServicePlan{ObjectMeta: object, Spec: sc.ClusterServicePlanSpec{PlanSpec: spec, ClusterServiceBrokerName: broker, ClusterServiceClassRef: ref}},
		&sc.ServicePlan{ObjectMeta: object, Spec: sc.ServicePlanSpec{PlanSpec: spec, ServiceBrokerName: broker, ServiceClassRef: ref}})
}

// class returns the class whose object has this name, or nil.
func (s Scope) class(ctx context.Context, cache client.Reader, name string) (sc.Class, error) {
	return get(ctx, cache, s.Key(name), pick[sc.Class](s, &sc.ClusterServiceClass{}, &sc.ServiceClass{}))
}

// plan returns the plan whose object has this name, or nil.
func (s Scope) plan(ctx context.Context, cache client.Reader, name string) (sc.Plan, error) {
	return get(ctx, cache, s.Key(name), pick[sc.Plan](s, &sc.ClusterServicePlan{}, &sc.ServicePlan{}))
}

func get[T client.Object](ctx context.Context, cache client.Reader, key client.ObjectKey, into T) (none T, err error) {
	if key.Name == "" {
		return none, nil
	}
	if err := cache.Get(ctx, key, into); err != nil {
		return none, client.IgnoreNotFound(err)
	}
	return into, nil
}

func (s Scope) classList() client.ObjectList {
	return pick[client.ObjectList](s, &sc.ClusterServiceClassList{}, &sc.ServiceClassList{})
}

func (s Scope) planList() client.ObjectList {
	return pick[client.ObjectList](s, &sc.ClusterServicePlanList{}, &sc.ServicePlanList{})
}

// PlanID returns the id of the plan in a request's properties, which may be nil.
func PlanID(properties *sc.Properties) string {
	if properties == nil {
		return ""
	}
	return properties.ClusterServicePlanExternalID + properties.ServicePlanExternalID
}

// SetPlan puts a plan into a request's properties.
func SetPlan(properties *sc.Properties, plan sc.Plan) {
	s, spec := Scope(plan.GetNamespace()), plan.OfferingSpec()
	*pick(s, &properties.ClusterServicePlanExternalID, &properties.ServicePlanExternalID) = spec.ExternalID
	*pick(s, &properties.ClusterServicePlanExternalName, &properties.ServicePlanExternalName) = spec.ExternalName
}
