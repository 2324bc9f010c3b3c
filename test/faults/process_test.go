package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/internal/kube/scheme"
	"github.com/slipway-project/slipway/internal/platform/install"
)

var (
	errCrashed = errors.New("the process has crashed")
	errLost    = errors.New("the reply was lost")

	requests = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
)

// A process is one life of a run's controllers. All that they remember is in it, and all that they
// say and hear goes through it.
type process struct {
	run *run
	// ctx ends with the crash.
	ctx   context.Context
	crash context.CancelFunc
	ended chan struct{}

	config  *rest.Config
	live    client.Client
	manager manager.Manager
	events  *events.Sink
	// broker, which the script's start may set, answers the calls to the run's broker.
	broker http.Handler

	// calls holds up requests and their replies, and watches the changes that the cache would learn of.
	calls, watches gate
	// acting is held by each call on its way, so that none takes effect after stop.
	acting sync.RWMutex
	// heard is when the process last asked for something, in Unix nanoseconds.
	heard atomic.Int64
}

// spawn returns a process that has yet to start.
func (r *run) spawn() *process {
	p := &process{run: r, ended: make(chan struct{}), config: rest.CopyConfig(r.Config)}
	p.ctx, p.crash = context.WithCancel(r.ctx)
	p.config.Impersonate.UserName = install.User
	p.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return wire{p, next} })
	mapper := r.Client.RESTMapper()
	sees := cache.Options{}
	if !r.clusterWide {
		sees.DefaultNamespaces = map[string]cache.Config{r.namespace: {}}
		sees.ByObject = map[client.Object]cache.ByObject{&corev1.Namespace{}: {Field: fields.OneTermEqualSelector(metav1.ObjectNameField, r.namespace)}}
	}
	var err error
	p.live, err = client.New(p.config, client.Options{Scheme: scheme.All(), Mapper: mapper})
	must(r.t, err)
	p.manager, err = manager.New(p.config, manager.Options{
		Scheme: scheme.All(), Cache: sees, Logger: logr.Discard(), Metrics: metricsserver.Options{BindAddress: "0"},
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil },
		Client:         client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}}}},
		Controller:     config.Controller{SkipNameValidation: new(true)},
	})
	must(r.t, err)
	p.events = events.NewSink(p.live)
	must(r.t, errors.Join(p.manager.Add(p.events), r.start(p)))
	return p
}

func (p *process) start() {
	go func() {
		defer close(p.ended)
		if err := p.manager.Start(p.ctx); p.ctx.Err() == nil {
			panic(fmt.Sprint("the controllers have stopped by themselves: ", err))
		}
	}()
}

// stop crashes the process, and waits until nothing is left of it.
func (p *process) stop() {
	p.crash()
	<-p.ended
	p.acting.Lock()
	defer p.acting.Unlock()
	p.heard.Store(0)
}

func (r *run) stop() {
	if p := r.current.Load(); p != nil {
		p.stop()
	}
}

func (r *run) restart() {
	r.stop()
	p := r.spawn()
	r.current.Store(p)
	p.start()
}

// rest returns when the process has started and then been quiet for a while, or has been busy for
// long. A slow machine can make it return early, which weakens a trial but does not fail it.
func (p *process) rest(quiet time.Duration) {
	for began := time.Now(); time.Since(began) < 5*quiet; time.Sleep(quiet / 10) {
		if heard := p.heard.Load(); heard != 0 && min(time.Since(began), time.Since(time.Unix(0, heard))) > quiet {
			return
		}
	}
}

// making marks the context of a broker that has been asked to make an instance or a binding.
type making struct{}

