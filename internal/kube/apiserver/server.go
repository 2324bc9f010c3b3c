// Package apiserver is the aggregated API server. An API folder declares a
// Group, makes a Store for each stored kind, and installs its resources here.
package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	restclient "k8s.io/client-go/rest"

	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
)

// Options configure a Server.
type Options struct {
	// Config reaches the cluster. Kubeconfig is the file that it came from, or empty in a pod.
	Config     *restclient.Config
	Kubeconfig string

	Listener    net.Listener
	Certificate dynamiccertificates.CertKeyContentProvider
	Serving     Serving

	Groups []*Group
}

// Serving tunes the TLS port. Zero values mean the defaults.
type Serving struct {
	// MinTLSVersion and CipherSuites are crypto/tls values.
	MinTLSVersion  uint16
	CipherSuites   []uint16
	MaxInFlight    int
	RequestTimeout time.Duration
}

// Server serves API groups, and plain handlers beside them, on one TLS port.
type Server struct {
	generic    *server.GenericAPIServer
	open       *http.ServeMux
	schemes    map[*Group]*runtime.Scheme
	records    *records.Client
	informers  informers.SharedInformerFactory
	authorizer authorizer.Authorizer
}

// New prepares a server, which answers once Run is called.
func New(opts Options) (*Server, error) {
	kube, err := kubernetes.NewForConfig(opts.Config)
	if err != nil {
		return nil, err
	}
	s := &Server{open: http.NewServeMux(), schemes: map[*Group]*runtime.Scheme{}, informers: informers.NewSharedInformerFactory(kube, 0)}
	if s.records, err = records.NewClient(opts.Config); err != nil {
		return nil, err
	}
	if s.authorizer, err = clusterAuthorizer(kube, 0); err != nil {
		return nil, err
	}
	config := s.genericConfig(opts)
	if err := s.applySchemes(&config.Config, opts.Groups); err != nil {
		return nil, err
	}
	if err := applyAuth(&config.Config, kube, opts.Kubeconfig); err != nil {
		return nil, err
	}
	if err := applyAdmission(config, kube); err != nil {
		return nil, err
	}
	completed := config.Complete()
	v2 := completed.OpenAPIConfig
	completed.OpenAPIConfig = nil // Or else the library would serve it.
	if s.generic, err = completed.New("slipway", server.NewEmptyDelegate()); err != nil {
		return nil, fmt.Errorf("making the API server: %w", err)
	}
	s.serveSwagger(v2, opts.Groups)
	s.generic.ShutdownTimeout = 5 * time.Second // A followed log would hold the server for a minute.
	return s, nil
}

func (s *Server) genericConfig(opts Options) *server.RecommendedConfig {
	config := server.NewRecommendedConfig(serializer.NewCodecFactory(baseScheme()))
	config.ClientConfig, config.SharedInformerFactory = opts.Config, s.informers
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.SecureServing = &server.SecureServingInfo{
		Listener: opts.Listener, Cert: opts.Certificate, HTTP2MaxStreamsPerConnection: 1000,
		MinTLSVersion: opts.Serving.MinTLSVersion, CipherSuites: opts.Serving.CipherSuites,
	}
	config.LoopbackClientConfig = &restclient.Config{} // Required, but nothing here calls itself.
	config.EnableMetrics, config.EnableIndex = false, false
	config.LongRunningFunc = filters.BasicLongRunningRequestCheck(sets.NewString("watch"), sets.NewString("log"))
	config.ShutdownWatchTerminationGracePeriod = time.Second
	config.RequestTimeout = cmp.Or(opts.Serving.RequestTimeout, config.RequestTimeout)
	if limit := opts.Serving.MaxInFlight; limit > 0 {
		config.MaxRequestsInFlight, config.MaxMutatingRequestsInFlight = limit, limit
	}
	config.BuildHandlerChainFunc = func(apis http.Handler, c *server.Config) http.Handler {
		guarded := server.DefaultBuildHandlerChain(withoutDeprecations(apis), c)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, pattern := s.open.Handler(r); pattern != "" {
				s.open.ServeHTTP(w, r)
			} else {
				guarded.ServeHTTP(w, r)
			}
		})
	}
	return config
}

func (s *Server) applySchemes(config *server.Config, groups []*Group) (err error) {
	for _, g := range groups {
		if s.schemes[g], err = g.newScheme(); err != nil {
			return err
		}
	}
	// The namer comes first, so that internal versions stay out of the published schemas.
	namer, defined := openapi.NewDefinitionNamer(slices.Collect(maps.Values(s.schemes))...), definitions(groups)
	config.OpenAPIConfig = server.DefaultOpenAPIConfig(defined, namer)
	config.OpenAPIV3Config = server.DefaultOpenAPIV3Config(defined, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIV3Config.Info.Title = "Slipway", "Slipway"
	config.OpenAPIConfig.GetOperationIDAndTags, config.OpenAPIV3Config.GetOperationIDAndTags = operationID, operationID //nolint:staticcheck // The library defaults to this form, and offers no other to wrap.
	for g, scheme := range s.schemes {
		if err := addInternalVersion(scheme, g.Version); err != nil {
			return err
		}
		if err := addInternalVersion(scheme, autoscalingv1.SchemeGroupVersion); err != nil {
			return err
		}
	}
	return nil
}

// Install serves a group's resources. Keys are paths, such as "routes" and "routes/status".
func (s *Server) Install(g *Group, resources map[string]rest.Storage) error {
	scheme := s.Scheme(g)
	if scheme == nil {
		return fmt.Errorf("%s is not a group of this server", g.Version)
	}
	info := server.NewDefaultAPIGroupInfo(g.Version.Group, scheme, runtime.NewParameterCodec(scheme), serializer.NewCodecFactory(scheme))
	info.VersionedResourcesStorageMap[g.Version.Version] = resources
	if err := s.generic.InstallAPIGroup(&info); err != nil {
		return fmt.Errorf("installing %s: %w", g.Version, err)
	}
	return nil
}

// Scheme returns the scheme that a group is served with, or nil if it is not one of the server's.
func (s *Server) Scheme(g *Group) *runtime.Scheme { return s.schemes[g] }

// Authorizer asks the cluster, anew each time, what a user may do.
func (s *Server) Authorizer() authorizer.Authorizer { return s.authorizer }

// Informers start with the server, which is not ready until they have synced.
// They must be asked for before Run.
func (s *Server) Informers() informers.SharedInformerFactory { return s.informers }

// HandleOpen serves an http.ServeMux pattern to anyone, without authentication.
func (s *Server) HandleOpen(pattern string, handler http.Handler) { s.open.Handle(pattern, handler) }

// HandleGuarded serves a path to those whom the cluster allows that non-resource URL.
func (s *Server) HandleGuarded(path string, handler http.Handler) {
	s.generic.Handler.NonGoRestfulMux.Handle(path, handler)
}

// AddReadyCheck makes /readyz depend on check. It must be called before Run.
func (s *Server) AddReadyCheck(name string, check func(context.Context) error) error {
	return s.generic.AddReadyzChecks(healthz.NamedCheck(name, func(r *http.Request) error { return check(r.Context()) }))
}

// Run serves until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	return s.generic.PrepareRun().RunWithContext(ctx)
}
