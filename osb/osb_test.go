package osb_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
)

func dial(t *testing.T, handler http.Handler) *osb.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &osb.Client{URL: server.URL + "/"}
}

// echo keeps the request that it gets, and answers as it is told.
type echo struct {
	osb.Broker

	got      any
	progress osb.Progress
	err      error
}

func (e *echo) Provision(_ context.Context, req *osb.ProvisionRequest) (*osb.ProvisionResponse, error) {
	e.got = req
	return &osb.ProvisionResponse{Progress: e.progress, DashboardURL: "https://db.example"}, e.err
}

func (e *echo) Unbind(_ context.Context, req *osb.DeleteRequest) (*osb.Progress, error) {
	e.got = req
	return &e.progress, e.err
}

func (e *echo) LastOperation(_ context.Context, req *osb.LastOperationRequest) (*osb.LastOperation, error) {
	e.got = req
	return &osb.LastOperation{State: osb.InProgress, RetryAfter: time.Minute}, e.err
}

func TestMessagesSurviveTheWire(t *testing.T) {
	broker := &echo{progress: osb.Progress{Async: true, Operation: "job 1+2&3", RetryAfter: 3 * time.Second}}
	client := dial(t, osb.NewHandler(broker))
	target := osb.Target{InstanceID: "a b/c", ServiceID: "s", PlanID: "p", User: &osb.User{Username: "ann", Groups: []string{"devs"}}}
	check := func(sent, got, want any, err error) {
		t.Helper()
		if diff := cmp.Diff(sent, broker.got) + cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%T: %v\n%s", sent, err, diff)
		}
	}

	provision := &osb.ProvisionRequest{Target: target, AcceptsIncomplete: true, Parameters: map[string]any{"n": json.Number("9007199254740993")}}
	provisioned, err := client.Provision(t.Context(), provision)
	check(provision, provisioned, &osb.ProvisionResponse{Progress: broker.progress, DashboardURL: "https://db.example"}, err)

	target.BindingID = "b"
	unbind := &osb.DeleteRequest{Target: target, AcceptsIncomplete: true}
	unbound, err := client.Unbind(t.Context(), unbind)
	check(unbind, unbound, &broker.progress, err)

	poll := &osb.LastOperationRequest{Target: target, Operation: broker.progress.Operation}
	last, err := client.LastOperation(t.Context(), poll)
	check(poll, last, &osb.LastOperation{State: osb.InProgress, RetryAfter: time.Minute}, err)
}

func TestErrorsKeepTheirIdentityAndInternalOnesTheirText(t *testing.T) {
	broker := &echo{err: osb.ErrConcurrency.Describe("busy with %s", "an update")}
	client := dial(t, osb.NewHandler(broker))
	request := &osb.ProvisionRequest{Target: osb.Target{InstanceID: "i", ServiceID: "s", PlanID: "p"}}
	if _, err := client.Provision(t.Context(), request); !errors.Is(err, osb.ErrConcurrency) || errors.Is(err, osb.ErrAsyncRequired) || !strings.Contains(err.Error(), "busy with an update") {
		t.Errorf("a refusal arrives as %v", err)
	}
	broker.err = errors.New("the password is hunter22")
	if _, err := client.Provision(t.Context(), request); !errors.Is(err, &osb.Error{Status: 500}) || strings.Contains(err.Error(), "hunter22") {
		t.Errorf("an internal error arrives as %v", err)
	}
}

func TestTheServerRefusesMalformedRequests(t *testing.T) {
	handler := osb.NewHandler(&echo{})
	const valid = `{"service_id": "s", "plan_id": "p"}`
	for name, row := range map[string]struct {
		method, version, user, body string
		status                      int
	}{
		"valid":          {"PUT", "2.13", "", valid, 201},
		"no version":     {"PUT", "", "", valid, 400},
		"version 3":      {"PUT", "3.0", "", valid, 412},
		"garbled user":   {"PUT", "2.17", "kubernetes !", valid, 400},
		"no plan":        {"PUT", "2.17", "", `{"service_id": "s"}`, 400},
		"not JSON":       {"PUT", "2.17", "", valid + "x", 400},
		"too large":      {"PUT", "2.17", "", valid + strings.Repeat(" ", osb.MaxMessageSize), 413},
		"delete, no ids": {"DELETE", "2.17", "", "", 400},
	} {
		request, response := httptest.NewRequest(row.method, "/v2/service_instances/i", strings.NewReader(row.body)), httptest.NewRecorder()
		request.Header.Set("X-Broker-API-Version", row.version)
		request.Header.Set("X-Broker-API-Originating-Identity", row.user)
		if handler.ServeHTTP(response, request); response.Code != row.status {
			t.Errorf("%s: got %d %s, want %d", name, response.Code, response.Body, row.status)
		}
	}
}

func TestAnUnchangedCatalogIsNotSentAgain(t *testing.T) {
	broker := osbtest.New(osbtest.Service("db", "small"))
	client := dial(t, broker)
	first, err := client.Catalog(t.Context(), &osb.CatalogRequest{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Catalog(t.Context(), &osb.CatalogRequest{ETag: first.ETag}); !errors.Is(err, osb.ErrNotModified) {
		t.Errorf("unchanged: %v", err)
	}
	broker.Offer()
	if changed, err := client.Catalog(t.Context(), &osb.CatalogRequest{ETag: first.ETag}); err != nil || len(changed.Services) > 0 {
		t.Errorf("changed: %v, %v", changed, err)
	}
}

func TestTheClientTellsWhetherTheBrokerMayHaveActed(t *testing.T) {
	bind := &osb.BindRequest{Target: osb.Target{InstanceID: "i", BindingID: "b", ServiceID: "s", PlanID: "p"}}
	broker := osbtest.New()
	broker.Script(osbtest.Bind, osbtest.Reply{Drop: true}, osbtest.Reply{Status: 201, Body: `{"credentials": "hunter22"}`})
	client := dial(t, broker)
	if _, err := client.Bind(t.Context(), bind); err == nil || errors.Is(err, osb.ErrNotSent) {
		t.Errorf("a lost reply: %v", err)
	}
	_, err := client.Bind(t.Context(), bind)
	if _, ok := errors.AsType[*osb.MalformedError](err); !ok || !strings.HasSuffix(err.Error(), `its field "credentials" has the wrong type`) {
		t.Errorf("a malformed reply: %v", err)
	}

	untrusted := httptest.NewUnstartedServer(broker)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	if _, err := (&osb.Client{URL: untrusted.URL}).Bind(t.Context(), bind); !errors.Is(err, osb.ErrNotSent) {
		t.Errorf("a failed handshake: %v", err)
	}
	if _, err := client.Unbind(t.Context(), &osb.DeleteRequest{Target: osb.Target{InstanceID: "i"}}); !errors.Is(err, osb.ErrNotSent) {
		t.Errorf("an unbind that would deprovision: %v", err)
	}
}

func TestARedirectCannotTurnAChangeIntoARead(t *testing.T) {
	client := dial(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = io.WriteString(w, "{}")
			return
		}
		http.Redirect(w, r, "/login", http.StatusFound)
	}))
	if _, err := client.Deprovision(t.Context(), &osb.DeleteRequest{Target: osb.Target{InstanceID: "i"}}); !errors.Is(err, &osb.Error{Status: 302}) {
		t.Errorf("got %v", err)
	}
}
