package images

import (
	"context"
	"errors"
	"fmt"
	"maps"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

var tagResource = imagev1.Resource("imagestreamtags")

// tagREST serves STREAM:TAG, a view of one tag of a stream.
type tagREST struct {
	*api
	apiserver.Virtual[*imagev1.ImageStreamTag]
	rest.TableConvertor
}

var tagColumns = []apiserver.Column[*imagev1.ImageStreamTag]{
	{Name: "Image Reference", Description: "The name by which pods pull the image.",
		Value: func(tag *imagev1.ImageStreamTag) any { return tag.Image.DockerImageReference }},
	{Name: "Updated", Description: "When the tag last changed.",
		Value: func(tag *imagev1.ImageStreamTag) any { return apiserver.Ago(&tag.CreationTimestamp) }},
	{Name: "Image Name", Wide: true, Description: "The image's digest.",
		Value: func(tag *imagev1.ImageStreamTag) any { return tag.Image.Name }},
}

func (*tagREST) NewList() runtime.Object { return &imagev1.ImageStreamTagList{} }
func (*tagREST) ShortNames() []string    { return []string{"istag"} }

func splitTag(name string) (stream, tag string, err error) {
	if stream, tag, err = imageutil.ParseImageStreamTagName(name); err != nil {
		err = apierrors.NewBadRequest(fmt.Sprintf("%q is not of the form STREAM:TAG", name))
	}
	return stream, tag, err
}

// aboutTag says that the tag is missing where its stream is.
func aboutTag(err error, name string) error {
	if apierrors.IsNotFound(err) {
		return apierrors.NewNotFound(tagResource, name)
	}
	return err
}

// view returns a tag of stream. Its image has only a name and a reference.
func view(stream *imagev1.ImageStream, name string) *imagev1.ImageStreamTag {
	tag := &imagev1.ImageStreamTag{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: stream.Namespace, Name: imageutil.JoinImageStreamTag(stream.Name, name),
			UID: stream.UID, ResourceVersion: stream.ResourceVersion, Labels: maps.Clone(stream.Labels),
		},
		Tag: imagestream.Spec(stream, name).DeepCopy(), LookupPolicy: stream.Spec.LookupPolicy,
	}
	if tag.Tag != nil {
		tag.Annotations = maps.Clone(tag.Tag.Annotations)
	}
	if history := imagestream.History(stream, name); history != nil {
		tag.Conditions = history.Conditions
	}
	if event := imageutil.LatestTaggedImage(stream, name); event != nil {
		tag.CreationTimestamp, tag.Generation = event.Created, event.Generation
		tag.Image.Name, tag.Image.DockerImageReference = event.Image, imagestream.PullSpec(stream, name, *event)
	}
	return tag
}

func (r *tagREST) withImage(ctx context.Context, tag *imagev1.ImageStreamTag) (_ *imagev1.ImageStreamTag, err error) {
	tag.Image, err = r.image(ctx, tag.Image.Name, tag.Image.DockerImageReference)
	return tag, err
}

// Get finds only a tag that has an image, which is what clients wait for.
func (r *tagREST) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	streamName, tag, err := splitTag(name)
	if err != nil {
		return nil, err
	}

	obj, err := r.served.Get(ctx, streamName, &metav1.GetOptions{})
	stream, found := obj.(*imagev1.ImageStream)
	if err != nil || !found {
		return nil, aboutTag(err, name)
	}
	if imageutil.LatestTaggedImage(stream, tag) == nil {
		return nil, apierrors.NewNotFound(tagResource, name)
	}
	return r.withImage(ctx, view(stream, tag))
}

// List pages by stream, and leaves out the images' details.
func (r *tagREST) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	ofStreams := options.DeepCopy()
	ofStreams.FieldSelector = nil
	obj, err := r.served.List(ctx, ofStreams)
	found, ok := obj.(*imagev1.ImageStreamList)
	if !ok {
		return nil, err
	}
	list := &imagev1.ImageStreamTagList{ListMeta: metav1.ListMeta{ResourceVersion: found.ResourceVersion, Continue: found.Continue}}
	for i := range found.Items {
		for _, history := range found.Items[i].Status.Tags {
			tag := view(&found.Items[i], history.Tag)
			selectable := fields.Set{metav1.ObjectNameField: tag.Name, "metadata.namespace": tag.Namespace}
			if len(history.Items) > 0 && (options.FieldSelector == nil || options.FieldSelector.Matches(selectable)) {
				list.Items = append(list.Items, *tag)
			}
		}
	}
	return list, nil
}

