// Package osb speaks the Open Service Broker API, version 2.17.
//
// [Broker] is the protocol as a Go interface. [Client] implements it by calling a remote broker,
// and [NewHandler] serves an implementation of it over HTTP. In the free-form parts of messages
// (parameters, credentials, metadata) numbers are decoded as [json.Number], so none loses digits.
package osb

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
)

// Version is the newest version of the protocol that this package speaks.
const Version = "2.17"

// Size limits in bytes, for a catalog and for any other message.
const (
	MaxCatalogSize = 16 << 20
	MaxMessageSize = 1 << 20
)

const (
	headerVersion             = "X-Broker-API-Version"
	headerOriginatingIdentity = "X-Broker-API-Originating-Identity"
	headerRequestIdentity     = "X-Broker-API-Request-Identity"
)

// A Broker offers services. It refuses a request by returning an [*Error].
type Broker interface {
	Catalog(context.Context, *CatalogRequest) (*Catalog, error)

	Provision(context.Context, *ProvisionRequest) (*ProvisionResponse, error)
	Update(context.Context, *UpdateRequest) (*UpdateResponse, error)
	// Deprovision returns [ErrGone] for an instance that does not exist.
	Deprovision(context.Context, *DeleteRequest) (*Progress, error)
	GetInstance(context.Context, *GetRequest) (*Instance, error)

	Bind(context.Context, *BindRequest) (*BindResponse, error)
	// Unbind returns [ErrGone] for a binding that does not exist.
	Unbind(context.Context, *DeleteRequest) (*Progress, error)
	GetBinding(context.Context, *GetRequest) (*Binding, error)

	// LastOperation reports on a binding if the request has a BindingID, and else on an instance.
	LastOperation(context.Context, *LastOperationRequest) (*LastOperation, error)
}

// decode reads exactly one JSON object.
func decode(data []byte, into any) error {
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return errors.New("it is not a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the JSON object")
	}
	return nil
}
