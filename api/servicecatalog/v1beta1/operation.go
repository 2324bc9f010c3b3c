package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// LocalObjectReference names an object in the same namespace, or a cluster-wide one.
type LocalObjectReference struct {
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// ObjectReference names an object in a namespace.
type ObjectReference struct {
	// Namespace defaults to that of the object that holds the reference, if it has one.
	Namespace string `json:"namespace,omitempty"`
	// +required
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// RequestSpec is what the specs of instances and bindings share.
type RequestSpec struct {
	// Parameters go to the broker. Everyone who can read this object can read them.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Parameters *runtime.RawExtension `json:"parameters,omitempty"`
	// ParametersFrom adds parameters from Secrets. No parameter may be given twice.
	// +kubebuilder:validation:MaxItems=32
	ParametersFrom []ParametersFromSource `json:"parametersFrom,omitempty"`
	// ExternalID is the id that the broker knows this object by. The default is a random UUID.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	ExternalID string `json:"externalID,omitempty"`
	// UserInfo is who last changed the spec. The platform sets it, and tells the broker.
	UserInfo *UserInfo `json:"userInfo,omitempty"`
}

// ParametersFromSource is a source of parameters.
type ParametersFromSource struct {
	// SecretKeyRef names a key of a Secret that holds a JSON object.
	// +required
	SecretKeyRef SecretKeyReference `json:"secretKeyRef"`
}

// SecretKeyReference names a key of a Secret in the same namespace.
type SecretKeyReference struct {
	// +required
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// +required
	// +kubebuilder:validation:MinLength=1
	Key string `json:"key"`
}

// UserInfo identifies a user.
type UserInfo struct {
	Username string              `json:"username"`
	UID      string              `json:"uid"`
	Groups   []string            `json:"groups,omitempty"`
	Extra    map[string][]string `json:"extra,omitempty"`
}

// The types of condition.
const (
	// ConditionReady is true when the object is as its spec asks.
	ConditionReady = "Ready"
	// ConditionFailed is true when the request is not tried again until it changes.
	ConditionFailed = "Failed"
	// ConditionOrphanMitigation is true while the remains of a failed request are being deleted.
	ConditionOrphanMitigation = "OrphanMitigation"
	// ConditionRotated is false while a binding's credentials are being replaced or revoked.
	ConditionRotated = "Rotated"
)

// ReasonCredentialsUnchanged is why Rotated is false after the broker has given the same credentials again.
const ReasonCredentialsUnchanged = "CredentialsUnchanged"

// CommonStatus is what the statuses of brokers, instances and bindings share.
type CommonStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// LastConditionState sums up the conditions in one word.
	LastConditionState string `json:"lastConditionState,omitempty"`
	// ObservedGeneration is the generation that the conditions are about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// ReconciledGeneration is the last generation that was carried out.
	ReconciledGeneration int64 `json:"reconciledGeneration,omitempty"`
	// OperationStartTime is when the current operation began.
	OperationStartTime *metav1.Time `json:"operationStartTime,omitempty"`
	// Retry is the back-off after failures.
	Retry *Retry `json:"retry,omitempty"`
}

// Retry says when a broker is asked again.
type Retry struct {
	// Operation is the one that waits.
	Operation Operation `json:"operation,omitempty"`
	// Failures counts the failures since the last success or change of the spec.
	Failures  int              `json:"failures"`
	NotBefore metav1.MicroTime `json:"notBefore"`
}

// OperationStatus is what the statuses of instances and bindings share.
type OperationStatus struct {
	CommonStatus `json:",inline"`

	// CurrentOperation is written before the broker is called, and cleared when the result is known.
	CurrentOperation Operation `json:"currentOperation,omitempty"`
	// AsyncOpInProgress is true while the broker works on the operation in the background.
	AsyncOpInProgress bool `json:"asyncOpInProgress"`
	// LastOperation is the broker's token for that work.
	LastOperation string `json:"lastOperation,omitempty"`
	// AwaitingResult is true when that work has succeeded and its result is yet to be fetched.
	AwaitingResult bool `json:"awaitingResult,omitempty"`
	// OrphanMitigationInProgress is true while the remains of a failed request are being deleted.
	OrphanMitigationInProgress bool `json:"orphanMitigationInProgress"`
	// InProgressProperties were sent to the broker, which has not confirmed them.
	InProgressProperties *Properties `json:"inProgressProperties,omitempty"`
	// ExternalProperties are the last that the broker confirmed.
	ExternalProperties *Properties `json:"externalProperties,omitempty"`
	// SpecChecksum tells a change of the spec from a deletion, which also raises the generation.
	SpecChecksum string `json:"specChecksum,omitempty"`
	// History lists the last ten operations, oldest first.
	History []OperationRecord `json:"history,omitempty"`
}

// An Operation is something that a broker is asked to do.
type Operation string

// The operations on instances and bindings.
const (
	Provision   Operation = "Provision"
	Update      Operation = "Update"
	Deprovision Operation = "Deprovision"
	Bind        Operation = "Bind"
	// Restore fetches a binding's credentials again, after its Secret was deleted.
	Restore Operation = "Restore"
	Unbind  Operation = "Unbind"
)

// CleanupStatus says whether the broker must be called before the object can go.
type CleanupStatus string

// The values of CleanupStatus. A clean-up that fails stays Required, and is tried again.
const (
	CleanupNotRequired CleanupStatus = "NotRequired"
	CleanupRequired    CleanupStatus = "Required"
	CleanupSucceeded   CleanupStatus = "Succeeded"
)

// Properties are the contents of a request to a broker.
type Properties struct {
	ClusterServicePlanExternalName string `json:"clusterServicePlanExternalName,omitempty"`
	ClusterServicePlanExternalID   string `json:"clusterServicePlanExternalID,omitempty"`
	ServicePlanExternalName        string `json:"servicePlanExternalName,omitempty"`
	ServicePlanExternalID          string `json:"servicePlanExternalID,omitempty"`
	// MaintenanceVersion is the version of the software behind an instance.
	MaintenanceVersion string `json:"maintenanceVersion,omitempty"`
	// UpgradeRequests is the instance's spec.upgradeRequests at the time.
	UpgradeRequests int64 `json:"upgradeRequests,omitempty"`
	// RotateRequests is the binding's spec.rotateRequests at the time.
	RotateRequests int64 `json:"rotateRequests,omitempty"`
	// Parameters show "<redacted>" for the values that came from Secrets.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Parameters        *runtime.RawExtension `json:"parameters,omitempty"`
	ParameterChecksum string                `json:"parameterChecksum,omitempty"`
	// SecretChecksums tell which of the values from Secrets an update changes.
	SecretChecksums map[string]string `json:"secretChecksums,omitempty"`
	UserInfo        *UserInfo         `json:"userInfo,omitempty"`
}

// An OperationRecord tells how an operation ended.
type OperationRecord struct {
	Operation Operation `json:"operation"`
	// Result is Succeeded or Failed.
	Result    string      `json:"result"`
	Reason    string      `json:"reason"`
	Message   string      `json:"message"`
	StartTime metav1.Time `json:"startTime"`
	EndTime   metav1.Time `json:"endTime"`
	// Attempts is the number of like failures in a row that this record stands for.
	Attempts int `json:"attempts,omitempty"`
}
