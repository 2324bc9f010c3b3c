package images

import (
	"cmp"
	"context"
	"maps"
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/reference"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/metadata"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// importREST looks images up while the client waits, and tags them if it is asked to.
type importREST struct {
	*api
	apiserver.Virtual[*imagev1.ImageStreamImport]
}

func (r importREST) Create(ctx context.Context, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	wanted, err := r.Typed(obj)
	if err != nil {
		return nil, err
	}
	stream := &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Namespace: request.NamespaceValue(ctx), Name: wanted.Name}}
	if errs := r.validate(ctx, wanted, stream); len(errs) > 0 {
		return nil, apierrors.NewInvalid(imagev1.GroupVersion.WithKind("ImageStreamImport").GroupKind(), wanted.Name, errs)
	}
	if err := validate(ctx, obj); err != nil {
		return nil, err
	}
	if found, err := r.streams.Read(ctx, wanted.Name); err == nil {
		stream = found
	} else if !apierrors.IsNotFound(err) {
		return nil, err
	}

	wanted.Status = imagev1.ImageStreamImportStatus{}
	jobs := r.plan(ctx, wanted, stream)
	inTime, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	r.sources.fetch(inTime, apiserver.Caller(ctx), stream, jobs)
	if wanted.Spec.Import && len(options.DryRun) == 0 {
		r.sources.saveImages(ctx, jobs)
	}

	if err := r.report(ctx, wanted, jobs); err != nil || !wanted.Spec.Import || len(jobs) == 0 {
		return wanted, err
	}
	wanted.Status.Import, err = r.editOrCreate(ctx, wanted.Name, options.DryRun, func(stream, old *imagev1.ImageStream) error {
		tagAll(stream, old, wanted, jobs)
		return nil
	})
	return wanted, err
}

func (r importREST) validate(ctx context.Context, wanted *imagev1.ImageStreamImport, stream *imagev1.ImageStream) field.ErrorList {
	errs, spec := imagestream.Validate(stream), field.NewPath("spec")
	var external []externalName
	for i, image := range wanted.Spec.Images {
		path := spec.Child("images").Index(i)
		errs = append(errs, imagestream.ValidatePolicies(image.ImportPolicy, image.ReferencePolicy, path)...)
		if image.From.Kind != imagestream.KindDockerImage {
			errs = append(errs, field.NotSupported(path.Child("from", "kind"), image.From.Kind, []string{imagestream.KindDockerImage}))
		} else if _, err := imagestream.OriginOf(stream, &image.From); err != nil {
			errs = append(errs, field.Invalid(path.Child("from", "name"), image.From.Name, err.Error()))
		} else if tag := destination(image); wanted.Spec.Import && !imagestream.ValidTag(tag) {
			errs = append(errs, field.Invalid(path.Child("to", "name"), tag, "must name the tag to import into"))
		}
		external = append(external, externalName{path.Child("from", "name"), image.From.Name, image.ImportPolicy.Insecure})
	}
	if repository := wanted.Spec.Repository; repository != nil {
		path := spec.Child("repository")
		errs = append(errs, imagestream.ValidatePolicies(repository.ImportPolicy, repository.ReferencePolicy, path)...)
		errs = append(errs, imagestream.ValidateRepository(repository.From.Name, path.Child("from", "name"))...)
		if repository.From.Kind != imagestream.KindDockerImage {
			errs = append(errs, field.NotSupported(path.Child("from", "kind"), repository.From.Kind, []string{imagestream.KindDockerImage}))
		}
		external = append(external, externalName{path.Child("from", "name"), repository.From.Name, repository.ImportPolicy.Insecure})
	}
	if len(external) == 0 {
		errs = append(errs, field.Required(spec.Child("images"), "name images or a repository to import"))
	}
	if len(errs) > 0 {
		return errs
	}
	return r.sources.checkRegistries(ctx, external)
}

