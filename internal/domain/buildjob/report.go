package buildjob

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// A Reason is the status.reason of a build that has failed.
type Reason string

// The reasons that a build pod can give.
const (
	FetchSourceFailed       Reason = "FetchSourceFailed"
	InvalidContextDirectory Reason = "InvalidContextDirectory"
	FetchImageContentFailed Reason = "FetchImageContentFailed"
	ManageDockerfileFailed  Reason = "ManageDockerfileFailed"
	PullBuilderImageFailed  Reason = "PullBuilderImageFailed"
	DockerBuildFailed       Reason = "DockerBuildFailed"
	AssembleUserForbidden   Reason = "AssembleUserForbidden"
	PostCommitHookFailed    Reason = "PostCommitHookFailed"
	MissingPushSecret       Reason = "MissingPushSecret"
	PushFailed              Reason = "PushImageToRegistryFailed"
	UnresolvableVariable    Reason = "UnresolvableEnvironmentVariable"
	GenericBuildFailed      Reason = "GenericBuildFailed"
)

// NotFound is the reason for an address that leads to nothing. It is for the engine, and ends no build.
const NotFound Reason = "NotFound"

// maxMessage keeps a report within the 4 KiB of a container's termination message.
const maxMessage = 1024

// A Failure is an error that ends a build.
type Failure struct {
	Reason  Reason
	Message string
}

func (f *Failure) Error() string { return f.Message }

// Fail gives an error a reason, unless it is nil or has one already.
func Fail(reason Reason, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*Failure](err); ok && inner.Reason != "" && (inner.Reason != NotFound || reason == "") {
		reason = inner.Reason
	}

	message := err.Error()
	if len(message) > maxMessage {
		message = message[:maxMessage/2] + " ... " + message[len(message)-maxMessage/2:]
	}
	return &Failure{Reason: reason, Message: strings.ToValidUTF8(message, "")}
}

// A Report says that a build has started or, with Done, how it ended.
type Report struct {
	Done     bool      `json:",omitempty"`
	Failure  *Failure  `json:",omitempty"`
	Digest   string    `json:",omitempty"`
	Revision *Revision `json:",omitempty"`
	Snippet  string    `json:",omitempty"`
	Stages   []Stage   `json:",omitempty"`
}

// A Stage is one timed part of a build.
type Stage struct {
	Name     string
	Start    time.Time
	Duration time.Duration
}

// WriteJSON answers a request with a value.
func WriteJSON(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(value)
}

// WriteError answers a request with an error, which ReadError gives back with its reason.
func WriteError(w http.ResponseWriter, code int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(Fail("", err)) // Only a client that has left makes this fail.
}

// ReadError returns nil for a response that reports success. It closes any other.
func ReadError(response *http.Response) error {
	if response.StatusCode == http.StatusOK {
		return nil
	}
	defer func() { _ = response.Body.Close() }()

	failure := &Failure{}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(failure) != nil || failure.Message == "" {
		return fmt.Errorf("%s answered %s", response.Request.URL.Host, response.Status)
	}
	return failure
}

// ReadJSON decodes a response's body and closes it.
func ReadJSON(body io.ReadCloser, into any) error {
	defer func() { _ = body.Close() }()
	return json.NewDecoder(body).Decode(into)
}