func (r *tagREST) Create(ctx context.Context, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	wanted, ok := obj.(*imagev1.ImageStreamTag)
	if !ok {
		return nil, apierrors.NewBadRequest("not an ImageStreamTag")
	}
	streamName, tag, err := splitTag(wanted.Name)
	if err != nil {
		return nil, err
	}
	if err := validate(ctx, obj); err != nil {
		return nil, err
	}
	stream, err := r.editOrCreate(ctx, streamName, options.DryRun, func(stream, old *imagev1.ImageStream) error {
		if imagestream.Spec(stream, tag) != nil {
			return apierrors.NewAlreadyExists(tagResource, wanted.Name)
		}
		if old.Generation <= 1 && len(old.Spec.Tags)+len(old.Status.Tags) == 0 && stream.Labels == nil {
			stream.Labels = wanted.Labels
		}
		return r.set(ctx, stream, old, tag, wanted)
	})
	if err != nil {
		return nil, err
	}
	return r.withImage(ctx, view(stream, tag))
}

// Update adds the tag to its stream if need be, but does not create the stream.
func (r *tagREST) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	validate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	streamName, tag, err := splitTag(name)
	if err != nil {
		return nil, false, err
	}
	stream, err := r.edit(ctx, streamName, options.DryRun, func(stream, old *imagev1.ImageStream) error {
		was := view(stream, tag)
		obj, err := info.UpdatedObject(ctx, was)
		wanted, ok := obj.(*imagev1.ImageStreamTag)
		if err != nil || !ok {
			return err
		}
		if wanted.ResourceVersion != "" && wanted.ResourceVersion != stream.ResourceVersion {
			return apierrors.NewConflict(tagResource, name, errors.New("its stream has been modified; read it again and retry"))
		}
		if len(wanted.Labels) > 0 && !maps.Equal(wanted.Labels, stream.Labels) {
			return apierrors.NewBadRequest("a tag has the labels of its stream; label the stream instead")
		}
		if err := validate(ctx, wanted, was); err != nil {
			return err
		}
		if wanted.Tag == nil {
			wanted.Tag = was.Tag
		}
		// The annotations appear twice. Whichever copy was edited counts, and retagging keeps them.
		if edited := wanted.Tag != nil && wanted.Tag.Annotations != nil && !maps.Equal(wanted.Tag.Annotations, was.Annotations); edited {
			wanted.Annotations = wanted.Tag.Annotations
		} else if wanted.ResourceVersion == "" && wanted.Annotations == nil {
			wanted.Annotations = was.Annotations
		} else if wanted.Tag != nil {
			wanted.Tag.Annotations = nil
		}
		return r.set(ctx, stream, old, tag, wanted)
	})
	if err != nil {
		return nil, false, aboutTag(err, name)
	}
	updated, err := r.withImage(ctx, view(stream, tag))
	return updated, false, err
}

func (r *tagREST) set(ctx context.Context, stream, old *imagev1.ImageStream, name string, wanted *imagev1.ImageStreamTag) error {
	var tag imagev1.TagReference
	if wanted.Tag != nil {
		tag = *wanted.Tag.DeepCopy()
	}
	if tag.Name != "" && tag.Name != name {
		return apierrors.NewBadRequest(fmt.Sprintf("tag.name is %q, but the object's name is %q", tag.Name, wanted.Name))
	}
	tag.Name = name
	if len(wanted.Annotations) > 0 {
		tag.Annotations = labels.Merge(tag.Annotations, wanted.Annotations)
	}
	if tag.Generation == nil && tag.From != nil {
		tag.Generation = new(int64(0)) // Tagging again undoes a push, even if the source is the same.
	}
	stream.Spec.LookupPolicy.Local = stream.Spec.LookupPolicy.Local || wanted.LookupPolicy.Local
	imagestream.SetSpec(stream, tag)
	r.rules.settle(ctx, stream, old)
	return nil
}

func (r *tagREST) Delete(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	streamName, tag, err := splitTag(name)
	if err != nil {
		return nil, false, err
	}
	_, err = r.edit(ctx, streamName, options.DryRun, func(stream, old *imagev1.ImageStream) error {
		if !imagestream.Remove(stream, tag) {
			return apierrors.NewNotFound(tagResource, name)
		}
		if p := options.Preconditions; p != nil && (p.UID != nil && *p.UID != stream.UID || p.ResourceVersion != nil && *p.ResourceVersion != stream.ResourceVersion) {
			return apierrors.NewConflict(tagResource, name, errors.New("its stream does not meet the preconditions"))
		}
		imagestream.Stamp(stream, old)
		return validate(ctx, view(old, tag))
	})
	if err != nil {
		return nil, false, aboutTag(err, name)
	}
	return &metav1.Status{Status: metav1.StatusSuccess, Details: &metav1.StatusDetails{Name: name, Group: tagResource.Group, Kind: tagResource.Resource}}, true, nil
}
