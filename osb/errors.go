package osb

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// An Error is an answer whose status does not mean success for the request.
type Error struct {
	Status int `json:"-"`
	// Code is one word for programs, and Description a sentence for the user.
	Code        string `json:"error,omitempty"`
	Description string `json:"description,omitempty"`
	// InstanceUsable and UpdateRepeatable go with a failed update or deprovision. Nil means true.
	InstanceUsable   *bool         `json:"instance_usable,omitempty"`
	UpdateRepeatable *bool         `json:"update_repeatable,omitempty"`
	RetryAfter       time.Duration `json:"-"`
}

// The answers to which the protocol gives a meaning. [errors.Is] matches them by status and code.
var (
	ErrNotModified             = &Error{Status: http.StatusNotModified}
	ErrBadRequest              = &Error{Status: http.StatusBadRequest}
	ErrNotFound                = &Error{Status: http.StatusNotFound}
	ErrConflict                = &Error{Status: http.StatusConflict}
	ErrGone                    = &Error{Status: http.StatusGone}
	ErrVersion                 = &Error{Status: http.StatusPreconditionFailed}
	ErrAsyncRequired           = &Error{Status: http.StatusUnprocessableEntity, Code: "AsyncRequired"}
	ErrConcurrency             = &Error{Status: http.StatusUnprocessableEntity, Code: "ConcurrencyError"}
	ErrRequiresApp             = &Error{Status: http.StatusUnprocessableEntity, Code: "RequiresApp"}
	ErrMaintenanceInfoConflict = &Error{Status: http.StatusUnprocessableEntity, Code: "MaintenanceInfoConflict"}
)

// ErrNotSent is wrapped by the error of a call that certainly did not reach the broker. After any
// error other than this and an [*Error], the broker may have acted.
var ErrNotSent = errors.New("cannot reach the broker")

// Describe returns a copy of e with a description.
func (e *Error) Describe(format string, args ...any) *Error {
	described := *e
	described.Description = fmt.Sprintf(format, args...)
	return &described
}

func (e *Error) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the broker answered %d %s", e.Status, http.StatusText(e.Status)))
	if e.Code != "" {
		text += " (" + e.Code + ")"
	}
	if e.Description != "" {
		text += ": " + e.Description
	}
	return text
}

// Is reports whether target has the same status and, if it has a code, the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Status == e.Status && (other.Code == "" || other.Code == e.Code)
}

// A MalformedError is an answer with a status of success and a body that cannot be used. It never
// quotes the body, which may hold credentials.
type MalformedError struct {
	Status int
	Err    error
}

func (e *MalformedError) Error() string {
	return fmt.Sprintf("the broker answered %d with an unreadable body: %v", e.Status, e.Err)
}

func (e *MalformedError) Unwrap() error { return e.Err }
