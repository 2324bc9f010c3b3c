package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ServiceBinding puts credentials for an instance into a Secret.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Namespaced
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, the API of the retired Service Catalog"
// +kubebuilder:selectablefield:JSONPath=`.spec.instanceRef.name`
// +kubebuilder:printcolumn:name=Service-Instance,type=string,JSONPath=`.spec.instanceRef.name`
// +kubebuilder:printcolumn:name=Secret-Name,type=string,JSONPath=`.spec.secretName`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.lastConditionState`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ServiceBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec   ServiceBindingSpec   `json:"spec"`
	Status ServiceBindingStatus `json:"status,omitzero"`
}

// ServiceBindingList is a list of ServiceBinding objects.
//
// +kubebuilder:object:root=true
type ServiceBindingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ServiceBinding `json:"items"`
}

// ServiceBindingSpec says what is bound. Any change of it replaces the credentials.
type ServiceBindingSpec struct {
	RequestSpec `json:",inline"`

	// InstanceRef names a ServiceInstance in the same namespace.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; make a new binding"
	InstanceRef LocalObjectReference `json:"instanceRef"`
	// SecretName names the Secret to make. The default is the binding's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; make a new binding"
	SecretName string `json:"secretName,omitempty"`
	// SecretTransforms change the credentials, in order, on their way into the Secret.
	// +kubebuilder:validation:MaxItems=256
	SecretTransforms []SecretTransform `json:"secretTransforms,omitempty"`
	// RotateRequests is raised to replace the credentials, or to try a failed operation again now.
	// +kubebuilder:validation:Minimum=0
	RotateRequests int64 `json:"rotateRequests,omitempty"`
	// RotationOverlap is how long replaced credentials stay valid. The default is 10m.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration, such as 10m"
	RotationOverlap *metav1.Duration `json:"rotationOverlap,omitempty"`
}

// A SecretTransform is one change to the credentials.
//
// +kubebuilder:validation:ExactlyOneOf=renameKey;addKey;addKeysFrom;removeKey
type SecretTransform struct {
	RenameKey *RenameKeyTransform `json:"renameKey,omitempty"`
	AddKey    *AddKeyTransform    `json:"addKey,omitempty"`
	// AddKeysFrom copies in the keys of a Secret that the binding's author may read.
	AddKeysFrom *SecretSource       `json:"addKeysFrom,omitempty"`
	RemoveKey   *RemoveKeyTransform `json:"removeKey,omitempty"`
}

// RenameKeyTransform renames a key, if it is there.
type RenameKeyTransform struct {
	// +required
	From string `json:"from"`
	// +required
	To string `json:"to"`
}

// AddKeyTransform sets a key to the first given of jsonPathExpression, stringValue and value.
type AddKeyTransform struct {
	// +required
	Key string `json:"key"`
	// JSONPathExpression is a template over the credentials, such as "{.host}:{.port}".
	JSONPathExpression *string `json:"jsonPathExpression,omitempty"`
	StringValue        *string `json:"stringValue,omitempty"`
	Value              []byte  `json:"value,omitempty"`
}

// RemoveKeyTransform removes a key.
type RemoveKeyTransform struct {
	// +required
	Key string `json:"key"`
}

// ServiceBindingStatus is the state of a binding.
type ServiceBindingStatus struct {
	OperationStatus `json:",inline"`

	UnbindStatus CleanupStatus `json:"unbindStatus,omitempty"`
	// InstanceExternalID is the broker's id of the instance that was bound.
	InstanceExternalID string `json:"instanceExternalID,omitempty"`
	// ExternalID is the broker's id of the credentials in the Secret. It is spec.externalID until
	// they are first replaced.
	ExternalID string `json:"externalID,omitempty"`
	// PendingExternalID is the id of credentials that were asked for and are not in the Secret yet.
	PendingExternalID string `json:"pendingExternalID,omitempty"`
	// Retired lists replaced credentials that are still valid, oldest first.
	Retired []RetiredCredentials `json:"retired,omitempty"`
	// ExpiresAt is when the broker says that the credentials stop working.
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// RenewAt is when they will be replaced for that reason.
	RenewAt *metav1.Time `json:"renewAt,omitempty"`
	// RolloutPending is true while an app is yet to be rolled out with new credentials.
	RolloutPending bool `json:"rolloutPending,omitempty"`
}

// RetiredCredentials are those that a rotation replaced.
type RetiredCredentials struct {
	ExternalID string      `json:"externalID"`
	RevokeAt   metav1.Time `json:"revokeAt"`
}
