// Package builds serves build.openshift.io and runs its builds.
//
// The rules for the two kinds are in package buildspec. A build runs in a pod (package buildpod) of
// the program slipway-builder, which gets all that it needs from package gateway.
package builds

import (
	"embed"
	"fmt"
	"net/http"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/feature/builds/disk"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// Manifests holds the roles that go with the API.
//
//go:embed manifests
var Manifests embed.FS

// Group is build.openshift.io/v1.
var Group = &apiserver.Group{
	Version: buildv1.GroupVersion,
	Stored:  []apiserver.Stored{{Kind: "BuildConfig", Namespaced: true}, {Kind: "Build", Namespaced: true}},
	AddToScheme: func(scheme *runtime.Scheme) error {
		scheme.AddTypeDefaultingFunc(&buildv1.BuildConfig{}, func(obj any) {
			if config, ok := obj.(*buildv1.BuildConfig); ok {
				buildspec.SetConfigDefaults(config)
			}
		})
		scheme.AddTypeDefaultingFunc(&buildv1.Build{}, func(obj any) {
			if build, ok := obj.(*buildv1.Build); ok {
				buildspec.SetDefaults(&build.Spec.CommonSpec)
			}
		})
		return buildv1.Install(scheme)
	},
}

// api is what the subresources share.
type api struct {
	configs *apiserver.Store[*buildv1.BuildConfig]
	builds  *apiserver.Store[*buildv1.Build]
	starter starter
	guard   strategyGuard
	kube    kubernetes.Interface
	uploads disk.Uploads
}

// Install adds builds and their configs to the server. live is the platform's own client, and must not be cached.
func Install(server *apiserver.Server, live client.Client, kube kubernetes.Interface, uploads disk.Uploads) (err error) {
	a := &api{starter: starter{live, live, server.Authorizer()}, guard: strategyGuard{server.Authorizer()}, kube: kube, uploads: uploads}
	a.configs, err = apiserver.NewStore(server, Group, apiserver.Resource[*buildv1.BuildConfig]{
		Name: "buildconfigs", ShortNames: []string{"bc"}, Categories: []string{"all"}, Strategy: configStrategy{live: live}, Columns: configColumns,
	})
	if err != nil {
		return err
	}
	a.builds, err = apiserver.NewStore(server, Group, apiserver.Resource[*buildv1.Build]{
		Name: "builds", Categories: []string{"all"}, Strategy: buildStrategy{}, Columns: buildColumns,
		Fields: func(b *buildv1.Build) fields.Set {
			return fields.Set{"status": string(b.Status.Phase), "podName": b.Annotations[buildv1.BuildPodNameAnnotation]}
		},
	})
	if err != nil {
		return err
	}

	a.configs.BeginCreate, a.configs.BeginUpdate, a.builds.BeginCreate = a.guard.beginCreate, a.guard.beginUpdate, a.guard.beginCreate
	return server.Install(Group, map[string]rest.Storage{
		"buildconfigs":                   a.configs,
		"buildconfigs/instantiate":       requestREST(a.instantiate),
		"buildconfigs/instantiatebinary": apiserver.Connect[*buildv1.Build]{Method: http.MethodPost, Serve: a.instantiateBinary},
		"buildconfigs/webhooks":          apiserver.Connect[*buildv1.Build]{Method: http.MethodPost, Subpath: true, Serve: a.webhook},
		"builds":                         a.builds,
		"builds/clone":                   requestREST(a.clone),
		"builds/details":                 a.builds.Subresource(detailsStrategy{}),
		"builds/log":                     apiserver.Connect[*buildv1.Build]{Method: http.MethodGet, Serve: a.log},
	})
}

var configColumns = []apiserver.Column[*buildv1.BuildConfig]{
	{Name: "Type", Description: "The strategy.", Value: func(c *buildv1.BuildConfig) any { return string(c.Spec.Strategy.Type) }},
	{Name: "From", Description: "Where the source comes from.", Value: func(c *buildv1.BuildConfig) any { return sourceColumn(&c.Spec.CommonSpec) }},
	{Name: "Latest", Type: "integer", Description: "The number of the latest build.", Value: func(c *buildv1.BuildConfig) any { return c.Status.LastVersion }},
}

var buildColumns = []apiserver.Column[*buildv1.Build]{
	{Name: "Type", Description: "The strategy.", Value: func(b *buildv1.Build) any { return string(b.Spec.Strategy.Type) }},
	{Name: "From", Description: "Where the source comes from.", Value: func(b *buildv1.Build) any { return sourceColumn(&b.Spec.CommonSpec) }},
	{Name: "Status", Description: "The phase, and the reason for it.", Value: func(b *buildv1.Build) any {
		if b.Status.Reason == "" {
			return string(b.Status.Phase)
		}
		return fmt.Sprintf("%s (%s)", b.Status.Phase, b.Status.Reason)
	}},
	{Name: "Started", Description: "When the build began to run.", Value: func(b *buildv1.Build) any { return apiserver.Ago(b.Status.StartTimestamp) }},
	{Name: "Duration", Description: "How long it ran.", Value: func(b *buildv1.Build) any {
		if b.Status.CompletionTimestamp == nil {
			return ""
		}
		return b.Status.Duration.Round(time.Second).String()
	}},
}

func sourceColumn(spec *buildv1.CommonSpec) string {
	version := ""
	if spec.Revision != nil && spec.Revision.Git != nil && spec.Revision.Git.Commit != "" {
		version = fmt.Sprintf("@%.7s", spec.Revision.Git.Commit)
	} else if spec.Source.Git != nil && spec.Source.Git.Ref != "" {
		version = "@" + spec.Source.Git.Ref
	}

	if spec.Source.Dockerfile != nil && spec.Source.Git != nil {
		return "Dockerfile,Git" + version
	}
	return string(spec.Source.Type) + version
}
