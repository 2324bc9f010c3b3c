// Package console is the web console. It renders pages on the server, and asks the cluster for
// everything with the visitor's own token: it has no rights, and keeps no state, of its own.
package console

import (
	"context"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strings"

	"github.com/gorilla/websocket"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/slipway-project/slipway/internal/console/session"
	"github.com/slipway-project/slipway/internal/domain/route"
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
	// Router is where a browser reaches routes.
	Router route.Ports
	// APIURL returns the address at which users reach the API, or nothing if that is not known.
	APIURL func(context.Context) string
}

type console struct {
	Options
	pages map[string]*template.Template
}

const policy = "default-src 'none'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'none'; base-uri 'none'; frame-ancestors 'none'; style-src 'self'"

// New returns the console's handler.
func New(opts Options) (http.Handler, error) {
	opts.Cluster = rest.AnonymousClientConfig(opts.Cluster)
	opts.Cluster.WarningHandler, opts.Cluster.WarningHandlerWithContext = rest.NoWarnings{}, nil
	pages, err := parsePages()
	if err != nil {
		return nil, fmt.Errorf("reading the console's pages: %w", err)
	}

	c, mux := &console{opts, pages}, http.NewServeMux()
	mux.HandleFunc("GET /login", c.loginPage)
	mux.HandleFunc("POST /login", c.login)
	for pattern, serve := range paths() {
		mux.Handle(pattern, c.asVisitor(serve))
	}

	// This refuses writes from every other origin, also an app's on a neighbouring name or port.
	guarded, assets := http.NewCrossOriginProtection().Handler(mux), http.FileServerFS(files)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setHeaders(w.Header(), r)
		switch {
		case strings.HasPrefix(r.URL.Path, "/assets/"):
			assets.ServeHTTP(w, r)
		case r.Method == http.MethodGet && r.Header.Get(session.Header) == "" && !websocket.IsWebSocketUpgrade(r):
			// A browser's own request has only half of the session. The shell's script asks again, with both.
			http.ServeFileFS(w, r, files, "assets/shell.html")
		default:
			guarded.ServeHTTP(w, r)
		}
	}), nil
}

func setHeaders(h http.Header, r *http.Request) {
	h.Set("Content-Security-Policy", policy)
	if strings.HasSuffix(r.URL.Path, "/terminal") {
		h.Set("Content-Security-Policy", policy+" 'unsafe-inline'") // xterm.js writes its own styles.
	}
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}
