package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"sync/atomic"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

// gateStartTimeout is how long the gate's container may take to start.
const gateStartTimeout = 5 * time.Minute

// gateClient talks to the gate over the one connection that it accepts.
type gateClient struct{ http *http.Client }

func connect(ctx context.Context) (*gateClient, error) {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "unix", buildjob.Socket)
	for deadline := time.Now().Add(gateStartTimeout); err != nil; conn, err = dialer.DialContext(ctx, "unix", buildjob.Socket) {
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the container %s did not start: %w", buildjob.GateContainer, err)
		}
		time.Sleep(5 * time.Millisecond)
	}

	// It is never dialled again: by then a step could be listening in the gate's place.
	var used atomic.Bool
	transport := &http.Transport{Protocols: new(http.Protocols), DialContext: func(context.Context, string, string) (net.Conn, error) {
		if used.Swap(true) {
			return nil, fmt.Errorf("the container %s has ended", buildjob.GateContainer)
		}
		return conn, nil
	}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return &gateClient{&http.Client{Transport: transport}}, nil
}

func (g *gateClient) send(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://gate"+path, body)
	if err != nil {
		return nil, err
	}
	response, err := g.http.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The address would mean nothing to the build's author.
	}
	return response.Body, buildjob.ReadError(response)
}

func (g *gateClient) call(ctx context.Context, method, path string, body io.Reader, into any) error {
	answer, err := g.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	if into == nil {
		return answer.Close()
	}
	return buildjob.ReadJSON(answer, into)
}

func (g *gateClient) get(ctx context.Context, path string, into any) error {
	return g.call(ctx, http.MethodGet, path, nil, into)
}

func (g *gateClient) post(ctx context.Context, path string, value, into any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return g.call(ctx, http.MethodPost, path, bytes.NewReader(body), into)
}

// read passes a long answer to use, and fails unless all of it arrives.
func (g *gateClient) read(ctx context.Context, path string, use func(io.Reader) error) error {
	answer, err := g.send(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()

	if err := use(answer); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, answer)
	return err
}

// download saves what an address leads to.
func (g *gateClient) download(ctx context.Context, address, file string) error {
	return g.read(ctx, "/url?url="+url.QueryEscape(address), func(r io.Reader) error { return writeFile(file, r) })
}

func (g *gateClient) image(ctx context.Context, name string) (*buildjob.Image, error) {
	image := &buildjob.Image{Config: v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH}}
	if name == buildjob.NoRoot {
		return image, nil
	}

	if err := g.get(ctx, "/image?name="+url.QueryEscape(name), image); err != nil {
		return nil, fmt.Errorf("pulling %s: %w", name, err)
	}
	return image, nil
}

// cached returns the layer that the cache holds under a key, or nil.
func (g *gateClient) cached(ctx context.Context, key string) (layer *buildjob.Layer, err error) {
	err = g.get(ctx, "/cache/"+key, &layer)
	return layer, err
}

// addLayer streams changes of the root to the gate, which caches them under key unless that is empty.
func (g *gateClient) addLayer(ctx context.Context, key string, changes []change) (layer buildjob.Layer, err error) {
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	go func() { writer.CloseWithError(writeLayer(writer, "/", changes)) }()

	err = g.call(ctx, http.MethodPost, "/layers?key="+key, reader, &layer)
	return layer, err
}
