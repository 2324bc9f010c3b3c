package images

import (
	"context"
	"fmt"
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// streamImageREST serves STREAM@DIGEST: an Image, to those who can read a stream that holds it.
type streamImageREST struct {
	*api
	apiserver.Virtual[*imagev1.ImageStreamImage]
	rest.TableConvertor
}

var streamImageColumns = []apiserver.Column[*imagev1.ImageStreamImage]{
	{Name: "Updated", Description: "When the image was tagged.",
		Value: func(image *imagev1.ImageStreamImage) any { return apiserver.Ago(&image.CreationTimestamp) }},
	{Name: "Image Reference", Wide: true, Description: "Where the image can be pulled.",
		Value: func(image *imagev1.ImageStreamImage) any { return image.Image.DockerImageReference }},
}

func (*streamImageREST) ShortNames() []string { return []string{"isimage"} }

func (r *streamImageREST) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	streamName, id, err := imageutil.ParseImageStreamImageName(name)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%q is not of the form STREAM@DIGEST", name))
	}
	stream, err := r.streams.Read(ctx, streamName)
	if err != nil {
		return nil, err
	}
	event := imagestream.Find(stream, id)
	if event == nil {
		if event, err = r.findEntry(ctx, stream, id); err != nil {
			return nil, err
		}
	}
	if event == nil {
		return nil, apierrors.NewNotFound(imagev1.Resource("imagestreamimages"), name)
	}
	image, err := r.image(ctx, event.Image, event.DockerImageReference)
	return &imagev1.ImageStreamImage{
		ObjectMeta: metav1.ObjectMeta{Namespace: stream.Namespace, Name: name, CreationTimestamp: event.Created},
		Image:      image,
	}, err
}

// findEntry looks for id in the manifest lists that the stream's tags now hold.
func (r *streamImageREST) findEntry(ctx context.Context, stream *imagev1.ImageStream, id string) (*imagev1.TagEvent, error) {
	for _, history := range stream.Status.Tags {
		if len(history.Items) == 0 {
			continue
		}
		event := history.Items[0]
		list, err := r.image(ctx, event.Image, "")
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(list.DockerImageManifests, func(entry imagev1.ImageManifest) bool { return entry.Digest == id }) {
			event.Image, event.DockerImageReference = id, imagestream.RepositoryOf(event.DockerImageReference)+"@"+id
			return &event, nil
		}
	}
	return nil, nil
}
