// Package projects serves project.openshift.io. A project is a namespace as its
// members see it, and a project request makes one for whoever asks.
package projects

import (
	"embed"

	projectv1 "github.com/openshift/api/project/v1"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// Group is the API group of projects. It stores nothing of its own.
var Group = &apiserver.Group{Version: projectv1.GroupVersion, AddToScheme: projectv1.Install}

// Manifests holds the roles that go with projects.
//
//go:embed manifests
var Manifests embed.FS

// Install serves the group, acting on namespaces through kube.
func Install(server *apiserver.Server, kube kubernetes.Interface, hooks *Hooks) error {
	members, err := newMembership(server.Informers(), server.Authorizer())
	if err != nil {
		return err
	}
	if err := apiserver.AllowFields(server.Scheme(Group), Group.Version.WithKind("Project"), "metadata.name", "status.phase"); err != nil {
		return err
	}
	maker := &maker{kube: kube, members: members, hooks: hooks}
	return server.Install(Group, map[string]rest.Storage{
		"projects":        &projects{TableConvertor: table, namespaces: kube.CoreV1().Namespaces(), members: members, maker: maker},
		"projectrequests": &requests{TableConvertor: table, members: members, maker: maker},
	})
}
