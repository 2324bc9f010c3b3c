package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ServiceInstance is a service ordered from a broker.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Namespaced,categories=all;svcat
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, the API of the retired Service Catalog"
// +kubebuilder:selectablefield:JSONPath=`.status.brokerName`
// +kubebuilder:printcolumn:name=Class,type=string,JSONPath=`.status.userSpecifiedClassName`
// +kubebuilder:printcolumn:name=Plan,type=string,JSONPath=`.status.userSpecifiedPlanName`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.lastConditionState`
// +kubebuilder:printcolumn:name=Upgrade,type=string,JSONPath=`.status.availableUpgrade.version`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ServiceInstance struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec   ServiceInstanceSpec   `json:"spec"`
	Status ServiceInstanceStatus `json:"status,omitzero"`
}

// ServiceInstanceList is a list of ServiceInstance objects.
//
// +kubebuilder:object:root=true
type ServiceInstanceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ServiceInstance `json:"items"`
}

// ServiceInstanceSpec says what is ordered.
type ServiceInstanceSpec struct {
	PlanReference `json:",inline"`
	RequestSpec   `json:",inline"`

	// ClusterServiceClassRef is set by the platform.
	ClusterServiceClassRef *LocalObjectReference `json:"clusterServiceClassRef,omitempty"`
	// ClusterServicePlanRef is set by the platform.
	ClusterServicePlanRef *LocalObjectReference `json:"clusterServicePlanRef,omitempty"`
	// ServiceClassRef is set by the platform.
	ServiceClassRef *LocalObjectReference `json:"serviceClassRef,omitempty"`
	// ServicePlanRef is set by the platform.
	ServicePlanRef *LocalObjectReference `json:"servicePlanRef,omitempty"`

	// UpdateRequests is raised to send an update, or to try a failed operation again now.
	// +kubebuilder:validation:Minimum=0
	UpdateRequests int64 `json:"updateRequests,omitempty"`
	// UpgradeRequests is raised to apply status.availableUpgrade.
	// +kubebuilder:validation:Minimum=0
	UpgradeRequests int64 `json:"upgradeRequests,omitempty"`
}

// PlanReference names one class and one of its plans: each by the broker's name, by the broker's
// id or by the object's name. The plan may be left out if the class has only one.
type PlanReference struct {
	ClusterServiceClassExternalName string `json:"clusterServiceClassExternalName,omitempty"`
	ClusterServiceClassExternalID   string `json:"clusterServiceClassExternalID,omitempty"`
	ClusterServiceClassName         string `json:"clusterServiceClassName,omitempty"`
	ClusterServicePlanExternalName  string `json:"clusterServicePlanExternalName,omitempty"`
	ClusterServicePlanExternalID    string `json:"clusterServicePlanExternalID,omitempty"`
	ClusterServicePlanName          string `json:"clusterServicePlanName,omitempty"`

	ServiceClassExternalName string `json:"serviceClassExternalName,omitempty"`
	ServiceClassExternalID   string `json:"serviceClassExternalID,omitempty"`
	ServiceClassName         string `json:"serviceClassName,omitempty"`
	ServicePlanExternalName  string `json:"servicePlanExternalName,omitempty"`
	ServicePlanExternalID    string `json:"servicePlanExternalID,omitempty"`
	ServicePlanName          string `json:"servicePlanName,omitempty"`
}

// ServiceInstanceStatus is the state of an instance.
type ServiceInstanceStatus struct {
	OperationStatus `json:",inline"`

	ProvisionStatus   ProvisionStatus `json:"provisionStatus,omitempty"`
	DeprovisionStatus CleanupStatus   `json:"deprovisionStatus,omitempty"`
	// BrokerName is the broker that holds the instance.
	BrokerName string `json:"brokerName,omitempty"`
	// ClassExternalID is kept here so that deprovisioning does not need the class.
	ClassExternalID string `json:"classExternalID,omitempty"`
	// DashboardURL is the broker's web page for the instance.
	DashboardURL string `json:"dashboardURL,omitempty"`
	// ExternalMetadata holds the labels and attributes that the broker gives the instance.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	ExternalMetadata *runtime.RawExtension `json:"externalMetadata,omitempty"`
	// AvailableUpgrade is the plan's version, if the instance has another.
	AvailableUpgrade *MaintenanceInfo `json:"availableUpgrade,omitempty"`
	// Unusable is true if the broker said that a failed operation left the instance unusable.
	Unusable bool `json:"unusable,omitempty"`
	// DefaultProvisionParameters are the defaults of the class and plan at the time of provisioning.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	DefaultProvisionParameters *runtime.RawExtension `json:"defaultProvisionParameters,omitempty"`
	UserSpecifiedClassName     string                `json:"userSpecifiedClassName,omitempty"`
	UserSpecifiedPlanName      string                `json:"userSpecifiedPlanName,omitempty"`
}

// ProvisionStatus says whether the broker has delivered an instance.
type ProvisionStatus string

// The values of ProvisionStatus.
const (
	Provisioned    ProvisionStatus = "Provisioned"
	NotProvisioned ProvisionStatus = "NotProvisioned"
)
