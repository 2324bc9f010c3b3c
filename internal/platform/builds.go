package platform

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/domain/registrysources"
	"github.com/slipway-project/slipway/internal/feature/builds"
	"github.com/slipway-project/slipway/internal/feature/builds/builderimage"
	"github.com/slipway-project/slipway/internal/feature/builds/disk"
	"github.com/slipway-project/slipway/internal/feature/builds/gateway"
	"github.com/slipway-project/slipway/internal/feature/images/registry"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// builderProgram is the one beside this program, so the two always come from the same release.
var builderProgram = sync.OnceValue(func() *builderimage.Builder {
	self, _ := os.Executable() // Without it, the first build says what is missing.
	return &builderimage.Builder{Program: filepath.Join(filepath.Dir(self), "slipway-builder")}
})

func buildsPart() Part {
	return Part{
		Name:      "builds",
		Groups:    []*apiserver.Group{builds.Group},
		Manifests: builds.Manifests,
		Serve: func(_ context.Context, env *Env) error {
			env.namespaceNeeds.UsedBy(&buildv1.BuildConfig{})
			return builds.Install(env.API, env.Client, env.Kube, buildUploads(env))
		},
		Controllers: func(ctx context.Context, env *Env, mgr manager.Manager) error {
			return builds.AddControllers(ctx, mgr, builds.Options{
				Events: env.Events.For("build-controller"), Images: builderProgram().Names, RegistryCA: env.CABundle,
				Uploads: buildUploads(env), Cache: buildCache(env),
			})
		},
	}
}

func buildUploads(env *Env) disk.Uploads {
	return disk.Uploads(filepath.Join(env.StateDir, "builds", "uploads"))
}

func buildCache(env *Env) disk.Cache {
	return disk.NewCache(filepath.Join(env.StateDir, "builds", "cache"))
}

// withBuildGateway returns what the registry's port serves: the registry while its operator has it
// managed, and the gateway of build pods in any case.
func withBuildGateway(env *Env, integrated *registry.Registry) http.Handler {
	return gateway.New(gateway.Options{
		Client: env.Client, Authorizer: env.API.Authorizer(),
		Registries: func(ctx context.Context) (registrysources.Sources, error) {
			config, err := imageConfig(env)(ctx)
			lists := config.RegistrySources
			return registrysources.Sources{Allowed: lists.AllowedRegistries, Blocked: lists.BlockedRegistries, Insecure: lists.InsecureRegistries}, err
		},

		Registry: whileManaged(env, integrated),
		RegistryAs: func(who user.Info) http.Handler {
			return whileManaged(env, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { integrated.ServeAs(w, r, who) }))
		},

		Builder: builderProgram(), Uploads: buildUploads(env), Cache: buildCache(env),
	})
}
