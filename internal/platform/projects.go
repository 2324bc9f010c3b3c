package platform

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/operators/projecttemplate"
	"github.com/slipway-project/slipway/internal/feature/projects"
	"github.com/slipway-project/slipway/internal/feature/projects/namespaces"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/rbac"
)

func projectsPart() Part {
	return Part{
		Name:      "projects",
		Groups:    []*apiserver.Group{projects.Group},
		Manifests: projects.Manifests,
		Serve:     serveProjects,
		Controllers: func(_ context.Context, env *Env, mgr manager.Manager) error {
			return env.namespaces.AddController(mgr)
		},
	}
}

func serveProjects(_ context.Context, env *Env) error {
	uids, err := namespaces.ParseUIDs(cmp.Or(env.opts.UIDRange, namespaces.DefaultUIDs))
	if err != nil {
		return err
	}
	policy, err := rbac.New(env.API.Informers())
	if err != nil {
		return err
	}

	env.namespaces, err = namespaces.New(namespaces.Options{
		Client: env.Client, Cache: env.Cache, Informers: env.API.Informers(), Policy: policy, Needs: &env.namespaceNeeds,
		Home: env.Namespace, UIDs: uids, AdoptAll: env.Embedded,
	})
	if err != nil {
		return err
	}
	env.Check("namespaces", env.namespaces.Ready)

	revoker, err := projects.NewRevoker(env.Config, env.Client, env.API.Informers())
	if err != nil {
		return err
	}
	env.Go("revoking deleted projects' rights", revoker.Run)

	return projects.Install(env.API, projects.Options{
		Kube: env.Kube, Policy: policy, Namespaces: env.namespaces, Revoker: revoker,
		ApplyTemplate: func(ctx context.Context, ns *corev1.Namespace, requester string) error {
			return projecttemplate.Apply(ctx, env.Client, ns, requester)
		},
	})
}
