package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ClusterServiceClass is a service of a cluster-wide broker.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, the API of the retired Service Catalog"
// +kubebuilder:printcolumn:name=External-Name,type=string,JSONPath=`.spec.externalName`
// +kubebuilder:printcolumn:name=Broker,type=string,JSONPath=`.spec.clusterServiceBrokerName`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterServiceClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec   ClusterServiceClassSpec `json:"spec"`
	Status OfferingStatus          `json:"status,omitzero"`
}

// ClusterServiceClassList is a list of ClusterServiceClass objects.
//
// +kubebuilder:object:root=true
type ClusterServiceClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterServiceClass `json:"items"`
}

// ServiceClass is a service of a namespaced broker.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Namespaced
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, the API of the retired Service Catalog"
// +kubebuilder:printcolumn:name=External-Name,type=string,JSONPath=`.spec.externalName`
// +kubebuilder:printcolumn:name=Broker,type=string,JSONPath=`.spec.serviceBrokerName`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ServiceClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec   ServiceClassSpec `json:"spec"`
	Status OfferingStatus   `json:"status,omitzero"`
}

// ServiceClassList is a list of ServiceClass objects.
//
// +kubebuilder:object:root=true
type ServiceClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ServiceClass `json:"items"`
}

// ClusterServicePlan is a variant of a ClusterServiceClass.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, the API of the retired Service Catalog"
// +kubebuilder:printcolumn:name=External-Name,type=string,JSONPath=`.spec.externalName`
// +kubebuilder:printcolumn:name=Broker,type=string,JSONPath=`.spec.clusterServiceBrokerName`
// +kubebuilder:printcolumn:name=Class,type=string,JSONPath=`.spec.clusterServiceClassRef.name`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterServicePlan struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec   ClusterServicePlanSpec `json:"spec"`
	Status OfferingStatus         `json:"status,omitzero"`
}

// ClusterServicePlanList is a list of ClusterServicePlan objects.
//
// +kubebuilder:object:root=true
type ClusterServicePlanList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterServicePlan `json:"items"`
}

// ServicePlan is a variant of a ServiceClass.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Namespaced
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, the API of the retired Service Catalog"
// +kubebuilder:printcolumn:name=External-Name,type=string,JSONPath=`.spec.externalName`
// +kubebuilder:printcolumn:name=Broker,type=string,JSONPath=`.spec.serviceBrokerName`
// +kubebuilder:printcolumn:name=Class,type=string,JSONPath=`.spec.serviceClassRef.name`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ServicePlan struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec   ServicePlanSpec `json:"spec"`
	Status OfferingStatus  `json:"status,omitzero"`
}

// ServicePlanList is a list of ServicePlan objects.
//
// +kubebuilder:object:root=true
type ServicePlanList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ServicePlan `json:"items"`
}

// ClusterServiceClassSpec describes a cluster-wide class.
type ClusterServiceClassSpec struct {
	ClassSpec `json:",inline"`

	// +required
	ClusterServiceBrokerName string `json:"clusterServiceBrokerName"`
}

// ServiceClassSpec describes a namespaced class.
type ServiceClassSpec struct {
	ClassSpec `json:",inline"`

	// +required
	ServiceBrokerName string `json:"serviceBrokerName"`
}

// ClusterServicePlanSpec describes a cluster-wide plan.
type ClusterServicePlanSpec struct {
	PlanSpec `json:",inline"`

	// +required
	ClusterServiceBrokerName string `json:"clusterServiceBrokerName"`
	// +required
	ClusterServiceClassRef LocalObjectReference `json:"clusterServiceClassRef"`
}

// ServicePlanSpec describes a namespaced plan.
type ServicePlanSpec struct {
	PlanSpec `json:",inline"`

	// +required
	ServiceBrokerName string `json:"serviceBrokerName"`
	// +required
	ServiceClassRef LocalObjectReference `json:"serviceClassRef"`
}

// OfferingSpec is what classes and plans share.
type OfferingSpec struct {
	// ExternalName is the name that users order by. The broker may change it.
	// +required
	ExternalName string `json:"externalName"`
	// ExternalID is the broker's id for this entry.
	// +required
	ExternalID  string `json:"externalID"`
	Description string `json:"description"`
	// ExternalMetadata is what the broker gives for display.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	ExternalMetadata *runtime.RawExtension `json:"externalMetadata,omitempty"`
	// DefaultProvisionParameters are set by an administrator, and outlast relisting. An instance's
	// parameters win over its plan's defaults, and those over its class's.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	DefaultProvisionParameters *runtime.RawExtension `json:"defaultProvisionParameters,omitempty"`
}

// ClassSpec is what the specs of both kinds of class share.
type ClassSpec struct {
	OfferingSpec `json:",inline"`

	// Bindable says whether instances can be bound, unless their plan says otherwise.
	Bindable bool `json:"bindable"`
	// BindingRetrievable says whether the broker hands out a binding's credentials again.
	BindingRetrievable bool `json:"bindingRetrievable"`
	// InstanceRetrievable says whether the broker describes its instances on request.
	InstanceRetrievable bool `json:"instanceRetrievable,omitempty"`
	// PlanUpdatable says whether instances can change plan, unless their plan says otherwise.
	PlanUpdatable bool     `json:"planUpdatable"`
	Tags          []string `json:"tags,omitempty"`
	// Requires lists permissions that the service needs on Cloud Foundry.
	Requires []string `json:"requires,omitempty"`
}

// PlanSpec is what the specs of both kinds of plan share.
type PlanSpec struct {
	OfferingSpec `json:",inline"`

	Free bool `json:"free"`
	// Bindable, if set, overrides the class's.
	Bindable *bool `json:"bindable,omitempty"`
	// PlanUpdatable, if set, overrides the class's.
	PlanUpdatable *bool `json:"planUpdatable,omitempty"`
	// BindingRotatable says whether the broker makes a successor of a binding.
	BindingRotatable bool `json:"bindingRotatable,omitempty"`
	// MaximumPollingDuration is how long an operation may take before it counts as failed.
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration"
	MaximumPollingDuration *metav1.Duration `json:"maximumPollingDuration,omitempty"`
	// MaintenanceInfo is the version that new instances get.
	MaintenanceInfo *MaintenanceInfo `json:"maintenanceInfo,omitempty"`
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	InstanceCreateParameterSchema *runtime.RawExtension `json:"instanceCreateParameterSchema,omitempty"`
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	InstanceUpdateParameterSchema *runtime.RawExtension `json:"instanceUpdateParameterSchema,omitempty"`
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	ServiceBindingCreateParameterSchema *runtime.RawExtension `json:"serviceBindingCreateParameterSchema,omitempty"`
}

// MaintenanceInfo names a version of the software behind a plan.
type MaintenanceInfo struct {
	Version     string `json:"version"`
	Description string `json:"description,omitempty"`
}

// OfferingStatus is the state of a class or plan.
type OfferingStatus struct {
	// RemovedFromBrokerCatalog marks an entry that can no longer be ordered. It is deleted once no
	// instance uses it.
	RemovedFromBrokerCatalog bool `json:"removedFromBrokerCatalog"`
}
