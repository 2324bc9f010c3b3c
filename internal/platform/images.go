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

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images"
	"github.com/slipway-project/slipway/internal/feature/images/importer"
	"github.com/slipway-project/slipway/internal/feature/images/registry"
	"github.com/slipway-project/slipway/internal/feature/images/workloads"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/platform/install"
)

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
	const operator = "image-registry"
	sources := imageSources(env)
	integrated, err := registry.New(registry.Options{
		Dir: filepath.Join(env.StateDir, "registry"), Client: env.Client, Authorizer: sources.Authorizer, Importer: sources.Importer,
	})
	if err != nil {
		return err
	}
	env.Go(operator, func(ctx context.Context) error {
		config := &tls.Config{GetCertificate: env.GetCertificate}
		return registry.Serve(ctx, env.ListenAddress(install.RegistryPort), config, withBuildGateway(env, operator, integrated))
	})
	env.Go(operator, integrated.PruneAutomatically)
	reportHealth(env, operator, integrated.Health)
	published := env.Published(install.RegistryPort)
	if published == "" {
		publishRegistry(env, imagestream.Registry)
	} else {
		publishRegistry(env, imagestream.Registry, published)
	}
	for path, webhook := range imageResolver(env).Webhooks() {
		env.Handle(path, webhook)
	}
	env.namespaceNeeds.UsedBy(&imagev1.ImageStream{})
	return images.Install(env.API, sources, integrated, published)
}
