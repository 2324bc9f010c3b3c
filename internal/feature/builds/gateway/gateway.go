// Package gateway answers build pods, on the registry's port. A pod's ticket gets it its assignment, its
// upload and its project's cache, and lets it use the registry as its service account, but push only its output.
package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/domain/registrysources"
	"github.com/slipway-project/slipway/internal/feature/builds/builderimage"
	"github.com/slipway-project/slipway/internal/feature/builds/buildpod"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/feature/builds/disk"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// rememberTicket is how long a ticket that has been verified is taken on trust, since one build is many requests.
const rememberTicket = 10 * time.Second

// Options configure a Gateway.
type Options struct {
	// Client reads live, as the platform.
	Client     client.Client
	Authorizer authz.Authorizer
	// Registries returns the cluster's lists of registries.
	Registries func(context.Context) (registrysources.Sources, error)

	// Registry answers all that is not for the gateway, and RegistryAs a request whose sender is known.
	Registry   http.Handler
	RegistryAs func(user.Info) http.Handler

	Builder *builderimage.Builder
	Uploads disk.Uploads
	Cache   disk.Cache
}

// A Gateway stands in front of the registry.
type Gateway struct {
	Options

	sessions *cache.LRUExpireCache
	api      *http.ServeMux
}

// A session is the build that a request is for.
type session struct {
	build   *buildv1.Build
	project types.UID
}

type sessionKey struct{}

// New returns a gateway.
func New(opts Options) *Gateway {
	g := &Gateway{Options: opts, sessions: cache.NewLRUExpireCache(256)}
	g.api = g.routes()
	return g
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, builderimage.PathPrefix) {
		g.Builder.Serve(w, r, g.Registry)
		return
	}
	_, ticket, _ := r.BasicAuth()
	if !strings.HasPrefix(ticket, buildpod.TicketPrefix) {
		g.Registry.ServeHTTP(w, r)
		return
	}

	// A build that has just been cancelled must not move its tag.
	forAPI := strings.HasPrefix(r.URL.Path, buildjob.APIPath+"/")
	movesTag := !forAPI && r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/")
	s, err := g.authenticate(r.Context(), ticket, movesTag)

	switch {
	case errors.Is(err, buildpod.ErrNoTicket):
		refuse(w, errcode.ErrorCodeDenied, err)
	case err != nil:
		refuse(w, errcode.ErrorCodeUnavailable, fmt.Errorf("checking the build's ticket: %w", err))
	case forAPI:
		g.api.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), sessionKey{}, s)))
	case !mayAsk(s.build, r):
		refuse(w, errcode.ErrorCodeDenied, errors.New("a build may push only its own output, and only until it is cancelled"))
	default:
		g.RegistryAs(authz.ServiceAccount(s.build.Namespace, s.build.Spec.ServiceAccount)).ServeHTTP(w, r)
	}
}

func refuse(w http.ResponseWriter, code errcode.ErrorCode, err error) {
	_ = errcode.ServeJSON(w, code.WithMessage(err.Error())) // Only a client that has left makes this fail.
}

func (g *Gateway) authenticate(ctx context.Context, ticket string, anew bool) (*session, error) {
	key := sha256.Sum256([]byte(ticket))
	remembered, _ := g.sessions.Get(key)
	s, known := remembered.(*session)
	if known && !anew {
		return s, nil
	}

	build, err := buildpod.Verify(ctx, g.Client, ticket)
	if err != nil {
		return nil, err
	}
	if known {
		return &session{build, s.project}, nil
	}

	var project corev1.Namespace
	if err := g.Client.Get(ctx, client.ObjectKey{Name: build.Namespace}, &project); err != nil {
		return nil, err
	}
	s = &session{build, project.UID}
	g.sessions.Add(key, s, rememberTicket)
	return s, nil
}

// mayAsk reports whether a request of the registry's protocol only reads, or is a part of pushing a build's output.
func mayAsk(build *buildv1.Build, r *http.Request) bool {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return true
	}
	output := buildspec.Output(build)
	if !imagestream.Integrated(output) || build.Status.Cancelled {
		return false
	}

	_, output, _ = strings.Cut(output, "/")
	repository, tag, _ := strings.Cut(output, ":")
	upload, uploading := strings.CutPrefix(r.URL.Path, "/v2/"+repository+"/blobs/uploads/")
	return uploading && !strings.Contains(upload, "/") || r.Method == http.MethodPut && r.URL.Path == "/v2/"+repository+"/manifests/"+tag
}
