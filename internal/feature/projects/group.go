// Package projects serves project.openshift.io. A project is a namespace as its
// members see it, and a project request makes one for whoever asks.
package projects

import (
	"context"
	"embed"

	projectv1 "github.com/openshift/api/project/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/feature/projects/namespaces"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/rbac"
)

// Group is the API group of projects. It stores nothing of its own.
var Group = &apiserver.Group{Version: projectv1.GroupVersion, AddToScheme: projectv1.Install}

// Manifests holds the roles that go with projects.
//
//go:embed manifests
var Manifests embed.FS

// Options are what the group works with.
type Options struct {
	Kube       kubernetes.Interface
	Policy     *rbac.Policy
	Namespaces *namespaces.Reconciler
	Revoker    *Revoker
	// ApplyTemplate adds the objects of the cluster's project template to a requested project. An error deletes the project.
	ApplyTemplate func(ctx context.Context, ns *corev1.Namespace, requester string) error
}

// Install serves the group.
func Install(server *apiserver.Server, opts Options) error {
	members, err := newMembership(opts.Policy, server.Authorizer())
	if err != nil {
		return err
	}
	if err := apiserver.AllowFields(server.Scheme(Group), Group.Version.WithKind("Project"), "metadata.name", "status.phase"); err != nil {
		return err
	}

	creator := &creator{Options: opts, members: members}
	return server.Install(Group, map[string]rest.Storage{
		"projects":        &projects{TableConvertor: table, namespaces: opts.Kube.CoreV1().Namespaces(), members: members, creator: creator},
		"projectrequests": &requests{TableConvertor: table, members: members, creator: creator},
	})
}
