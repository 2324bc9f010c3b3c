// Package authorization serves authorization.openshift.io, which is what the
// roles and bindings of old templates become, and where oc asks what it may do.
//
// It stores nothing. Each request is passed on to Kubernetes as the caller's
// own, so that RBAC's guard against granting more than one has still holds.
package authorization

import (
	"context"
	"embed"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	restclient "k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/internal/kube/rbac"
)

// Manifests holds the roles that go with the API.
//
//go:embed manifests
var Manifests embed.FS

// Group is authorization.openshift.io/v1.
var Group = &apiserver.Group{Version: authorizationv1.GroupVersion, AddToScheme: authorizationv1.Install}

// connect returns a client that acts as the request's caller.
type connect func(context.Context) (client.Client, error)

// Install adds the group to the server. It reaches the cluster with config, and takes the kinds from like.
func Install(server *apiserver.Server, config *restclient.Config, like client.Client) error {
	policy, err := rbac.New(server.Informers())
	if err != nil {
		return err
	}
	cached := cachedRoles{policy}

	asCaller := connect(func(ctx context.Context) (client.Client, error) {
		who, _ := request.UserFrom(ctx)
		return authz.ClientAs(config, who, like)
	})
	return server.Install(Group, map[string]rest.Storage{
		"roles":                     roles(asCaller),
		"clusterroles":              clusterRoles(asCaller),
		"rolebindings":              roleBindings(asCaller),
		"clusterrolebindings":       clusterRoleBindings(asCaller),
		"subjectaccessreviews":      apiserver.Review(false, asCaller.reviewAccess),
		"localsubjectaccessreviews": apiserver.Review(true, asCaller.reviewLocalAccess),

		"resourceaccessreviews":      apiserver.Review(false, cached.whoCan),
		"localresourceaccessreviews": apiserver.Review(true, cached.whoCanLocally),
		"subjectrulesreviews":        apiserver.Review(true, cached.subjectRules),
		"selfsubjectrulesreviews":    apiserver.Review(true, cached.ownRules),
	})
}
