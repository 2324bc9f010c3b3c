package osb

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// NewHandler serves a broker under /v2. It checks the form of requests, and gives the catalog an
// ETag. Authentication is left to a handler around it.
//
// An error of the broker that is not an [*Error] is logged, and answered with a bare status 500, or 503 if it is a timeout.
func NewHandler(broker Broker) http.Handler {
	const instance = "/v2/service_instances/{instance}"
	const binding = instance + "/service_bindings/{binding}"
	s := server{broker}
	mux := http.NewServeMux()
	mux.Handle("GET "+catalogPath, endpoint(s.catalog))
	mux.Handle("PUT "+instance, endpoint(s.provision))
	mux.Handle("PATCH "+instance, endpoint(s.update))
	mux.Handle("DELETE "+instance, endpoint(s.delete))
	mux.Handle("GET "+instance, endpoint(s.get))
	mux.Handle("GET "+instance+"/last_operation", endpoint(s.lastOperation))
	mux.Handle("PUT "+binding, endpoint(s.bind))
	mux.Handle("DELETE "+binding, endpoint(s.delete))
	mux.Handle("GET "+binding, endpoint(s.get))
	mux.Handle("GET "+binding+"/last_operation", endpoint(s.lastOperation))
	return mux
}

// An endpoint answers one kind of request.
type endpoint func(*http.Request, Target) (answer, error)

type answer struct {
	status     int
	body       any
	retryAfter time.Duration
	etag       string
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var out answer
	target, err := readTarget(r)
	if err == nil {
		out, err = e(r, target)
	}
	if err != nil {
		refusal, ok := errors.AsType[*Error](err)
		if !ok {
			slog.ErrorContext(r.Context(), "The broker failed", "method", r.Method, "path", r.URL.Path, "err", err)
			refusal = internalError(err)
		}
		out = answer{status: refusal.Status, body: refusal, retryAfter: refusal.RetryAfter}
	}
	w.Header().Set("Content-Type", "application/json")
	if id := r.Header.Get(headerRequestIdentity); id != "" {
		w.Header().Set(headerRequestIdentity, id)
	}
	if out.etag != "" {
		w.Header().Set("ETag", out.etag)
	}
	if out.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(out.retryAfter.Seconds()))))
	}
	w.WriteHeader(out.status)
	if out.body != nil {
		_ = json.NewEncoder(w).Encode(out.body) // If the caller has gone, there is nobody to tell.
	}
}

func internalError(err error) *Error {
	if errors.Is(err, context.DeadlineExceeded) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) {
		return &Error{Status: http.StatusServiceUnavailable, Description: "the broker is busy; try again", RetryAfter: time.Second}
	}
	return &Error{Status: http.StatusInternalServerError, Description: "an internal error; the broker's log has the cause"}
}

func readTarget(r *http.Request) (Target, error) {
	query := r.URL.Query()
	target := Target{
		InstanceID: r.PathValue("instance"), BindingID: r.PathValue("binding"),
		ServiceID: query.Get("service_id"), PlanID: query.Get("plan_id"),
	}
	switch version := r.Header.Get(headerVersion); {
	case version == "":
		return target, ErrBadRequest.Describe("the header %s is missing", headerVersion)
	case !strings.HasPrefix(version, "2."):
		return target, ErrVersion.Describe("this broker speaks versions 2.x of the API")
	}
	if encoded, ok := strings.CutPrefix(r.Header.Get(headerOriginatingIdentity), "kubernetes "); ok {
		data, err := base64.StdEncoding.DecodeString(encoded)
		if target.User = new(User); err != nil || decode(data, target.User) != nil {
			return target, ErrBadRequest.Describe("the header %s does not hold a user as base64 of JSON", headerOriginatingIdentity)
		}
	}
	return target, nil
}

func readBody(r *http.Request, into any) error {
	data, err := io.ReadAll(io.LimitReader(r.Body, MaxMessageSize+1))
	if len(data) > MaxMessageSize {
		return &Error{Status: http.StatusRequestEntityTooLarge, Description: fmt.Sprintf("the limit is %d MiB", MaxMessageSize>>20)}
	}
	if err == nil {
		err = decode(data, into)
	}
	if err != nil {
		return ErrBadRequest.Describe("the body is unreadable: %v", withoutContent(err))
	}
	return nil
}

