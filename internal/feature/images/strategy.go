package images

import (
	"context"

	"github.com/opencontainers/go-digest"
	imagev1 "github.com/openshift/api/image/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// streamStrategy is for users' writes to a stream.
type streamStrategy struct {
	apiserver.DefaultStrategy[*imagev1.ImageStream]

	sources *Sources
}

func (streamStrategy) ResetFields() []string { return []string{"status"} }

func (s streamStrategy) PrepareForCreate(ctx context.Context, stream *imagev1.ImageStream) {
	s.PrepareForUpdate(ctx, stream, &imagev1.ImageStream{})
}

func (s streamStrategy) PrepareForUpdate(ctx context.Context, stream, old *imagev1.ImageStream) {
	stream.Status = *old.Status.DeepCopy()
	s.settle(ctx, stream, old)
}

// settle gives each changed tag its image at once, unless that takes an import.
func (s streamStrategy) settle(ctx context.Context, stream, old *imagev1.ImageStream) {
	lookUp := s.sources.lookups(ctx, apiserver.Caller(ctx), stream)
	for _, name := range imagestream.Stamp(stream, old) {
		tag := imagestream.Spec(stream, name)
		if tag.From == nil {
			continue
		}
		origin, err := imagestream.OriginOf(stream, tag.From)
		switch {
		case err != nil: // Validation reports it.
		case tag.Reference && tag.From.Kind == imagestream.KindDockerImage:
			imagestream.Record(stream, name, imagev1.TagEvent{DockerImageReference: tag.From.Name})
		case origin.External == "":
			if event, err := lookUp(origin); err == nil {
				imagestream.Record(stream, name, event)
			} else if !origin.Alias { // An alias simply waits for its target.
				fail(stream, name, err)
			}
		}
	}
}

func (s streamStrategy) Validate(ctx context.Context, stream *imagev1.ImageStream) field.ErrorList {
	return s.ValidateUpdate(ctx, stream, &imagev1.ImageStream{})
}

func (s streamStrategy) ValidateUpdate(ctx context.Context, stream, old *imagev1.ImageStream) field.ErrorList {
	errs := imagestream.Validate(stream)
	if len(errs) > 0 {
		return errs
	}
	var external []externalName
	if name := stream.Spec.DockerImageRepository; name != "" && name != old.Spec.DockerImageRepository {
		external = append(external, externalName{field.NewPath("spec", "dockerImageRepository"), name, imagestream.Insecure(stream, name)})
	}
	for _, tag := range stream.Spec.Tags {
		if was := imagestream.Spec(old, tag.Name); tag.From == nil || was != nil && equality.Semantic.DeepEqual(was.From, tag.From) {
			continue
		}
		path := imagestream.TagPath(tag.Name).Child("from", "name")
		origin, _ := imagestream.OriginOf(stream, tag.From)
		switch failed := imagestream.Failure(stream, tag.Name); {
		case origin.External != "":
			external = append(external, externalName{path, origin.External, imagestream.Insecure(stream, origin.External)})
		case failed == nil:
		case failed.Reason == string(metav1.StatusReasonForbidden):
			errs = append(errs, field.Forbidden(path, failed.Message))
		case origin.ID != "": // A tag may yet appear, but a digest that is not there is a mistake.
			errs = append(errs, field.Invalid(path, tag.From.Name, failed.Message))
		}
	}
	return append(errs, s.sources.checkRegistries(ctx, external)...)
}

// externalName is a field that names an image of another registry.
type externalName struct {
	path     *field.Path
	pullSpec string
	insecure bool
}

func (s *Sources) checkRegistries(ctx context.Context, names []externalName) field.ErrorList {
	if len(names) == 0 {
		return nil
	}
	policy, err := s.Importer.Policy(ctx)
	if err != nil {
		return field.ErrorList{field.InternalError(names[0].path, err)}
	}
	var errs field.ErrorList
	for _, name := range names {
		if err := policy.AllowsImport(name.pullSpec, name.insecure); err != nil && !imagestream.Integrated(name.pullSpec) {
			errs = append(errs, field.Forbidden(name.path, err.Error()))
		}
	}
	return errs
}

// settledStrategy is for writes on behalf of a tag or an import, which settle the stream themselves.
type settledStrategy struct{ streamStrategy }

func (settledStrategy) PrepareForCreate(context.Context, *imagev1.ImageStream) {}

func (settledStrategy) PrepareForUpdate(_ context.Context, stream, old *imagev1.ImageStream) {
	if !equality.Semantic.DeepEqual(stream.Spec, old.Spec) {
		stream.Generation = old.Generation + 1 // The store has undone this.
	}
}

// statusStrategy is for the registry and the import controller. No project role
// grants it, since a tag's history is its stream's title to images.
type statusStrategy struct {
	apiserver.DefaultStrategy[*imagev1.ImageStream]
}

func (statusStrategy) ResetFields() []string { return []string{"spec"} }

func (statusStrategy) PrepareForUpdate(_ context.Context, stream, old *imagev1.ImageStream) {
	stream.Spec = old.Spec
	stream.Status.DockerImageRepository, stream.Status.PublicDockerImageRepository = imagestream.Repository(stream), ""
}

// imageStrategy keeps an Image true to its digest.
type imageStrategy struct {
	apiserver.DefaultStrategy[*imagev1.Image]
}

func (imageStrategy) Validate(_ context.Context, image *imagev1.Image) field.ErrorList {
	if _, err := digest.Parse(image.Name); err != nil {
		return field.ErrorList{field.Invalid(field.NewPath("metadata", "name"), image.Name, "must be the digest of the image's manifest")}
	}
	return nil
}

func (imageStrategy) ValidateUpdate(_ context.Context, image, old *imagev1.Image) field.ErrorList {
	if !equality.Semantic.DeepEqual(content(image), content(old)) {
		return field.ErrorList{field.Forbidden(field.NewPath("metadata"), "only an image's metadata can change; the rest follows from its digest")}
	}
	return nil
}
