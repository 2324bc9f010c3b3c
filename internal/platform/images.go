package platform

import (
	"context"
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/images"
	"github.com/slipway-project/slipway/internal/feature/images/importer"
	"github.com/slipway-project/slipway/internal/feature/images/registry"
	"github.com/slipway-project/slipway/internal/feature/images/workloads"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/loglevel"
	"github.com/slipway-project/slipway/internal/platform/install"
)

// registryOperator names the operator of the integrated registry.
const registryOperator = "image-registry"

func imagesPart() Part {
	return Part{
		Name:      "images",
		Groups:    []*apiserver.Group{images.Group},
		Manifests: images.Manifests,
		Serve:     serveImages,
		Controllers: func(ctx context.Context, env *Env, mgr manager.Manager) error {
			if err := images.AddImportController(ctx, mgr, imageSources(env), images.DefaultSchedule); err != nil {
				return err
			}
			return imageResolver(env).AddTriggerControllers(ctx, mgr, env.Events.For("image-trigger-controller"))
		},
	}
}

func imageSources(env *Env) *images.Sources {
	guard := tenantDialer(env)
	transport := func(project string) *http.Transport {
		if os.Getenv("SLIPWAY_OFFLINE") == "true" {
			return importer.Offline(guard.For(project).Transport())
		}
		return guard.For(project).Transport()
	}

	return &images.Sources{
		Client: env.Client, Authorizer: env.API.Authorizer(),
		Importer: importer.New(env.Client, transport, imageConfig(env)),
		IsPlatform: func(who user.Info) bool {
			return who.GetName() == install.User || slices.Contains(who.GetGroups(), serviceaccount.MakeNamespaceGroupName(env.Namespace))
		},
	}
}

func imageResolver(env *Env) *workloads.Resolver {
	return &workloads.Resolver{Client: env.Client, Authorizer: env.API.Authorizer()}
}

func serveImages(_ context.Context, env *Env) error {
	sources := imageSources(env)
	integrated, err := registry.New(registry.Options{
		Dir: filepath.Join(env.StateDir, "registry"), Client: env.Client, Authorizer: sources.Authorizer, Importer: sources.Importer,
	})
	if err != nil {
		return err
	}
	env.Go(registryOperator, func(ctx context.Context) error {
		config := &tls.Config{GetCertificate: env.GetCertificate}
		return registry.Serve(ctx, env.ListenAddress(install.RegistryPort), config, withBuildGateway(env, integrated))
	})
	env.Go(registryOperator, integrated.PruneAutomatically)
	env.operandHealth[registryOperator] = integrated.Health

	for path, webhook := range imageResolver(env).Webhooks() {
		env.Handle(path, webhook)
	}
	env.namespaceNeeds.UsedBy(&imagev1.ImageStream{})
	return images.Install(env.API, sources, integrated, env.Published(install.RegistryPort))
}

// whileManaged answers in the place of a handler of the registry while its managementState is Removed.
func whileManaged(env *Env, handler http.Handler) http.Handler {
	return loglevel.Served(env.logger(registryOperator), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if env.registryRemoved.Load() {
			http.Error(w, registryOperator+" is turned off: its managementState is Removed", http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, r)
	}))
}
