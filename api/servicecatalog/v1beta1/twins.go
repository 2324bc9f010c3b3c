package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Broker is a *ClusterServiceBroker or a *ServiceBroker.
//
// +kubebuilder:object:generate=false
type Broker interface {
	metav1.Object
	runtime.Object
	BrokerSpec() *BrokerSpec
	BrokerStatus() *BrokerStatus
	// AuthSecret returns the Secret to authenticate with, or nil, and whether it holds a bearer token.
	AuthSecret() (secret *ObjectReference, bearer bool)
}

// An Offering is a Class or a Plan.
//
// +kubebuilder:object:generate=false
type Offering interface {
	metav1.Object
	runtime.Object
	OfferingSpec() *OfferingSpec
	OfferingStatus() *OfferingStatus
	BrokerName() string
}

// A Class is a *ClusterServiceClass or a *ServiceClass.
//
// +kubebuilder:object:generate=false
type Class interface {
	Offering
	ClassSpec() *ClassSpec
}

// A Plan is a *ClusterServicePlan or a *ServicePlan.
//
// +kubebuilder:object:generate=false
type Plan interface {
	Offering
	PlanSpec() *PlanSpec
	// ClassName returns the name of the class's object.
	ClassName() string
}

// BrokerSpec implements Broker.
func (o *ClusterServiceBroker) BrokerSpec() *BrokerSpec { return &o.Spec.BrokerSpec }

// BrokerStatus implements Broker.
func (o *ClusterServiceBroker) BrokerStatus() *BrokerStatus { return &o.Status }

// AuthSecret implements Broker.
func (o *ClusterServiceBroker) AuthSecret() (*ObjectReference, bool) {
	switch auth := o.Spec.AuthInfo; {
	case auth != nil && auth.Basic != nil:
		return &auth.Basic.SecretRef, false
	case auth != nil && auth.Bearer != nil:
		return &auth.Bearer.SecretRef, true
	}
	return nil, false
}

// BrokerSpec implements Broker.
func (o *ServiceBroker) BrokerSpec() *BrokerSpec { return &o.Spec.BrokerSpec }

// BrokerStatus implements Broker.
func (o *ServiceBroker) BrokerStatus() *BrokerStatus { return &o.Status }

// AuthSecret implements Broker.
func (o *ServiceBroker) AuthSecret() (*ObjectReference, bool) {
	switch auth := o.Spec.AuthInfo; {
	case auth != nil && auth.Basic != nil:
		return &ObjectReference{Namespace: o.Namespace, Name: auth.Basic.SecretRef.Name}, false
	case auth != nil && auth.Bearer != nil:
		return &ObjectReference{Namespace: o.Namespace, Name: auth.Bearer.SecretRef.Name}, true
	}
	return nil, false
}

// OfferingSpec implements Offering.
func (o *ClusterServiceClass) OfferingSpec() *OfferingSpec { return &o.Spec.OfferingSpec }

// OfferingStatus implements Offering.
func (o *ClusterServiceClass) OfferingStatus() *OfferingStatus { return &o.Status }

// BrokerName implements Offering.
func (o *ClusterServiceClass) BrokerName() string { return o.Spec.ClusterServiceBrokerName }

// ClassSpec implements Class.
func (o *ClusterServiceClass) ClassSpec() *ClassSpec { return &o.Spec.ClassSpec }

// OfferingSpec implements Offering.
func (o *ServiceClass) OfferingSpec() *OfferingSpec { return &o.Spec.OfferingSpec }

// OfferingStatus implements Offering.
func (o *ServiceClass) OfferingStatus() *OfferingStatus { return &o.Status }

// BrokerName implements Offering.
func (o *ServiceClass) BrokerName() string { return o.Spec.ServiceBrokerName }

// ClassSpec implements Class.
func (o *ServiceClass) ClassSpec() *ClassSpec { return &o.Spec.ClassSpec }

// OfferingSpec implements Offering.
func (o *ClusterServicePlan) OfferingSpec() *OfferingSpec { return &o.Spec.OfferingSpec }

// OfferingStatus implements Offering.
func (o *ClusterServicePlan) OfferingStatus() *OfferingStatus { return &o.Status }

// BrokerName implements Offering.
func (o *ClusterServicePlan) BrokerName() string { return o.Spec.ClusterServiceBrokerName }

// PlanSpec implements Plan.
func (o *ClusterServicePlan) PlanSpec() *PlanSpec { return &o.Spec.PlanSpec }

// ClassName implements Plan.
func (o *ClusterServicePlan) ClassName() string { return o.Spec.ClusterServiceClassRef.Name }

// OfferingSpec implements Offering.
func (o *ServicePlan) OfferingSpec() *OfferingSpec { return &o.Spec.OfferingSpec }

// OfferingStatus implements Offering.
func (o *ServicePlan) OfferingStatus() *OfferingStatus { return &o.Status }

// BrokerName implements Offering.
func (o *ServicePlan) BrokerName() string { return o.Spec.ServiceBrokerName }

// PlanSpec implements Plan.
func (o *ServicePlan) PlanSpec() *PlanSpec { return &o.Spec.PlanSpec }

// ClassName implements Plan.
func (o *ServicePlan) ClassName() string { return o.Spec.ServiceClassRef.Name }
