// Package images serves image streams and their tags, and keeps imported tags up to date.
//
// The rules of a stream are in package imagestream. The integrated registry is in
// package registry, and what workloads get from streams is in package workloads.
package images

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/images/metadata"
	"github.com/slipway-project/slipway/internal/feature/images/registry"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// Manifests holds the roles, the registry's Services, the webhooks and the project "openshift".
//
//go:embed manifests
var Manifests embed.FS

// Group is image.openshift.io/v1.
var Group = &apiserver.Group{
	Version:     imagev1.GroupVersion,
	Stored:      []apiserver.Stored{{Kind: "ImageStream", Namespaced: true}, {Kind: "Image"}},
	AddToScheme: imagev1.Install,
}

// api is what the virtual resources share.
type api struct {
	sources *Sources
	rules   streamStrategy
	streams *apiserver.Store[*imagev1.ImageStream]
	images  *apiserver.Store[*imagev1.Image]
	// served is streams as clients read it.
	served *streamREST
}

// Install adds the group to the server. publicHost is the registry's address
// outside the cluster, or "" if there is none.
func Install(server *apiserver.Server, sources *Sources, integrated *registry.Registry, publicHost string) (err error) {
	a := &api{sources: sources, rules: streamStrategy{sources: sources}}
	a.streams, err = apiserver.NewStore(server, Group, apiserver.Resource[*imagev1.ImageStream]{
		Name: "imagestreams", ShortNames: []string{"is"}, Categories: []string{"all"}, Strategy: a.rules, Columns: streamColumns,
	})
	if err != nil {
		return err
	}

	// Every stream that is read needs the address, so the configuration is not read for each.
	configured := cache.NewExpiring()
	a.streams.Decorator = func(obj runtime.Object) {
		host, known := configured.Get("")
		if !known {
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			defer cancel()
			policy, _ := sources.Importer.Policy(ctx) // Without it, the default still serves.
			host = append(policy.ExternalRegistryHostnames, publicHost)[0]
			configured.Set("", host, 2*time.Second)
		}
		publish(obj, fmt.Sprint(host))
	}

	a.images, err = apiserver.NewStore(server, Group, apiserver.Resource[*imagev1.Image]{
		Name: "images", Strategy: imageStrategy{},
		Columns: []apiserver.Column[*imagev1.Image]{{Name: "Image Reference", Description: "Where the image was first seen.",
			Value: func(image *imagev1.Image) any { return image.DockerImageReference }}},
	})
	if err != nil {
		return err
	}

	a.served = &streamREST{Store: a.streams, sources: sources}
	return server.Install(Group, map[string]rest.Storage{
		"images":              a.images,
		"images/prune":        pruneREST(integrated),
		"imagestreams":        a.served,
		"imagestreams/status": a.streams.Subresource(statusStrategy{}),
		"imagestreamtags":     &tagREST{api: a, Virtual: apiserver.Virtual[*imagev1.ImageStreamTag]{Namespaced: true}, TableConvertor: apiserver.Table(tagColumns...)},
		"imagestreamimages":   &streamImageREST{api: a, Virtual: apiserver.Virtual[*imagev1.ImageStreamImage]{Namespaced: true}, TableConvertor: apiserver.Table(streamImageColumns...)},
		"imagestreamimports":  importREST{a, apiserver.Virtual[*imagev1.ImageStreamImport]{Namespaced: true}},
	})
}

// publish fills in the public address as streams are read, since it can change with a restart.
func publish(obj runtime.Object, host string) {
	switch obj := obj.(type) {
	case *imagev1.ImageStream:
		if host != "" && obj.Name != "" {
			obj.Status.PublicDockerImageRepository = host + "/" + obj.Namespace + "/" + obj.Name
		}
	case *imagev1.ImageStreamList:
		for i := range obj.Items {
			publish(&obj.Items[i], host)
		}
	}
}

