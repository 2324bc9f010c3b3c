// Package console is the web console. It renders pages on the server, and asks the cluster for
// everything with the visitor's own token: it has no rights, and keeps no state, of its own.
package console

import (
	"context"
	"embed"
	"fmt"
	"html/template"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

//go:embed assets pages
var files embed.FS

// Manifests holds the console's Service. There is no role among them.
//
//go:embed manifests
var Manifests embed.FS

// Options connect the console to its cluster.
type Options struct {
	// Cluster says where the API is. Its credentials are never used.
	Cluster *rest.Config
	Scheme  *runtime.Scheme
	Mapper  meta.RESTMapper
	// Login exchanges a password for a token. It is nil where the cluster has its own authentication.
	Login func(ctx context.Context, user, password string) (string, error)
	// TokenName names the object whose deletion ends a token, if there is one.
	TokenName func(token string) (string, bool)
	// RouterPort and RouterTLSPort are where a browser reaches routes, unless at the usual ports.
	RouterPort, RouterTLSPort string
}

type console struct {
	Options
	pages map[string]*template.Template
}

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func routes() map[string]handler {
	const (
		project  = "/projects/{project}"
		class    = project + "/catalog/{name}"
		instance = project + "/instances/{name}"
		app      = project + "/{kind}/{name}"
	)
	onApp := func(do handler) handler { return action(do, (*visit).appPage) }
	onInstance := func(do handler) handler { return action(do, (*visit).instancePage) }
	return map[string]handler{
		"/":              (*visit).notFound,
		"POST /logout":   (*visit).logout,
		"GET /admin":     live((*visit).admin),
		"GET /{$}":       live((*visit).projects),
		"POST /projects": (*visit).createProject,

		"GET " + project:              live((*visit).overview),
		"GET " + project + "/delete":  (*visit).confirmProjectDeletion,
		"POST " + project + "/delete": (*visit).deleteProject,
		"GET " + project + "/catalog": live((*visit).catalog),
		"GET " + class:                (*visit).orderPage,
		"POST " + class:               (*visit).order,

		"GET " + instance:              live((*visit).instancePage),
		"GET " + instance + "/plan":    (*visit).planPage,
		"POST " + instance + "/plan":   (*visit).changePlan,
		"POST " + instance + "/retry":  onInstance((*visit).retryInstance),
		"POST " + instance + "/bind":   onInstance((*visit).bindInstance),
		"GET " + instance + "/unbind":  (*visit).confirmUnbinding,
		"POST " + instance + "/unbind": onInstance((*visit).unbind),
		"GET " + instance + "/delete":  (*visit).confirmInstanceDeletion,
		"POST " + instance + "/delete": (*visit).deleteInstance,

		"GET " + app:                live((*visit).appPage),
		"GET " + app + "/log":       (*visit).appLog,
		"POST " + app + "/scale":    onApp((*visit).scale),
		"POST " + app + "/rollout":  onApp((*visit).rollOut),
		"POST " + app + "/rollback": onApp((*visit).rollBack),
		"POST " + app + "/env":      onApp((*visit).setEnv),
		"GET " + app + "/delete":    (*visit).confirmAppDeletion,
		"POST " + app + "/delete":   (*visit).deleteApp,
	}
}

// New returns the console's handler.
func New(opts Options) (http.Handler, error) {
	opts.Cluster = rest.AnonymousClientConfig(opts.Cluster)
	opts.Cluster.WarningHandler, opts.Cluster.WarningHandlerWithContext = rest.NoWarnings{}, nil
	pages, err := parsePages()
	if err != nil {
		return nil, fmt.Errorf("reading the console's pages: %w", err)
	}
	c, mux := &console{opts, pages}, http.NewServeMux()
	mux.Handle("GET /assets/{file}", http.FileServerFS(files))
	mux.HandleFunc("GET /login", c.loginPage)
	mux.HandleFunc("POST /login", c.login)
	for pattern, serve := range routes() {
		mux.Handle(pattern, c.asVisitor(serve))
	}
	// This refuses writes from every other origin, also an app's on a neighbouring name or port.
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
		guarded.ServeHTTP(w, r)
	}), nil
}
