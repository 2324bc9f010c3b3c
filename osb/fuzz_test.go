package osb_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/osb"
)

// canned is a broker that gives one answer to everything.
type canned struct {
	status           int
	retryAfter, body string
}

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: c.status, Header: http.Header{"Retry-After": {c.retryAfter}}, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

// contentless matches all that may be said of a body, which can hold credentials.
var contentless = regexp.MustCompile(`^(it is not (a JSON object|valid JSON)|something follows the JSON object|it has no list of "services"|` +
	`its field "[a-z_.0-9]*" has the wrong type|it has a time that is not in the form of RFC 3339|its state is none of .{39}|its operation is longer than \d+ characters)$`)

func FuzzReply(f *testing.F) {
	f.Add(uint16(201), "", `{"credentials": {"password": "hunter22", "port": 1e400}, "metadata": {"expires_at": "2030-01-01T00:00:00Z"}}`)
	f.Add(uint16(201), "", `{"metadata": {"expires_at": "hunter22"}}`)
	f.Add(uint16(200), "", `{"metadata": {"renew_before": 7}}`)
	f.Add(uint16(202), "5", `{"operation": "job", "dashboard_url": "https://db.example", "metadata": {"labels": {"a": 1}}}`)
	f.Add(uint16(200), "Fri, 31 Dec 9999 23:59:59 GMT", `{"state": "failed", "description": "no", "instance_usable": false}`)
	f.Add(uint16(200), "-1", `{"endpoints": [{"host": "db", "ports": [5432]}]} {}`)
	f.Add(uint16(422), "99999999999", `{"error": "AsyncRequired", "description": 7, "Status": 200}`)
	f.Add(uint16(410), "", ``)
	f.Fuzz(func(t *testing.T, code uint16, retryAfter, body string) {
		status, ctx, target := int(code%600), t.Context(), osb.Target{InstanceID: "i", BindingID: "b"}
		c := &osb.Client{URL: "http://broker.invalid", Transport: canned{status, retryAfter, body}}
		// check takes a call's results, and then the statuses that the protocol calls its success.
		check := func(out any, err error) func(success ...int) {
			return func(success ...int) {
				refusal, refused := errors.AsType[*osb.Error](err)
				malformed, _ := errors.AsType[*osb.MalformedError](err)
				switch {
				case refused == slices.Contains(success, status), reflect.ValueOf(out).IsNil() == (err == nil):
					t.Errorf("%T: status %d gives %v and %v", out, status, out, err)
				case refused && (refusal.Status != status || refusal.RetryAfter < 0):
					t.Errorf("%T: status %d gives %#v", out, status, refusal)
				case refused:
				case err != nil && (malformed == nil || malformed.Status != status || !contentless.MatchString(malformed.Err.Error())):
					t.Errorf("%T: the error may quote the body: %v", out, err)
				case err == nil && body != "" && !json.Valid([]byte(body)):
					t.Errorf("%T: what is not JSON passes for a success", out)
				}
			}
		}
		check(c.Provision(ctx, &osb.ProvisionRequest{Target: target}))(200, 201)
		check(c.Update(ctx, &osb.UpdateRequest{Target: target, AcceptsIncomplete: true}))(200, 202)
		check(c.Unbind(ctx, &osb.DeleteRequest{Target: target, AcceptsIncomplete: true}))(200, 202)
		check(c.GetInstance(ctx, &osb.GetRequest{Target: target}))(200)

		bound, err := c.Bind(ctx, &osb.BindRequest{Target: target, AcceptsIncomplete: true})
		if check(bound, err)(200, 201, 202); err == nil && (bound.Async != (status == 202) || bound.Exists != (status == 200) || bound.RetryAfter < 0) {
			t.Errorf("status %d gives %+v", status, bound)
		}
		last, err := c.LastOperation(ctx, &osb.LastOperationRequest{Target: target})
		if check(last, err)(200); err == nil && !slices.Contains([]osb.State{osb.InProgress, osb.Succeeded, osb.Failed}, last.State) {
			t.Errorf("the state is %q", last.State)
		}
	})
}

func FuzzCatalog(f *testing.F) {
	f.Add(`{"services": [{"id": "a", "name": "a", "plans": [{"id": "b", "name": "b", "free": 1}, null]}, 7]}`)
	f.Add(`{"services": [{"metadata": {"n": 1.50}, "plans": [{"schemas": {"service_binding": {"create": {"parameters": "x"}}}}]}]}`)
	f.Add(`{"services": null}`)
	f.Fuzz(func(t *testing.T, text string) {
		first, err := (&osb.Client{URL: "http://broker.invalid", Transport: canned{status: 200, body: text}}).Catalog(t.Context(), &osb.CatalogRequest{})
		if malformed, _ := errors.AsType[*osb.MalformedError](err); err != nil {
			if malformed == nil || !contentless.MatchString(malformed.Err.Error()) {
				t.Fatalf("the error may quote the body: %v", err)
			}
			return
		}
		var plain struct{ Services []json.RawMessage }
		accounted := len(first.Services)
		for _, entry := range first.Unreadable {
			if !entry.Plan {
				accounted++
			}
		}
		if err := json.Unmarshal([]byte(text), &plain); err != nil || accounted != len(plain.Services) {
			t.Errorf("%d of %d services are offered or reported: %v", accounted, len(plain.Services), err)
		}
		var second osb.Catalog
		once, err := json.Marshal(first)
		err = errors.Join(err, json.Unmarshal(once, &second))
		if twice, _ := json.Marshal(second); err != nil || len(second.Unreadable) > 0 || !bytes.Equal(once, twice) {
			t.Errorf("%s is read back as %s: %v", once, twice, err)
		}
	})
}

func TestRepliesPastTheLimitsAreRefused(t *testing.T) {
	answering := func(body string) *osb.Client {
		return &osb.Client{URL: "http://broker.invalid", Transport: canned{status: 200, body: body}}
	}
	for want, body := range map[string]string{
		"limit of 16 MiB":               `{"services": []}` + strings.Repeat(" ", osb.MaxCatalogSize),
		"more than 100000 services and": `{"services": [{"plans": [` + strings.Repeat("7,", 100_000) + `7]}]}`,
	} {
		if _, err := answering(body).Catalog(t.Context(), &osb.CatalogRequest{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	credentials := `{"credentials": {"key": "` + strings.Repeat("x", osb.MaxMessageSize) + `"}}`
	_, err := answering(credentials).Bind(t.Context(), &osb.BindRequest{Target: osb.Target{BindingID: "b"}})
	if err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("large credentials give %v", err)
	}
}
