package imagestream

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/reference"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	nameForm = regexp.MustCompile(`^[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*$`)
	tagForm  = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
)

// maxName leaves room for the registry's and the project's names in an image's 255 characters.
const maxName = 128

// ValidName reports whether a stream, and so a repository, can have this name.
func ValidName(name string) bool { return len(name) <= maxName && nameForm.MatchString(name) }

// ValidTag reports whether a tag can have this name.
func ValidTag(tag string) bool { return tagForm.MatchString(tag) }

// Stamp completes the spec that replaces old's, and sets the generations. It
// returns the tags whose source is to be read: those that are new, have changed
// it, or ask for that with a generation of zero. For a new stream, old is empty.
func Stamp(stream, old *imagev1.ImageStream) (changed []string) {
	stream.Generation = old.Generation
	slices.SortStableFunc(stream.Spec.Tags, func(a, b imagev1.TagReference) int { return cmp.Compare(a.Name, b.Name) })
	for i := range stream.Spec.Tags {
		tag := &stream.Spec.Tags[i]
		tag.ReferencePolicy.Type = cmp.Or(tag.ReferencePolicy.Type, imagev1.SourceTagReferencePolicy)
		if was := Spec(old, tag.Name); was != nil && sameSource(tag, was) && samePlatform(stream, old, tag, was) && (tag.Generation == nil || *tag.Generation != 0) {
			tag.Generation = new(generationOf(was))
			continue
		}
		tag.Generation = new(old.Generation + 1)
		changed = append(changed, tag.Name)
	}
	if old.Generation == 0 || !equality.Semantic.DeepEqual(stream.Spec, old.Spec) {
		stream.Generation++
	}

	refetched := sets.New(changed...)
	for _, was := range old.Spec.Tags { // A tag that is no longer imported keeps its images, but cannot be failing.
		now, history := Spec(stream, was.Name), History(stream, was.Name)
		if history == nil || now != nil && !refetched.Has(was.Name) {
			continue
		}
		if history.Conditions = nil; len(history.Items) == 0 {
			stream.Status.Tags = slices.DeleteFunc(stream.Status.Tags, func(h imagev1.NamedTagEventList) bool { return h.Tag == was.Name })
		}
	}
	if stream.Spec.DockerImageRepository != old.Spec.DockerImageRepository {
		delete(stream.Annotations, imagev1.DockerImageRepositoryCheckAnnotation)
	}
	stream.Status.DockerImageRepository, stream.Status.PublicDockerImageRepository = Repository(stream), ""
	return changed
}

func sameSource(a, b *imagev1.TagReference) bool {
	return equality.Semantic.DeepEqual(a.From, b.From) && a.Reference == b.Reference &&
		a.ImportPolicy.Insecure == b.ImportPolicy.Insecure && a.ImportPolicy.ImportMode == b.ImportPolicy.ImportMode
}

// Preferred returns the operating system and the architecture to take from a manifest list, or "" for the cluster's own.
func Preferred(stream *imagev1.ImageStream, tag *imagev1.TagReference) (os, architecture string) {
	of := func(key string) string { return cmp.Or(tag.Annotations[key], stream.Annotations[key]) }
	return of(imagev1.ImporterPreferOSAnnotation), of(imagev1.ImporterPreferArchAnnotation)
}

func samePlatform(stream, old *imagev1.ImageStream, tag, was *imagev1.TagReference) bool {
	os, architecture := Preferred(stream, tag)
	oldOS, oldArchitecture := Preferred(old, was)
	return tag.From == nil || tag.From.Kind != KindDockerImage || os == oldOS && architecture == oldArchitecture
}

// Validate checks what can be checked without looking at other objects.
func Validate(stream *imagev1.ImageStream) field.ErrorList {
	var errs field.ErrorList
	if !ValidName(stream.Name) {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), stream.Name,
			"must be at most 128 lower-case letters and digits, in groups that are joined by '.', '_' or '-'"))
	}
	if value, set := stream.Annotations[KeepAnnotation]; set && (KeptRevisions(stream) < 1 || KeptRevisions(stream) > MaxHistory) {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "annotations").Key(KeepAnnotation), value, fmt.Sprint("must be a number from 1 to ", MaxHistory)))
	}
	if name := stream.Spec.DockerImageRepository; name != "" {
		errs = append(errs, ValidateRepository(name, field.NewPath("spec", "dockerImageRepository"))...)
	}
	for i := range stream.Spec.Tags {
		tag := &stream.Spec.Tags[i]
		if Spec(stream, tag.Name) != tag {
			errs = append(errs, field.Duplicate(TagPath(tag.Name).Child("name"), tag.Name))
		}
		errs = append(errs, validateTag(stream, tag)...)
	}
	return errs
}

// TagPath is where errors about a tag point.
func TagPath(tag string) *field.Path { return field.NewPath("spec", "tags").Key(tag) }

// ValidateRepository checks the name of a repository.
func ValidateRepository(name string, path *field.Path) field.ErrorList {
	ref, err := reference.Parse(name)
	if err != nil {
		return field.ErrorList{field.Invalid(path, name, "is not the name of a repository: "+err.Error())}
	}
	if ref.Tag != "" || ref.ID != "" {
		return field.ErrorList{field.Invalid(path, name, "must name a repository, with no tag or digest")}
	}
	return nil
}

// ValidatePolicies checks the two policies of a tag or an import.
func ValidatePolicies(imports imagev1.TagImportPolicy, references imagev1.TagReferencePolicy, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	modes := []imagev1.ImportModeType{imagev1.ImportModeLegacy, imagev1.ImportModePreserveOriginal}
	if imports.ImportMode != "" && !slices.Contains(modes, imports.ImportMode) {
		errs = append(errs, field.NotSupported(path.Child("importPolicy", "importMode"), imports.ImportMode, modes))
	}
	types := []imagev1.TagReferencePolicyType{imagev1.SourceTagReferencePolicy, imagev1.LocalTagReferencePolicy}
	if references.Type != "" && !slices.Contains(types, references.Type) {
		errs = append(errs, field.NotSupported(path.Child("referencePolicy", "type"), references.Type, types))
	}
	return errs
}

func validateTag(stream *imagev1.ImageStream, tag *imagev1.TagReference) field.ErrorList {
	path := TagPath(tag.Name)
	errs := ValidatePolicies(tag.ImportPolicy, tag.ReferencePolicy, path)
	if !ValidTag(tag.Name) {
		errs = append(errs, field.Invalid(path.Child("name"), tag.Name, "must be 1 to 128 letters, digits, '_', '.' or '-', and not start with '.' or '-'"))
	}
	if tag.From == nil {
		return errs
	}
	if kinds := []string{KindDockerImage, KindTag, KindImage}; !slices.Contains(kinds, tag.From.Kind) {
		return append(errs, field.NotSupported(path.Child("from", "kind"), tag.From.Kind, kinds))
	}
	if _, err := OriginOf(stream, tag.From); err != nil {
		errs = append(errs, field.Invalid(path.Child("from", "name"), tag.From.Name, err.Error()))
	}
	if target := Target(stream, tag.Name); target != "" && slices.Contains(followers(stream, tag.Name), target) {
		errs = append(errs, field.Invalid(path.Child("from", "name"), tag.From.Name, "leads back to this tag"))
	}
	if tag.ImportPolicy.Scheduled && tag.From.Kind != KindDockerImage {
		errs = append(errs, field.Invalid(path.Child("importPolicy", "scheduled"), true, "only a tag that comes from a DockerImage can be scheduled"))
	}
	return errs
}
