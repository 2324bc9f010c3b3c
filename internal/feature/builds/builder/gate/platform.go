package gate

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

const (
	// retryTimeout is how long a request is tried again, which carries a build over a restart of the platform.
	retryTimeout = 2 * time.Minute
	retryPause   = 250 * time.Millisecond
	userName     = "build"
)

// platform is the gate's client of the platform's registry port.
type platform struct {
	host, ticket string
	transport    *http.Transport
}

func newPlatform() (*platform, error) {
	p, roots := &platform{host: os.Getenv(buildjob.RegistryVar), ticket: os.Getenv(buildjob.TicketVar)}, x509.NewCertPool()
	if p.host == "" || p.ticket == "" || !roots.AppendCertsFromPEM([]byte(os.Getenv(buildjob.RegistryCAVar))) {
		return nil, errors.New("the gate runs only inside a build pod")
	}

	p.transport = &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, MaxIdleConnsPerHost: 8,
	}
	return p, nil
}

// do sends a request once. It says whether a failure is one that may pass.
func (p *platform) do(ctx context.Context, method, path string, header http.Header, body io.Reader) (answer io.ReadCloser, retriable bool, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+p.host+buildjob.APIPath+path, body)
	if err != nil {
		return nil, false, err
	}
	if header != nil {
		request.Header = header
	}
	request.SetBasicAuth(userName, p.ticket)

	response, err := (&http.Client{Transport: p.transport}).Do(request)
	if err != nil {
		return nil, true, fmt.Errorf("%w; a NetworkPolicy that limits egress must let build pods reach DNS and the registry", err)
	}
	return response.Body, response.StatusCode >= http.StatusInternalServerError, buildjob.ReadError(response)
}

func (p *platform) doWithRetries(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	for deadline := time.Now().Add(retryTimeout); ; time.Sleep(retryPause) {
		answer, retriable, err := p.do(ctx, method, path, nil, bytes.NewReader(body))
		if !retriable || time.Now().After(deadline) {
			return answer, err
		}
	}
}

func (p *platform) get(ctx context.Context, path string) (io.ReadCloser, error) {
	return p.doWithRetries(ctx, http.MethodGet, path, nil)
}

func (p *platform) assignment(ctx context.Context) (*buildjob.Assignment, error) {
	answer, err := p.get(ctx, "/assignment")
	if err != nil {
		return nil, err
	}

	assignment := &buildjob.Assignment{}
	return assignment, buildjob.ReadJSON(answer, assignment)
}

func (p *platform) report(ctx context.Context, report buildjob.Report) error {
	body, err := json.Marshal(report)
	if err != nil {
		return err
	}

	answer, err := p.doWithRetries(ctx, http.MethodPost, "/report", body)
	if err != nil {
		return err
	}
	return answer.Close()
}

// cached returns the layer that the cache holds under a key, or nil. A cache that does not answer holds nothing.
func (p *platform) cached(ctx context.Context, key string) *buildjob.Layer {
	var layer *buildjob.Layer
	answer, _, err := p.do(ctx, http.MethodGet, "/cache/"+key, nil, nil)
	if err != nil || buildjob.ReadJSON(answer, &layer) != nil {
		return nil
	}
	return layer
}

// cache stores a layer under a key. An empty layer has no file.
func (p *platform) cache(ctx context.Context, key string, layer buildjob.Layer, file string) error {
	description, err := json.Marshal(layer)
	if err != nil {
		return err
	}

	var content io.Reader
	if file != "" {
		if content, err = os.Open(file); err != nil { // The request closes it.
			return err
		}
	}
	answer, _, err := p.do(ctx, http.MethodPut, "/cache/"+key, http.Header{buildjob.LayerHeader: {string(description)}}, content)
	if err != nil {
		return err
	}
	return answer.Close()
}
