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
	const instance, config = "/projects/{project}/instances/{name}", "/projects/{project}/configs/{name}"
	for pattern, serve := range map[string]func(*visit) error{
		"/":                                      (*visit).notFound,
		"POST /logout":                           (*visit).logout,
		"GET /{$}":                               (*visit).projects,
		"POST /projects":                         (*visit).createProject,
		"GET /projects/{project}":                (*visit).overview,
		"GET /projects/{project}/catalog":        (*visit).catalog,
		"GET /projects/{project}/catalog/{name}": (*visit).orderPage,
		"POST /projects/{project}/catalog/{name}": (*visit).order,
		"GET " + instance:                         (*visit).instancePage,
		"GET " + instance + "/plan":               (*visit).planPage,
		"POST " + instance + "/plan":              (*visit).changePlan,
		"POST " + instance + "/bind":              (*visit).bindInstance,
		"POST " + instance + "/unbind":            (*visit).unbind,
		"POST " + instance + "/retry":             (*visit).retryInstance,
		"GET " + instance + "/delete":             (*visit).confirmInstanceDeletion,
		"POST " + instance + "/delete":            (*visit).deleteInstance,
		"GET " + config:                           (*visit).configPage,
		"GET " + config + "/log":                  (*visit).configLog,
		"POST " + config + "/scale":               (*visit).scale,
		"POST " + config + "/rollout":             (*visit).rollOut,
		"POST " + config + "/rollback":            (*visit).rollBack,
		"POST " + config + "/env":                 (*visit).setEnv,
		"GET " + config + "/delete":               (*visit).confirmConfigDeletion,
		"POST " + config + "/delete":              (*visit).deleteConfig,
		"GET /admin":                              (*visit).admin,
	} {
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
