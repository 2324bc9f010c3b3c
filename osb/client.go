package osb

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
)

// maxOperation is the protocol's limit on the length of an operation string.
const maxOperation = 10000

// A Client calls one broker. It is safe for concurrent use, and must not be copied.
//
// When the broker refuses the protocol version with status 412, the Client tries older ones and
// keeps to the one that works. Each request for the catalog starts from the newest again.
type Client struct {
	// URL is the broker's address, without /v2.
	URL string
	// Token is for bearer authentication. Without it, Username and Password are for basic.
	Username, Password, Token string
	// Transport defaults to [http.DefaultTransport]. Calls end with their context.
	Transport http.RoundTripper

	version atomic.Int32 // an index into versions
}

var _ Broker = (*Client)(nil)

// Version returns the protocol version that the broker last accepted.
func (c *Client) Version() string { return versions[c.version.Load()] }

// Catalog fetches the catalog.
func (c *Client) Catalog(ctx context.Context, req *CatalogRequest) (*Catalog, error) {
	var catalog Catalog
	reply, err := c.do(ctx, call{method: http.MethodGet, path: catalogPath, etag: req.ETag}, &catalog, http.StatusOK)
	if err != nil {
		return nil, err
	}
	catalog.ETag = reply.header.Get("ETag")
	return &catalog, nil
}

// Provision creates an instance.
func (c *Client) Provision(ctx context.Context, req *ProvisionRequest) (*ProvisionResponse, error) {
	var out ProvisionResponse
	status, err := c.change(ctx, withBody(http.MethodPut, req.Target, req), req.AcceptsIncomplete, &out, &out.Progress)
	if err != nil {
		return nil, err
	}
	out.Exists = status == http.StatusOK
	return &out, nil
}

// Update changes an instance.
func (c *Client) Update(ctx context.Context, req *UpdateRequest) (*UpdateResponse, error) {
	var out UpdateResponse
	if _, err := c.change(ctx, withBody(http.MethodPatch, req.Target, req), req.AcceptsIncomplete, &out, &out.Progress); err != nil {
		return nil, err
	}
	return &out, nil
}

// Deprovision deletes an instance.
func (c *Client) Deprovision(ctx context.Context, req *DeleteRequest) (*Progress, error) {
	target := req.Target
	target.BindingID = ""
	return c.delete(ctx, target, req.AcceptsIncomplete)
}

// GetInstance fetches an instance of a service that has InstancesRetrievable.
func (c *Client) GetInstance(ctx context.Context, req *GetRequest) (*Instance, error) {
	var out Instance
	if _, err := c.do(ctx, withQuery(http.MethodGet, req.Target), &out, http.StatusOK); err != nil {
		return nil, err
	}
	return &out, nil
}

// errNoBindingID keeps a request about a binding from acting on its instance.
var errNoBindingID = fmt.Errorf("%w: the request has no binding id", ErrNotSent)

// Bind creates or rotates a binding.
func (c *Client) Bind(ctx context.Context, req *BindRequest) (*BindResponse, error) {
	if req.BindingID == "" {
		return nil, errNoBindingID
	}
	var out BindResponse
	status, err := c.change(ctx, withBody(http.MethodPut, req.Target, req), req.AcceptsIncomplete, &out, &out.Progress)
	if err != nil {
		return nil, err
	}
	out.Exists = status == http.StatusOK
	return &out, nil
}

// Unbind deletes a binding.
func (c *Client) Unbind(ctx context.Context, req *DeleteRequest) (*Progress, error) {
	if req.BindingID == "" {
		return nil, errNoBindingID
	}
	return c.delete(ctx, req.Target, req.AcceptsIncomplete)
}

// GetBinding fetches a binding of a service that has BindingsRetrievable.
func (c *Client) GetBinding(ctx context.Context, req *GetRequest) (*Binding, error) {
	if req.BindingID == "" {
		return nil, errNoBindingID
	}
	var out Binding
	if _, err := c.do(ctx, withQuery(http.MethodGet, req.Target), &out, http.StatusOK); err != nil {
		return nil, err
	}
	return &out, nil
}

// LastOperation polls an asynchronous operation.
func (c *Client) LastOperation(ctx context.Context, req *LastOperationRequest) (*LastOperation, error) {
	poll := withQuery(http.MethodGet, req.Target)
	poll.path += "/last_operation"
	if req.Operation != "" {
		poll.query.Set("operation", req.Operation)
	}
	var out LastOperation
	reply, err := c.do(ctx, poll, &out, http.StatusOK)
	if err != nil {
		return nil, err
	}
	if out.State != InProgress && out.State != Succeeded && out.State != Failed {
		return nil, &MalformedError{reply.status, errors.New(`its state is none of "in progress", "succeeded" and "failed"`)}
	}
	out.RetryAfter = reply.retryAfter()
	return &out, nil
}

func (c *Client) delete(ctx context.Context, target Target, acceptsIncomplete bool) (*Progress, error) {
	var out Progress
	if _, err := c.change(ctx, withQuery(http.MethodDelete, target), acceptsIncomplete, &out, &out); err != nil {
		return nil, err
	}
	return &out, nil
}

// change makes a call that may go on asynchronously. progress is a part of out.
func (c *Client) change(ctx context.Context, change call, acceptsIncomplete bool, out any, progress *Progress) (int, error) {
	success := []int{http.StatusOK}
	if change.method == http.MethodPut {
		success = append(success, http.StatusCreated)
	}
	if acceptsIncomplete {
		change.query.Set("accepts_incomplete", "true")
		success = append(success, http.StatusAccepted)
	}
	reply, err := c.do(ctx, change, out, success...)
	if err != nil {
		return 0, err
	}
	if len(progress.Operation) > maxOperation {
		return 0, &MalformedError{reply.status, fmt.Errorf("its operation is longer than %d characters", maxOperation)}
	}
	progress.Async, progress.RetryAfter = reply.status == http.StatusAccepted, reply.retryAfter()
	return reply.status, nil
}

func withBody(method string, target Target, body any) call {
	path := "/v2/service_instances/" + url.PathEscape(target.InstanceID)
	if target.BindingID != "" {
		path += "/service_bindings/" + url.PathEscape(target.BindingID)
	}
	return call{method: method, path: path, query: url.Values{}, user: target.User, body: body}
}

func withQuery(method string, target Target) call {
	c := withBody(method, target, nil)
	if target.ServiceID != "" {
		c.query.Set("service_id", target.ServiceID)
	}
	if target.PlanID != "" {
		c.query.Set("plan_id", target.PlanID)
	}
	return c
}
