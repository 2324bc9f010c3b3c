package osb

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

const catalogPath = "/v2/catalog"

// versions are those that a Client offers, newest first.
var versions = []string{Version, "2.16", "2.15", "2.14", "2.13", "2.12", "2.11"}

// A call is one request, before the protocol version is chosen.
type call struct {
	method, path string
	query        url.Values
	user         *User
	etag         string
	body         any
}

// A reply is a response, read up to one byte past the limit.
type reply struct {
	status   int
	header   http.Header
	body     []byte
	tooLarge error
}

// do makes a call, and decodes the answer into out if its status is one of success.
func (c *Client) do(ctx context.Context, call call, out any, success ...int) (*reply, error) {
	reply, err := c.negotiate(ctx, call)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(success, reply.status) {
		refusal := &Error{Status: reply.status, RetryAfter: reply.retryAfter()}
		_ = json.Unmarshal(reply.body, refusal) // The status stands, whatever the body is.
		return nil, refusal
	}
	if reply.tooLarge != nil {
		return nil, &MalformedError{reply.status, reply.tooLarge}
	}
	// Many brokers send no body where there is nothing to tell.
	if len(reply.body) == 0 && (call.method == http.MethodDelete || call.method == http.MethodPatch) {
		return reply, nil
	}
	if err := decode(reply.body, out); err != nil {
		return nil, &MalformedError{reply.status, withoutContent(err)}
	}
	return reply, nil
}

func (c *Client) negotiate(ctx context.Context, call call) (*reply, error) {
	version := c.version.Load()
	if call.path == catalogPath {
		version = 0
	}
	for ; ; version++ {
		reply, err := c.send(ctx, call, versions[version])
		switch {
		case err != nil:
			return nil, err
		case reply.status != http.StatusPreconditionFailed:
			c.version.Store(version)
			return reply, nil
		case int(version) == len(versions)-1:
			return reply, nil
		}
	}
}

func (c *Client) send(ctx context.Context, call call, version string) (*reply, error) {
	var dialed, connected atomic.Bool // Both, as a Transport that reports nothing proves nothing.
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { dialed.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	req, err := c.request(ctx, call, version)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	resp, err := (&http.Client{Transport: c.Transport, CheckRedirect: checkRedirect}).Do(req)
	if err != nil && dialed.Load() && !connected.Load() {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, cause(err))
	}
	if err != nil {
		return nil, fmt.Errorf("the broker did not answer: %w", cause(err))
	}
	defer resp.Body.Close() //nolint:errcheck // It has been read.

	limit := MaxMessageSize
	if call.path == catalogPath {
		limit = MaxCatalogSize
	}
	out := &reply{status: resp.StatusCode, header: resp.Header}
	if out.body, err = io.ReadAll(io.LimitReader(resp.Body, int64(limit)+1)); err != nil {
		return nil, fmt.Errorf("the broker's answer broke off: %w", cause(err))
	}
	if len(out.body) > limit {
		out.tooLarge = fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return out, nil
}

func (c *Client) request(ctx context.Context, call call, version string) (*http.Request, error) {
	var body io.Reader
	if call.body != nil {
		data, err := json.Marshal(call.body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(data)
	}
	req, err := http.NewRequestWithContext(ctx, call.method, strings.TrimRight(c.URL, "/")+call.path, body)
	if err != nil {
		return nil, err
	}
	// Not every server reads a plus sign as a space.
	req.URL.RawQuery = strings.ReplaceAll(call.query.Encode(), "+", "%20")
	req.Header.Set(headerVersion, version)
	req.Header.Set(headerRequestIdentity, uuid.NewString())
	req.Header.Set("Accept", "application/json")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if call.etag != "" {
		req.Header.Set("If-None-Match", call.etag)
	}
	if call.user != nil {
		user, err := json.Marshal(call.user)
		if err != nil {
			return nil, err
		}
		req.Header.Set(headerOriginatingIdentity, "kubernetes "+base64.StdEncoding.EncodeToString(user))
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	} else if c.Username != "" || c.Password != "" {
		req.SetBasicAuth(c.Username, c.Password)
	}
	return req, nil
}

// checkRedirect refuses to leave TLS, and to turn a change into a GET whose 200 would pass for success.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > 5 || req.Method != via[0].Method || (via[0].URL.Scheme == "https" && req.URL.Scheme != "https") {
		return http.ErrUseLastResponse
	}
	return nil
}

// cause strips the URL and the local port from an error, so that one problem has one message.
func cause(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil {
		return op.Err
	}
	return err
}

// withoutContent rewords the decoding errors that quote their input.
func withoutContent(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The path also names the embedded Go types, which alone have capitals.
		path := slices.DeleteFunc(strings.Split(wrong.Field, "."), func(name string) bool { return name != strings.ToLower(name) })
		return fmt.Errorf("its field %q has the wrong type", strings.Join(path, "."))
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is not valid JSON")
	}
	if _, ok := errors.AsType[*time.ParseError](err); ok || strings.HasPrefix(err.Error(), "Time.UnmarshalJSON") {
		return errors.New("it has a time that is not in the form of RFC 3339")
	}
	return err
}

// retryAfter reads the Retry-After header in either of its forms.
func (r *reply) retryAfter() time.Duration {
	value := r.header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second //nolint:gosec // It has at most 31 bits.
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
