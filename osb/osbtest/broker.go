// Package osbtest is a scriptable Open Service Broker, for tests and demonstrations.
//
// Left alone it is a correct, synchronous broker that keeps its instances and bindings in memory.
// [Broker.Script] makes it asynchronous, slow, forgetful or wrong.
package osbtest

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-project/slipway/osb"
)

// A Kind is a kind of request.
type Kind string

// The kinds of request.
const (
	Catalog     Kind = "catalog"
	Provision   Kind = "provision"
	Update      Kind = "update"
	Deprovision Kind = "deprovision"
	GetInstance Kind = "get instance"
	Bind        Kind = "bind"
	Unbind      Kind = "unbind"
	GetBinding  Kind = "get binding"
	Poll        Kind = "poll"
)

// A Reply scripts the answer to one request. The zero Reply is the correct answer.
type Reply struct {
	// Status and Body, if Status is set, are sent in place of the correct answer.
	Status int
	Body   string
	// Header is added to the answer.
	Header http.Header
	// Drop closes the connection in place of an answer.
	Drop bool
	// Stall sends no answer, for as long as the caller waits.
	Stall bool
	// Act lets the request take effect although Status, Drop or Stall replaces its answer.
	Act bool
	// Hold keeps the request waiting until it is closed. Nothing happens if the caller gives up.
	Hold <-chan struct{}
	// Forever answers all further requests of the kind, until the next Script.
	Forever bool
}

// A Request is one that the broker received.
type Request struct {
	Kind                  Kind
	InstanceID, BindingID string
	Query                 url.Values
	Header                http.Header
	Body                  []byte
}

// A Broker is an [http.Handler]. Set its fields before it serves.
type Broker struct {
	// Binding makes a new binding. By default its credentials are a username and a random password.
	Binding func(*osb.BindRequest) osb.Binding

	handler http.Handler

	mu        sync.Mutex
	services  []osb.Service
	instances map[string]osb.Instance
	bindings  map[string]binding
	scripts   map[Kind][]Reply
	requests  []Request
}

// New returns a broker that offers the services.
func New(services ...osb.Service) *Broker {
	b := &Broker{
		Binding:   randomCredentials,
		services:  services,
		instances: map[string]osb.Instance{},
		bindings:  map[string]binding{},
		scripts:   map[Kind][]Reply{},
	}
	b.handler = osb.NewHandler(memory{b})
	return b
}

// Service returns a bindable service whose id is its name, and whose plans have the ids NAME-PLAN.
func Service(name string, plans ...string) osb.Service {
	service := osb.Service{
		ID: name, Name: name, Description: "The " + name + " service",
		Bindable: true, PlanUpdateable: true, InstancesRetrievable: true, BindingsRetrievable: true,
	}
	for _, plan := range plans {
		service.Plans = append(service.Plans, osb.Plan{ID: name + "-" + plan, Name: plan, Description: "The " + plan + " plan"})
	}
	return service
}

// Offer replaces the catalog.
func (b *Broker) Offer(services ...osb.Service) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.services = services
}

// Script sets the answers to the next requests of a kind, replacing any that are left.
func (b *Broker) Script(kind Kind, replies ...Reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.scripts[kind] = replies
}

// Requests returns the requests of a kind so far, oldest first.
func (b *Broker) Requests(kind Kind) []Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.requests), func(r Request) bool { return r.Kind != kind })
}

// Instances returns the instances that the broker holds, by id.
func (b *Broker) Instances() map[string]osb.Instance {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.instances)
}

// Bindings returns the bindings that the broker holds, by id.
func (b *Broker) Bindings() map[string]osb.Binding {
	b.mu.Lock()
	defer b.mu.Unlock()
	held := map[string]osb.Binding{}
	for id, one := range b.bindings {
		held[id] = one.Binding
	}
	return held
}

func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, osb.MaxMessageSize+1))
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	reply := b.receive(describe(r, body))
	if reply.Hold != nil {
		select {
		case <-reply.Hold:
		case <-r.Context().Done():
			return
		}
	}
	maps.Copy(w.Header(), reply.Header)
	if reply.Status == 0 && !reply.Drop && !reply.Stall {
		b.handler.ServeHTTP(w, r)
		return
	}
	if reply.Act {
		b.handler.ServeHTTP(httptest.NewRecorder(), r)
	}
	if reply.Stall {
		<-r.Context().Done()
	}
	if reply.Drop || reply.Stall {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	_, _ = io.WriteString(w, reply.Body)
}

func (b *Broker) receive(req Request) Reply {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests = append(b.requests, req)
	script := b.scripts[req.Kind]
	if len(script) == 0 {
		return Reply{}
	}
	if !script[0].Forever {
		b.scripts[req.Kind] = script[1:]
	}
	return script[0]
}

func describe(r *http.Request, body []byte) Request {
	req := Request{Kind: Catalog, Query: r.URL.Query(), Header: r.Header.Clone(), Body: body}
	path, isPoll := strings.CutSuffix(r.URL.Path, "/last_operation")
	ids, ok := strings.CutPrefix(path, "/v2/service_instances/")
	if !ok {
		return req
	}
	req.InstanceID, req.BindingID, _ = strings.Cut(ids, "/service_bindings/")
	switch {
	case isPoll:
		req.Kind = Poll
	case req.BindingID != "":
		req.Kind = map[string]Kind{"PUT": Bind, "DELETE": Unbind, "GET": GetBinding}[r.Method]
	default:
		req.Kind = map[string]Kind{"PUT": Provision, "PATCH": Update, "DELETE": Deprovision, "GET": GetInstance}[r.Method]
	}
	return req
}
