package osbtest

import (
	"context"
	"crypto/rand"
	"reflect"

	"github.com/slipway-project/slipway/osb"
)

// memory is the correct broker behind the scripts.
type memory struct{ *Broker }

type binding struct {
	osb.Binding
	instanceID string
}

func randomCredentials(req *osb.BindRequest) osb.Binding {
	return osb.Binding{Credentials: map[string]any{"username": req.BindingID, "password": rand.Text()}}
}

func (m memory) Catalog(context.Context, *osb.CatalogRequest) (*osb.Catalog, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &osb.Catalog{Services: m.services}, nil
}

func (m memory) Provision(_ context.Context, req *osb.ProvisionRequest) (*osb.ProvisionResponse, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	wanted := osb.Instance{ServiceID: req.ServiceID, PlanID: req.PlanID, Parameters: req.Parameters, MaintenanceInfo: req.MaintenanceInfo}
	held, exists := m.instances[req.InstanceID]
	if exists && !reflect.DeepEqual(held, wanted) {
		return nil, osb.ErrConflict.Describe("the instance exists with other attributes")
	}
	m.instances[req.InstanceID] = wanted
	return &osb.ProvisionResponse{Exists: exists}, nil
}

func (m memory) Update(_ context.Context, req *osb.UpdateRequest) (*osb.UpdateResponse, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	held, exists := m.instances[req.InstanceID]
	if !exists {
		return nil, osb.ErrBadRequest.Describe("there is no such instance")
	}
	if req.PlanID != "" {
		held.PlanID = req.PlanID
	}
	if req.Parameters != nil {
		held.Parameters = req.Parameters
	}
	if req.MaintenanceInfo != nil {
		held.MaintenanceInfo = req.MaintenanceInfo
	}
	m.instances[req.InstanceID] = held
	return &osb.UpdateResponse{}, nil
}

func (m memory) Deprovision(_ context.Context, req *osb.DeleteRequest) (*osb.Progress, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, exists := m.instances[req.InstanceID]; !exists {
		return nil, osb.ErrGone
	}
	for _, held := range m.bindings {
		if held.instanceID == req.InstanceID {
			return nil, osb.ErrBadRequest.Describe("the instance still has bindings")
		}
	}
	delete(m.instances, req.InstanceID)
	return &osb.Progress{}, nil
}

func (m memory) GetInstance(_ context.Context, req *osb.GetRequest) (*osb.Instance, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	held, exists := m.instances[req.InstanceID]
	if !exists {
		return nil, osb.ErrNotFound
	}
	return &held, nil
}

func (m memory) Bind(_ context.Context, req *osb.BindRequest) (*osb.BindResponse, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, exists := m.instances[req.InstanceID]; !exists {
		return nil, osb.ErrBadRequest.Describe("there is no such instance")
	}
	held, exists := m.bindings[req.BindingID]
	if !exists {
		held = binding{m.Binding(req), req.InstanceID}
		m.bindings[req.BindingID] = held
	}
	return &osb.BindResponse{Exists: exists, Binding: held.Binding}, nil
}

func (m memory) Unbind(_ context.Context, req *osb.DeleteRequest) (*osb.Progress, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, exists := m.bindings[req.BindingID]; !exists {
		return nil, osb.ErrGone
	}
	delete(m.bindings, req.BindingID)
	return &osb.Progress{}, nil
}

func (m memory) GetBinding(_ context.Context, req *osb.GetRequest) (*osb.Binding, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	held, exists := m.bindings[req.BindingID]
	if !exists {
		return nil, osb.ErrNotFound
	}
	return &held.Binding, nil
}

func (memory) LastOperation(context.Context, *osb.LastOperationRequest) (*osb.LastOperation, error) {
	return &osb.LastOperation{State: osb.Succeeded}, nil
}
