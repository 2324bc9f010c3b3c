// Package gate is the container of a build pod that holds the credentials. It fetches the source and
// the images for the build container, keeps the layers that it makes, pushes the output, and reports.
//
// The gate accepts one connection, which the engine makes before any step runs. So a step has nothing to talk to.
package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/feature/builds/builder/gitsource"
)

// terminationLog is where the controller finds a report that could not be delivered.
const terminationLog = "/dev/termination-log"

type gate struct {
	platform *platform
	// Each of these is fetched once, from the start, while the build container is still being made.
	assignment func() (*buildjob.Assignment, error)
	checkout   func() (*gitsource.Checkout, error)
	images     sync.Map

	// layers holds, by digest, each v1.Layer that the engine has been told of.
	layers sync.Map
	// background is what must have ended before the last report.
	background sync.WaitGroup

	mu       sync.Mutex
	digest   string
	revision *buildjob.Revision
	ended    bool
}

// Run serves the build container until it leaves.
func Run(ctx context.Context) error {
	platform, err := newPlatform()
	if err != nil {
		return err
	}
	listener, err := listenOnce(ctx, buildjob.Socket)
	if err != nil {
		return err
	}

	g := &gate{platform: platform}
	g.assignment = sync.OnceValues(func() (*buildjob.Assignment, error) { return platform.assignment(ctx) })
	g.checkout = sync.OnceValues(func() (*gitsource.Checkout, error) { return g.clone(ctx) })
	g.background.Go(func() { g.start(ctx) })

	server := &http.Server{Handler: g.routes(ctx), Protocols: new(http.Protocols)}
	server.Protocols.SetUnencryptedHTTP2(true)
	_ = server.Serve(listener) // It always ends with the connection.

	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.ended {
		return errors.New("the build container ended without a result")
	}
	return nil
}

// start fetches what the engine will ask for first, and says that the build runs. The engine is told of any error when it asks.
func (g *gate) start(ctx context.Context) {
	assignment, err := g.assignment()
	if err != nil {
		return
	}

	if assignment.Job.From != "" {
		go func() { _, _ = g.image(ctx, assignment.Job.From) }()
	}
	if assignment.Git != nil {
		go func() { _, _ = g.checkout() }()
	}
	if err := g.platform.report(ctx, buildjob.Report{}); err != nil {
		log.Print("reporting the start: ", err)
	}
}

func (g *gate) clone(ctx context.Context) (*gitsource.Checkout, error) {
	assignment, err := g.assignment()
	if err != nil {
		return nil, err
	}
	if assignment.Git == nil {
		return nil, errors.New("this build has no git source")
	}
	return gitsource.Fetch(ctx, os.TempDir(), *assignment.Git)
}

// A route answers with a value, sent as JSON, or with a stream.
type route func(context.Context, *http.Request) (any, error)

// A stream writes an answer that may be large.
type stream func(io.Writer) error

func copyOf(body io.ReadCloser) stream {
	return func(w io.Writer) error {
		_, err := io.Copy(w, body)
		return errors.Join(err, body.Close())
	}
}

// routes gives each route the gate's own context, since what one request starts serves later ones.
func (g *gate) routes(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	for pattern, answer := range map[string]route{
		"GET /job":             g.getJob,
		"GET /revision":        g.getRevision,
		"GET /source":          g.getSource,
		"GET /url":             getURL,
		"GET /image":           g.getImage,
		"GET /layers/{digest}": g.getLayer,
		"POST /layers":         g.addLayer,
		"GET /cache/{key}":     g.getCached,
		"POST /push":           g.push,
		"POST /result":         g.finish,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			value, err := answer(ctx, r)
			if err != nil {
				buildjob.WriteError(w, http.StatusBadGateway, err)
				return
			}

			if write, streamed := value.(stream); streamed {
				err = write(w)
			} else {
				err = buildjob.WriteJSON(w, value)
			}
			if err != nil {
				log.Printf("%s: %v", r.URL, err)
				panic(http.ErrAbortHandler) // The engine must not take a part for the whole.
			}
		})
	}
	return mux
}

func (g *gate) getJob(context.Context, *http.Request) (any, error) {
	assignment, err := g.assignment()
	if err != nil {
		return nil, err
	}
	return assignment.Job, nil
}

func (g *gate) getRevision(context.Context, *http.Request) (any, error) {
	checkout, err := g.checkout()
	if err != nil {
		return nil, err
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.revision = new(checkout.Revision())
	return g.revision, nil
}

func (g *gate) getSource(ctx context.Context, _ *http.Request) (any, error) {
	assignment, err := g.assignment()
	if err != nil {
		return nil, err
	}

	if assignment.Job.Source.Upload {
		upload, err := g.platform.get(ctx, "/upload")
		return copyOf(upload), err
	}
	checkout, err := g.checkout()
	if err != nil {
		return nil, err
	}
	return stream(checkout.WriteTar), nil
}

// getURL downloads for the engine, whose container may have no certificate authorities. It sends no credentials.
func getURL(ctx context.Context, r *http.Request) (any, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.FormValue("url"), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}

	if response.StatusCode == http.StatusOK {
		return copyOf(response.Body), nil
	}
	_ = response.Body.Close()
	err = fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
	if response.StatusCode == http.StatusNotFound {
		err = buildjob.Fail(buildjob.NotFound, err)
	}
	return nil, err
}

// finish sends the last report. The digest and the revision in it are those that the gate saw itself.
func (g *gate) finish(ctx context.Context, r *http.Request) (any, error) {
	var report buildjob.Report
	if err := buildjob.ReadJSON(r.Body, &report); err != nil {
		return nil, err
	}
	g.background.Wait() // The next build is to find this one's layers in the cache.

	g.mu.Lock()
	defer g.mu.Unlock()
	g.ended = true
	report.Done, report.Digest, report.Revision = true, g.digest, g.revision

	if err := g.platform.report(ctx, report); err != nil {
		log.Print("reporting the result: ", err)
		report.Snippet = "" // The kubelet keeps only 4 KiB.
		text, err := json.Marshal(report)
		return nil, errors.Join(err, os.WriteFile(terminationLog, text, 0o644))
	}
	return nil, nil
}