// destination is the tag that an image is imported into. One that is named only by its digest has no default.
func destination(image imagev1.ImageImportSpec) string {
	if image.To != nil && image.To.Name != "" {
		return image.To.Name
	}
	ref, _ := reference.Parse(image.From.Name)
	if ref.ID != "" {
		return ref.Tag
	}
	return cmp.Or(ref.Tag, imagev1.DefaultImageTag)
}

// plan returns a job for each of the images, followed by those of the repository.
func (r importREST) plan(ctx context.Context, wanted *imagev1.ImageStreamImport, stream *imagev1.ImageStream) []*job {
	var jobs []*job
	for _, image := range wanted.Spec.Images {
		jobs = append(jobs, &job{tag: imagev1.TagReference{
			Name: destination(image), From: &image.From, ImportPolicy: image.ImportPolicy, ReferencePolicy: image.ReferencePolicy,
		}})
	}
	if repository := wanted.Spec.Repository; repository != nil {
		template := imagev1.TagReference{ImportPolicy: repository.ImportPolicy, ReferencePolicy: repository.ReferencePolicy}
		listed, more, err := r.sources.repositoryJobs(ctx, stream, repository.From.Name, template)
		wanted.Status.Repository = &imagev1.RepositoryImportStatus{Status: statusOf(err), AdditionalTags: more}
		jobs = slices.Concat(jobs, listed)
	}

	for _, j := range jobs {
		j.tag.Annotations = annotationsFor(imagestream.Spec(stream, j.tag.Name), wanted)
	}
	return jobs
}

// annotationsFor returns those of a tag, which may be nil, once an import has said which platform it prefers.
func annotationsFor(tag *imagev1.TagReference, wanted *imagev1.ImageStreamImport) map[string]string {
	var meta metav1.ObjectMeta
	if tag != nil {
		meta.Annotations = maps.Clone(tag.Annotations)
	}

	for _, key := range []string{imagev1.ImporterPreferOSAnnotation, imagev1.ImporterPreferArchAnnotation} {
		if value := wanted.Annotations[key]; value != "" {
			metav1.SetMetaDataAnnotation(&meta, key, value)
		}
	}
	return meta.Annotations
}

func (r importREST) report(ctx context.Context, wanted *imagev1.ImageStreamImport, jobs []*job) error {
	for i, j := range jobs {
		list, includeManifest := &wanted.Status.Images, false
		if i < len(wanted.Spec.Images) {
			includeManifest = wanted.Spec.Images[i].IncludeManifest
		} else {
			list, includeManifest = &wanted.Status.Repository.Images, wanted.Spec.Repository.IncludeManifest
		}
		status := imagev1.ImageImportStatus{Status: statusOf(j.err), Tag: j.tag.Name}
		switch {
		case j.err != nil:
		case j.imported != nil:
			status.Image, status.Manifests = j.imported.Images[0].DeepCopy(), j.imported.Images[1:]
			status.Image.CreationTimestamp = metav1.Now()
			if err := metadata.Summarize(status.Image, j.imported.Find); err != nil {
				return err
			}
			if includeManifest {
				status.Image.DockerImageManifest = string(j.imported.Manifest)
			}
		default:
			image, err := r.image(ctx, j.event.Image, j.event.DockerImageReference)
			if client.IgnoreNotFound(err) != nil {
				return err
			}
			status.Image = &image
		}
		*list = append(*list, status)
	}
	return nil
}

// tagAll makes the jobs' tags part of the stream's spec, and records their outcomes.
func tagAll(stream, old *imagev1.ImageStream, wanted *imagev1.ImageStreamImport, jobs []*job) {
	for _, j := range jobs {
		tag := *j.tag.DeepCopy()
		if was := imagestream.Spec(stream, tag.Name); was != nil {
			tag.Annotations = annotationsFor(was, wanted)
			tag.ReferencePolicy.Type = cmp.Or(tag.ReferencePolicy.Type, was.ReferencePolicy.Type)
		}
		imagestream.SetSpec(stream, tag)
	}

	imagestream.Stamp(stream, old)
	record(stream, jobs)
}
