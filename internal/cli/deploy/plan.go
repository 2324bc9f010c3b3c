package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/domain/newapp"
)

// plan decides how the app is built. What an earlier run was told stays until another is told otherwise.
func (o *options) plan(ctx context.Context, files []file) (app newapp.App, err error) {
	app = newapp.App{Namespace: o.client.Namespace, Name: o.name, Binary: true, Port: newapp.DefaultPort, Route: true}

	var earlier buildv1.BuildConfig
	for _, obj := range app.Objects() {
		kind := obj.GetObjectKind().GroupVersionKind().Kind
		if err := o.client.Get(ctx, client.ObjectKeyFromObject(obj), obj); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return app, err
		}
		if _, isStream := obj.(*imagev1.ImageStream); !isStream && !madeByDeploy(obj) {
			return app, fmt.Errorf("the %s %q was not made by `slipway deploy`, and is left as it is; choose another --name", kind, o.name)
		}
		if config, ok := obj.(*buildv1.BuildConfig); ok {
			earlier = *config
		}
	}

	names := topNames(files)
	switch strategy := earlier.Spec.Strategy.SourceStrategy; {
	case o.builder != "":
		app.Builder, err = o.namedBuilder(ctx)
	case strategy != nil && !slices.Contains(names, "Dockerfile"):
		app.Builder = &strategy.From
	default:
		app.Builder, err = o.pickBuilder(ctx, names)
	}
	return app, err
}

const fieldManager = "slipway-deploy"

func madeByDeploy(obj client.Object) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager })
}

// streams returns those of the project, and then those that every project may use.
func (o *options) streams(ctx context.Context) (all []imagev1.ImageStream, err error) {
	for _, namespace := range []string{o.client.Namespace, imagestream.SharedProject} {
		var list imagev1.ImageStreamList
		if err := o.client.List(ctx, &list, client.InNamespace(namespace)); err != nil {
			return nil, fmt.Errorf("looking for builders: %w", err)
		}
		all = append(all, list.Items...)
	}
	return all, nil
}

func (o *options) pickBuilder(ctx context.Context, names []string) (*corev1.ObjectReference, error) {
	streams, err := o.streams(ctx)
	if err != nil {
		return nil, err
	}

	builder, err := newapp.Pick(names, newapp.Builders(streams))
	if builder == nil {
		return nil, err
	}
	return &builder.From, nil
}

func (o *options) namedBuilder(ctx context.Context) (*corev1.ObjectReference, error) {
	namespaces, name := []string{o.client.Namespace, imagestream.SharedProject}, o.builder
	if project, rest, found := strings.Cut(name, "/"); found {
		namespaces, name = []string{project}, rest
	}
	stream, tag, _ := strings.Cut(name, ":")

	for _, namespace := range namespaces {
		err := o.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: stream}, &imagev1.ImageStream{})
		if !apierrors.IsNotFound(err) {
			return &corev1.ObjectReference{Kind: imagestream.KindTag, Namespace: namespace, Name: stream + ":" + cmp.Or(tag, "latest")}, err
		}
	}
	return nil, fmt.Errorf("there is no image stream %q in %s; `slipway import-image` makes one from a registry", stream, strings.Join(namespaces, " or "))
}

// apply leaves alone the fields that others have set, such as replicas, variables and bindings.
func (o *options) apply(ctx context.Context, app newapp.App, kinds ...string) error {
	for _, obj := range app.Objects() {
		kind := obj.GetObjectKind().GroupVersionKind().Kind
		if !slices.Contains(kinds, kind) {
			continue
		}

		converted, err := connect.Unstructured(obj)
		if err != nil {
			return err
		}
		delete(converted.Object, "status")
		configuration := client.ApplyConfigurationFromUnstructured(converted)
		if err := o.client.Apply(ctx, configuration, client.FieldOwner(fieldManager), client.ForceOwnership); err != nil {
			return fmt.Errorf("writing the %s: %w", kind, err)
		}
	}
	return nil
}