func acceptsIncomplete(r *http.Request) bool {
	return r.URL.Query().Get("accepts_incomplete") == "true"
}

var errNoIDs = ErrBadRequest.Describe("service_id and plan_id are required")

func (p Progress) answer(done int, body any) answer {
	if p.Async {
		return answer{status: http.StatusAccepted, body: body, retryAfter: p.RetryAfter}
	}
	return answer{status: done, body: body}
}

func created(exists bool) int {
	if exists {
		return http.StatusOK
	}
	return http.StatusCreated
}

type server struct{ broker Broker }

func (s server) catalog(r *http.Request, _ Target) (answer, error) {
	catalog, err := s.broker.Catalog(r.Context(), &CatalogRequest{})
	if err != nil {
		return answer{}, err
	}
	body, err := json.Marshal(Catalog{Services: append([]Service{}, catalog.Services...)})
	if err != nil {
		return answer{}, err
	}
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256(body))
	if r.Header.Get("If-None-Match") == etag {
		return answer{status: http.StatusNotModified, etag: etag}, nil
	}
	return answer{status: http.StatusOK, body: json.RawMessage(body), etag: etag}, nil
}

func (s server) provision(r *http.Request, target Target) (answer, error) {
	req := &ProvisionRequest{Target: target, AcceptsIncomplete: acceptsIncomplete(r)}
	if err := readBody(r, req); err != nil {
		return answer{}, err
	}
	if req.ServiceID == "" || req.PlanID == "" {
		return answer{}, errNoIDs
	}
	out, err := s.broker.Provision(r.Context(), req)
	if err != nil {
		return answer{}, err
	}
	return out.answer(created(out.Exists), out), nil
}

func (s server) update(r *http.Request, target Target) (answer, error) {
	req := &UpdateRequest{Target: target, AcceptsIncomplete: acceptsIncomplete(r)}
	if err := readBody(r, req); err != nil {
		return answer{}, err
	}
	if req.ServiceID == "" {
		return answer{}, ErrBadRequest.Describe("service_id is required")
	}
	out, err := s.broker.Update(r.Context(), req)
	if err != nil {
		return answer{}, err
	}
	return out.answer(http.StatusOK, out), nil
}

func (s server) bind(r *http.Request, target Target) (answer, error) {
	req := &BindRequest{Target: target, AcceptsIncomplete: acceptsIncomplete(r)}
	if err := readBody(r, req); err != nil {
		return answer{}, err
	}
	if req.PredecessorBindingID == "" && (req.ServiceID == "" || req.PlanID == "") {
		return answer{}, errNoIDs
	}
	out, err := s.broker.Bind(r.Context(), req)
	if err != nil {
		return answer{}, err
	}
	return out.answer(created(out.Exists), out), nil
}

func (s server) delete(r *http.Request, target Target) (answer, error) {
	if target.ServiceID == "" || target.PlanID == "" {
		return answer{}, errNoIDs
	}
	remove := s.broker.Deprovision
	if target.BindingID != "" {
		remove = s.broker.Unbind
	}
	out, err := remove(r.Context(), &DeleteRequest{Target: target, AcceptsIncomplete: acceptsIncomplete(r)})
	if err != nil {
		return answer{}, err
	}
	return out.answer(http.StatusOK, out), nil
}

func (s server) get(r *http.Request, target Target) (answer, error) {
	out := answer{status: http.StatusOK}
	var err error
	if target.BindingID != "" {
		out.body, err = s.broker.GetBinding(r.Context(), &GetRequest{target})
	} else {
		out.body, err = s.broker.GetInstance(r.Context(), &GetRequest{target})
	}
	return out, err
}

func (s server) lastOperation(r *http.Request, target Target) (answer, error) {
	out, err := s.broker.LastOperation(r.Context(), &LastOperationRequest{Target: target, Operation: r.URL.Query().Get("operation")})
	if err != nil {
		return answer{}, err
	}
	return answer{status: http.StatusOK, body: out, retryAfter: out.RetryAfter}, nil
}
