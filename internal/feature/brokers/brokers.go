// Package brokers holds what the built-in brokers share.
package brokers

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/slipway-project/slipway/osb"
)

var (
	// ErrNoInstance refuses a request about an instance that the broker has no record of.
	ErrNoInstance = osb.ErrNotFound.Describe("the broker has no such instance")
	// ErrUnprocessable refuses a request that the instance's present state does not allow.
	ErrUnprocessable = &osb.Error{Status: http.StatusUnprocessableEntity}
)

// Digest is the same for the same values. No parameters and an empty set of them are the same.
// Records hold digests, so the rule is fixed.
func Digest(values ...any) string {
	for i, value := range values {
		if set, ok := value.(map[string]any); ok && len(set) == 0 {
			values[i] = nil
		}
	}
	data, _ := json.Marshal(values) // They came from JSON.
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}

// Schema returns the JSON Schema, in draft 4, of a request's parameters. An open one allows others too.
func Schema[P any](properties map[string]P, required []string, open bool) osb.Schema {
	data, _ := json.Marshal(struct { // The properties hold only what JSON can.
		Schema     string       `json:"$schema"`
		Type       string       `json:"type"`
		Properties map[string]P `json:"properties"`
		Required   []string     `json:"required,omitempty"`
		Open       bool         `json:"additionalProperties"`
	}{"http://json-schema.org/draft-04/schema#", "object", properties, required, open})
	return osb.Schema{Parameters: data}
}
