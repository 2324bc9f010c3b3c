package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterServiceBroker registers a broker whose services every project can order.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, the API of the retired Service Catalog"
// +kubebuilder:printcolumn:name=URL,type=string,JSONPath=`.spec.url`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.lastConditionState`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterServiceBroker struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec   ClusterServiceBrokerSpec `json:"spec"`
	Status BrokerStatus             `json:"status,omitzero"`
}

// ClusterServiceBrokerList is a list of ClusterServiceBroker objects.
//
// +kubebuilder:object:root=true
type ClusterServiceBrokerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterServiceBroker `json:"items"`
}

// ServiceBroker registers a broker for one project.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Namespaced
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, the API of the retired Service Catalog"
// +kubebuilder:printcolumn:name=URL,type=string,JSONPath=`.spec.url`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.lastConditionState`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ServiceBroker struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec   ServiceBrokerSpec `json:"spec"`
	Status BrokerStatus      `json:"status,omitzero"`
}

// ServiceBrokerList is a list of ServiceBroker objects.
//
// +kubebuilder:object:root=true
type ServiceBrokerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ServiceBroker `json:"items"`
}

// ClusterServiceBrokerSpec says how to reach a cluster-wide broker.
type ClusterServiceBrokerSpec struct {
	BrokerSpec `json:",inline"`

	AuthInfo *ClusterAuthInfo `json:"authInfo,omitempty"`
}

// ServiceBrokerSpec says how to reach a namespaced broker.
type ServiceBrokerSpec struct {
	BrokerSpec `json:",inline"`

	AuthInfo *AuthInfo `json:"authInfo,omitempty"`
}

// BrokerSpec is what the specs of both kinds of broker share.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.caBundle) && has(self.insecureSkipTLSVerify) && self.insecureSkipTLSVerify)",message="caBundle cannot be used with insecureSkipTLSVerify"
type BrokerSpec struct {
	// URL is the broker's address, without /v2.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?# ]+(/[^?# ]*)?$')",message="must be an http or https URL without a query or credentials (use authInfo for those)"
	URL string `json:"url"`
	// InsecureSkipTLSVerify accepts any certificate from the broker.
	InsecureSkipTLSVerify bool `json:"insecureSkipTLSVerify,omitempty"`
	// CABundle holds the PEM certificates that the broker's certificate is checked against.
	CABundle []byte `json:"caBundle,omitempty"`
	// RelistBehavior is Duration to fetch the catalog periodically, or Manual.
	// +kubebuilder:default=Duration
	RelistBehavior RelistBehavior `json:"relistBehavior,omitempty"`
	// RelistDuration is the time between two fetches of the catalog. The default is 15m.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 15m"
	RelistDuration *metav1.Duration `json:"relistDuration,omitempty"`
	// RelistRequests is raised to have the catalog fetched now.
	// +kubebuilder:validation:Minimum=0
	RelistRequests int64 `json:"relistRequests,omitempty"`
	// CatalogRestrictions limit what is offered of the catalog.
	CatalogRestrictions *CatalogRestrictions `json:"catalogRestrictions,omitempty"`
}

// RelistBehavior says when a catalog is fetched again.
//
// +kubebuilder:validation:Enum=Duration;Manual
type RelistBehavior string

// The relist behaviors.
const (
	RelistDuration RelistBehavior = "Duration"
	RelistManual   RelistBehavior = "Manual"
)

// CatalogRestrictions are rules such as "spec.externalName in (a, b)", with the operators ==, !=,
// in and notin. An entry is offered if it meets them all.
type CatalogRestrictions struct {
	// ServiceClass rules can test name, spec.externalName and spec.externalID.
	ServiceClass []string `json:"serviceClass,omitempty"`
	// ServicePlan rules can also test spec.free, and spec.clusterServiceClass.name or spec.serviceClass.name.
	ServicePlan []string `json:"servicePlan,omitempty"`
}

// ClusterAuthInfo says how to authenticate to a cluster-wide broker.
//
// +kubebuilder:validation:ExactlyOneOf=basic;bearer
type ClusterAuthInfo struct {
	// Basic names a Secret with the keys username and password.
	Basic *SecretSource `json:"basic,omitempty"`
	// Bearer names a Secret with the key token.
	Bearer *SecretSource `json:"bearer,omitempty"`
}

// AuthInfo says how to authenticate to a namespaced broker.
//
// +kubebuilder:validation:ExactlyOneOf=basic;bearer
type AuthInfo struct {
	// Basic names a Secret with the keys username and password.
	Basic *LocalSecretSource `json:"basic,omitempty"`
	// Bearer names a Secret with the key token.
	Bearer *LocalSecretSource `json:"bearer,omitempty"`
}

// A SecretSource names a Secret in any namespace.
type SecretSource struct {
	// +required
	SecretRef ObjectReference `json:"secretRef"`
}

// A LocalSecretSource names a Secret in the same namespace.
type LocalSecretSource struct {
	// +required
	SecretRef LocalObjectReference `json:"secretRef"`
}

// BrokerStatus is the state of a broker of either kind.
type BrokerStatus struct {
	CommonStatus `json:",inline"`

	// LastCatalogRetrievalTime is when the catalog was last fetched.
	LastCatalogRetrievalTime *metav1.Time `json:"lastCatalogRetrievalTime,omitempty"`
	// OSBVersion is the version of the Open Service Broker API in use.
	OSBVersion string `json:"osbVersion,omitempty"`
	// Classes is the number of classes on offer.
	Classes int `json:"classes,omitempty"`
	// Plans is the number of plans on offer.
	Plans int `json:"plans,omitempty"`
	// Problems lists what is wrong with single entries of the catalog.
	Problems []string `json:"problems,omitempty"`
}