// edit changes a stream of the request's namespace. change gets the stream and
// a copy of it as it was, and must leave it settled.
func (a *api) edit(ctx context.Context, name string, dryRun []string, change func(stream, old *imagev1.ImageStream) error) (*imagev1.ImageStream, error) {
	return a.streams.With(settledStrategy{a.rules}).Modify(ctx, name, &metav1.UpdateOptions{DryRun: dryRun}, func(stream *imagev1.ImageStream) error {
		stream.Status.PublicDockerImageRepository = ""
		return change(stream, stream.DeepCopy())
	})
}

// editOrCreate is edit, for a stream that need not exist yet.
func (a *api) editOrCreate(ctx context.Context, name string, dryRun []string, change func(stream, old *imagev1.ImageStream) error) (*imagev1.ImageStream, error) {
	if _, err := a.streams.Read(ctx, name); !apierrors.IsNotFound(err) {
		return a.edit(ctx, name, dryRun, change)
	}
	// A rehearsal comes first, so that a change that is refused leaves no empty stream.
	empty := &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Namespace: request.NamespaceValue(ctx), Name: name}}
	rehearsed := empty.DeepCopy()
	if err := change(rehearsed, &imagev1.ImageStream{}); err != nil {
		return nil, err
	}
	if errs := a.rules.Validate(ctx, rehearsed); len(errs) > 0 {
		return nil, apierrors.NewInvalid(imagev1.GroupVersion.WithKind("ImageStream").GroupKind(), name, errs)
	}
	// Made through the front door, the stream is subject to quota and admission.
	if err := a.sources.Client.Create(ctx, empty, &client.CreateOptions{DryRun: dryRun}); client.IgnoreAlreadyExists(err) != nil {
		return nil, err
	}
	if len(dryRun) > 0 {
		return rehearsed, nil
	}
	return a.edit(ctx, name, nil, change)
}

// image returns the Image of an event, as a project sees it.
func (a *api) image(ctx context.Context, id, pullSpec string) (imagev1.Image, error) {
	find := func(name string) (*imagev1.Image, error) {
		bare := &imagev1.Image{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if name == "" {
			return bare, nil
		}

		found, err := a.images.Read(request.WithNamespace(ctx, metav1.NamespaceNone), name)
		if err != nil {
			return bare, client.IgnoreNotFound(err)
		}
		return found, nil
	}

	image, err := find(id)
	if err == nil {
		err = metadata.Summarize(image, find)
	}
	if err != nil {
		return *image, err
	}

	// The Image is shared, and its own reference may name another project's stream.
	image.DockerImageReference, image.ManagedFields = pullSpec, nil
	return *image, nil
}

// content returns all of an Image but its metadata, in a form that can be compared.
func content(image *imagev1.Image) (fields map[string]any) {
	raw, _ := json.Marshal(image)
	_ = json.Unmarshal(raw, &fields)
	for _, name := range []string{"apiVersion", "kind", "metadata"} {
		delete(fields, name)
	}
	return fields
}

var streamColumns = []apiserver.Column[*imagev1.ImageStream]{
	{Name: "Image Repository", Description: "Where to push and pull.", Value: func(stream *imagev1.ImageStream) any {
		return cmp.Or(stream.Status.PublicDockerImageRepository, stream.Status.DockerImageRepository)
	}},
	{Name: "Tags", Description: "The tags that have an image.", Value: tagsColumn},
	{Name: "Updated", Description: "When a tag last changed.", Value: func(stream *imagev1.ImageStream) any {
		var latest time.Time
		for _, history := range stream.Status.Tags {
			if len(history.Items) > 0 && history.Items[0].Created.After(latest) {
				latest = history.Items[0].Created.Time
			}
		}
		return apiserver.Ago(&metav1.Time{Time: latest})
	}},
}

func tagsColumn(stream *imagev1.ImageStream) any {
	const shown = 5
	var tags []string
	for _, history := range stream.Status.Tags {
		if len(history.Items) > 0 {
			tags = append(tags, history.Tag)
		}
	}
	imageutil.PrioritizeTags(tags)
	if len(tags) > shown {
		return fmt.Sprintf("%s + %d more...", strings.Join(tags[:shown], ","), len(tags)-shown)
	}
	return strings.Join(tags, ",")
}
