package osb

import "time"

// Target names the instance or binding that a request is about. It travels in the path, the query
// and the headers, but for ServiceID and PlanID in requests that have a body.
type Target struct {
	InstanceID string `json:"-"`
	// BindingID is empty in requests about an instance.
	BindingID string `json:"-"`
	ServiceID string `json:"service_id"`
	PlanID    string `json:"plan_id,omitempty"`
	// User is who caused the request, if the platform is Kubernetes and tells.
	User *User `json:"-"`
}

// A User is an originating identity in the Kubernetes profile.
type User struct {
	Username string              `json:"username"`
	UID      string              `json:"uid"`
	Groups   []string            `json:"groups"`
	Extra    map[string][]string `json:"extra"`
}

// Context says where an instance lives, in the Kubernetes profile.
type Context struct {
	Platform     string `json:"platform,omitempty"`
	Namespace    string `json:"namespace,omitempty"`
	ClusterID    string `json:"clusterid,omitempty"`
	InstanceName string `json:"instance_name,omitempty"`
}

// CatalogRequest asks for the catalog.
type CatalogRequest struct {
	// ETag is that of the catalog that the caller has. If it is still current, a Client returns
	// [ErrNotModified]. A handler deals with ETags itself, so brokers can ignore this.
	ETag string
}

// ProvisionRequest asks for a new instance.
type ProvisionRequest struct {
	Target
	AcceptsIncomplete bool             `json:"-"`
	Context           Context          `json:"context,omitzero"`
	OrganizationGUID  string           `json:"organization_guid"`
	SpaceGUID         string           `json:"space_guid"`
	Parameters        map[string]any   `json:"parameters,omitzero"`
	MaintenanceInfo   *MaintenanceInfo `json:"maintenance_info,omitempty"`
}

// UpdateRequest asks for a change of an instance. An empty PlanID keeps the plan.
type UpdateRequest struct {
	Target
	AcceptsIncomplete bool             `json:"-"`
	Context           Context          `json:"context,omitzero"`
	Parameters        map[string]any   `json:"parameters,omitzero"`
	PreviousValues    PreviousValues   `json:"previous_values,omitzero"`
	MaintenanceInfo   *MaintenanceInfo `json:"maintenance_info,omitempty"`
}

// PreviousValues describe an instance before an update.
type PreviousValues struct {
	PlanID          string           `json:"plan_id,omitempty"`
	MaintenanceInfo *MaintenanceInfo `json:"maintenance_info,omitempty"`
}

// BindRequest asks for credentials. With a PredecessorBindingID it rotates that binding.
type BindRequest struct {
	Target
	AcceptsIncomplete    bool           `json:"-"`
	Context              Context        `json:"context,omitzero"`
	AppGUID              string         `json:"app_guid,omitempty"`
	BindResource         BindResource   `json:"bind_resource,omitzero"`
	Parameters           map[string]any `json:"parameters,omitzero"`
	PredecessorBindingID string         `json:"predecessor_binding_id,omitempty"`
}

// BindResource names what a binding is for.
type BindResource struct {
	AppGUID string `json:"app_guid,omitempty"`
	Route   string `json:"route,omitempty"`
}

// DeleteRequest asks to deprovision or to unbind.
type DeleteRequest struct {
	Target
	AcceptsIncomplete bool
}

// GetRequest asks for an instance or a binding.
type GetRequest struct {
	Target
}

// LastOperationRequest asks how an asynchronous operation is going.
type LastOperationRequest struct {
	Target
	Operation string
}

// Progress says whether a change is complete. The zero value says that it is.
type Progress struct {
	// Async is status 202: the work goes on, and the platform polls for its end.
	Async bool `json:"-"`
	// Operation is echoed in each poll.
	Operation string `json:"operation,omitempty"`
	// RetryAfter is how long to wait before the first poll.
	RetryAfter time.Duration `json:"-"`
}

// ProvisionResponse answers a ProvisionRequest.
type ProvisionResponse struct {
	Progress
	// Exists is status 200 in place of 201: the same instance was there already.
	Exists       bool             `json:"-"`
	DashboardURL string           `json:"dashboard_url,omitempty"`
	Metadata     InstanceMetadata `json:"metadata,omitzero"`
}

// UpdateResponse answers an UpdateRequest.
type UpdateResponse struct {
	Progress
	DashboardURL string           `json:"dashboard_url,omitempty"`
	Metadata     InstanceMetadata `json:"metadata,omitzero"`
}

// An Instance is a provisioned service as its broker sees it.
type Instance struct {
	ServiceID       string           `json:"service_id,omitempty"`
	PlanID          string           `json:"plan_id,omitempty"`
	DashboardURL    string           `json:"dashboard_url,omitempty"`
	Parameters      map[string]any   `json:"parameters,omitempty"`
	MaintenanceInfo *MaintenanceInfo `json:"maintenance_info,omitempty"`
	Metadata        InstanceMetadata `json:"metadata,omitzero"`
}

// InstanceMetadata is what a broker says about an instance.
type InstanceMetadata struct {
	Labels     map[string]any `json:"labels,omitempty"`
	Attributes map[string]any `json:"attributes,omitempty"`
}

// BindResponse answers a BindRequest. An asynchronous one has no Binding: that is fetched later.
type BindResponse struct {
	Progress
	// Exists is status 200 in place of 201: the same binding was there already.
	Exists bool `json:"-"`
	Binding
}

// A Binding gives access to an instance.
type Binding struct {
	Credentials map[string]any  `json:"credentials,omitempty"`
	Endpoints   []Endpoint      `json:"endpoints,omitempty"`
	Parameters  map[string]any  `json:"parameters,omitempty"`
	Metadata    BindingMetadata `json:"metadata,omitzero"`
}

// BindingMetadata gives the lifetime of a binding's credentials.
type BindingMetadata struct {
	ExpiresAt   time.Time `json:"expires_at,omitzero"`
	RenewBefore time.Time `json:"renew_before,omitzero"`
}

// An Endpoint is a network address that a bound application connects to.
type Endpoint struct {
	Host     string   `json:"host"`
	Ports    []string `json:"ports"`
	Protocol string   `json:"protocol,omitempty"`
}

// A State is how an asynchronous operation stands.
type State string

// The states of an asynchronous operation.
const (
	InProgress State = "in progress"
	Succeeded  State = "succeeded"
	Failed     State = "failed"
)

// LastOperation answers a LastOperationRequest.
type LastOperation struct {
	State       State  `json:"state"`
	Description string `json:"description,omitempty"`
	// InstanceUsable and UpdateRepeatable go with a failure. Nil means true.
	InstanceUsable   *bool `json:"instance_usable,omitempty"`
	UpdateRepeatable *bool `json:"update_repeatable,omitempty"`
	// Interrupted is Slipway's extension. It says that a failure came from the broker's surroundings,
	// and not from the request, which is worth sending again.
	Interrupted bool `json:"slipway_interrupted,omitempty"`
	// RetryAfter is how long to wait before the next poll.
	RetryAfter time.Duration `json:"-"`
}