// perform lets a call take effect, unless the process has crashed. act returns the name of the call
// if it is a fault point.
func (p *process) perform(ctx context.Context, act func() (call string)) error {
	if p.calls.wait(p.ctx); p.ctx.Err() != nil {
		return errCrashed
	}
	p.heard.Store(time.Now().UnixNano())
	if !p.acting.TryRLock() {
		return errCrashed
	}
	call := ""
	if p.ctx.Err() == nil {
		call = act()
	}
	answered := call == "" || p.run.passed(p, call, ctx.Value(making{}) != nil)
	p.acting.RUnlock()
	switch p.calls.wait(p.ctx); {
	case p.ctx.Err() != nil:
		return errCrashed
	case !answered:
		return errLost
	}
	return nil
}

// A wire connects a process to the API server.
type wire struct {
	*process
	next http.RoundTripper
}

func (w wire) RoundTrip(req *http.Request) (response *http.Response, err error) {
	info, err := requests.NewRequestInfo(req)
	if err != nil {
		return nil, err
	}
	if info.Verb == "watch" {
		w.heard.Store(time.Now().UnixNano())
		if response, err = w.next.RoundTrip(req); err == nil {
			w.run.checkRights(response)
			response.Body = lagging{response.Body, w.process}
		}
		return response, err
	}
	writes := req.Method != http.MethodGet && !strings.HasSuffix(info.Resource, "reviews")
	if writes {
		req = req.WithContext(context.WithoutCancel(req.Context())) // What has been sent cannot be called back.
	}
	fault := w.perform(req.Context(), func() string {
		if response, err = w.next.RoundTrip(req); err != nil {
			return ""
		}
		if w.run.checkRights(response); !writes || response.StatusCode >= http.StatusMultipleChoices {
			return ""
		}
		if response.StatusCode == http.StatusCreated && info.Resource != "events" {
			w.run.created(info.Resource)
		}
		return strings.TrimSuffix(info.Verb+"-"+info.Resource+"/"+info.Subresource, "/")
	})
	if fault == nil {
		return response, err
	}
	if response != nil {
		_ = response.Body.Close()
	}
	return nil, fault
}

// lagging is the body of a watch, which can be held up.
type lagging struct {
	io.ReadCloser
	p *process
}

func (l lagging) Read(into []byte) (int, error) {
	n, err := l.ReadCloser.Read(into)
	l.p.watches.wait(l.p.ctx)
	return n, err
}

// serveBroker returns the address at which the current process's broker answers.
func (r *run) serveBroker() string {
	listener, err := new(net.ListenConfig).Listen(r.ctx, "tcp", brokerHost+":0")
	must(r.t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{ReadHeaderTimeout: *patience, Handler: http.HandlerFunc(r.callBroker)}}
	server.Start()
	context.AfterFunc(r.ctx, server.Close)
	return server.URL
}

func (r *run) callBroker(w http.ResponseWriter, req *http.Request) {
	p, ctx, reply := r.current.Load(), req.Context(), httptest.NewRecorder()
	if req.Method == http.MethodPut {
		ctx = context.WithValue(ctx, making{}, true)
	}
	fault := p.perform(ctx, func() string {
		p.broker.ServeHTTP(reply, req.WithContext(ctx))
		var poll struct{ State string }
		_ = json.Unmarshal(reply.Body.Bytes(), &poll)
		path := strings.Split(req.URL.Path, "/") // Nouns alternate with ids.
		return strings.TrimSuffix(fmt.Sprintf("broker-%s-%s-%d-%s", req.Method, path[(len(path)-1)&^1], reply.Code, poll.State), "-")
	})
	if fault != nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header())
	// On a connection that has been used before, Go's client would repeat a lost GET unseen.
	w.Header().Set("Connection", "close")
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

// A gate holds up those who wait at it while it is shut.
type gate struct{ opening atomic.Pointer[chan struct{}] }

func (g *gate) shut() { g.opening.Store(new(make(chan struct{}))) }

func (g *gate) open() { close(*g.opening.Swap(nil)) }

func (g *gate) wait(ctx context.Context) {
	if opening := g.opening.Load(); opening != nil {
		select {
		case <-*opening:
		case <-ctx.Done():
		}
	}
}
