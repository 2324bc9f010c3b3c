// Package v1beta1 holds the types of the service catalog API, servicecatalog.k8s.io/v1beta1.
//
// Brokers, classes and plans each come as a cluster-wide kind and a namespaced twin. The
// interfaces [Broker], [Class] and [Plan] cover both.
//
// +groupName=servicecatalog.k8s.io
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go tool controller-gen object crd paths=. output:crd:dir=../../../internal/feature/catalog/manifests/crds

const (
	// GroupName is the API group.
	GroupName = "servicecatalog.k8s.io"
	// Finalizer holds an object until its broker has deleted what the object stands for.
	Finalizer = "kubernetes-incubator/service-catalog"
	// AbandonAnnotation, set to "true" on an instance, binding or broker, lets its deletion
	// finish without the broker. Whatever the broker holds stays there.
	AbandonAnnotation = GroupName + "/abandon"
)

// GroupVersion is the group and version of these types.
var GroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1beta1"}

// AddToScheme registers these types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&ClusterServiceBroker{}, &ClusterServiceBrokerList{}, &ServiceBroker{}, &ServiceBrokerList{},
		&ClusterServiceClass{}, &ClusterServiceClassList{}, &ServiceClass{}, &ServiceClassList{},
		&ClusterServicePlan{}, &ClusterServicePlanList{}, &ServicePlan{}, &ServicePlanList{},
		&ServiceInstance{}, &ServiceInstanceList{}, &ServiceBinding{}, &ServiceBindingList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
