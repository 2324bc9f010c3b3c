// Package imagestream holds the rules of an image stream: what its tags name, how
// their history changes, and which image a trigger gets from it.
package imagestream

import (
	"errors"
	"fmt"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	"github.com/openshift/library-go/pkg/image/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The names under which nodes pull from the integrated registry.
const (
	Registry       = "image-registry.openshift-image-registry.svc:5000"
	LegacyRegistry = "docker-registry.default.svc:5000"
)

// SharedProject holds the streams that everyone may use.
const SharedProject = "openshift"

// OnDemandAnnotation, set to "true", leaves a stream's tags unimported until somebody reads the stream.
const OnDemandAnnotation = "slipway.io/import-on-first-use"

// OnDemand reports whether a stream's tags are imported at their first use.
func OnDemand(stream *imagev1.ImageStream) bool {
	return stream.Annotations[OnDemandAnnotation] == "true"
}

// The kinds that a tag can come from.
const (
	KindDockerImage = "DockerImage"
	KindTag         = "ImageStreamTag"
	KindImage       = "ImageStreamImage"
)

// Repository returns a stream's name in the integrated registry.
func Repository(stream *imagev1.ImageStream) string {
	return Registry + "/" + stream.Namespace + "/" + stream.Name
}

// Integrated reports whether a pull spec names the integrated registry.
func Integrated(pullSpec string) bool {
	return strings.HasPrefix(pullSpec, Registry+"/") || strings.HasPrefix(pullSpec, LegacyRegistry+"/")
}

// Stored reports whether the integrated registry holds the image of event for
// its stream. Only a push, or a tag by someone who may pull the image, makes
// such an event, so it is the stream's title to the image's content.
func Stored(event imagev1.TagEvent) bool {
	return event.Image != "" && Integrated(event.DockerImageReference)
}

// Origin is what a tag comes from: an external image, or else a tag or an image of a stream.
type Origin struct {
	External string

	Stream  types.NamespacedName
	Tag, ID string
	// Alias is set for a tag that follows another tag of its own stream.
	Alias bool
}

// OriginOf interprets the "from" of one of stream's tags.
func OriginOf(stream *imagev1.ImageStream, from *corev1.ObjectReference) (Origin, error) {
	self := types.NamespacedName{Namespace: stream.Namespace, Name: stream.Name}
	origin, name := Origin{Stream: self}, ""
	switch from.Kind {
	case KindDockerImage:
		return originOfPullSpec(from.Name)
	case KindTag:
		if name, origin.Tag = cutPrefixName(from.Name, ":"); !ValidTag(origin.Tag) {
			return origin, errors.New("must be of the form STREAM:TAG, or TAG for a tag of this stream")
		}
	case KindImage:
		if name, origin.ID = cutPrefixName(from.Name, "@"); origin.ID == "" {
			return origin, errors.New("must be of the form STREAM@DIGEST")
		}
	default:
		return origin, fmt.Errorf("cannot come from a %q", from.Kind)
	}
	if name != "" {
		if !ValidName(name) {
			return origin, fmt.Errorf("%q is not the name of a stream", name)
		}
		origin.Stream.Name = name
	}
	if from.Namespace != "" {
		origin.Stream.Namespace = from.Namespace
	}
	origin.Alias = origin.Tag != "" && origin.Stream == self
	return origin, nil
}

// cutPrefixName splits NAME<separator>REST, where the name is optional.
func cutPrefixName(s, separator string) (name, rest string) {
	if name, rest, found := strings.Cut(s, separator); found {
		return name, rest
	}
	return "", s
}

func originOfPullSpec(pullSpec string) (Origin, error) {
	ref, err := reference.Parse(pullSpec)
	if err != nil {
		return Origin{}, fmt.Errorf("is not the name of an image: %w", err)
	}
	if !Integrated(pullSpec) {
		return Origin{External: pullSpec}, nil
	}
	if ref.Namespace == "" || !ValidName(ref.Name) {
		return Origin{}, fmt.Errorf("must be of the form %s/PROJECT/STREAM:TAG", ref.Registry)
	}
	origin := Origin{Stream: types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}, ID: ref.ID}
	if ref.ID == "" {
		origin.Tag = ref.DockerClientDefaults().Tag
	}
	return origin, nil
}

// In returns what o names in source, which is the stream that it refers to, or nil.
func (o Origin) In(source *imagev1.ImageStream) *imagev1.TagEvent {
	if o.ID == "" {
		return imageutil.LatestTaggedImage(source, o.Tag)
	}
	return Find(source, o.ID)
}

func (o Origin) String() string {
	switch {
	case o.External != "":
		return o.External
	case o.ID != "":
		return o.Stream.String() + "@" + o.ID
	}
	return o.Stream.String() + ":" + o.Tag
}

// Find returns the event of the image whose digest is id, or is the only one to start with it.
func Find(stream *imagev1.ImageStream, id string) *imagev1.TagEvent {
	var found *imagev1.TagEvent
	for _, history := range stream.Status.Tags {
		for _, event := range history.Items {
			if event.Image == "" || !imageutil.DigestOrImageMatch(event.Image, id) {
				continue
			}
			if found != nil && found.Image != event.Image {
				return nil
			}
			if found == nil || Stored(event) {
				found = &event
			}
		}
	}
	return found
}

// PullSpec returns the name by which pods pull the image of one of a tag's events.
func PullSpec(stream *imagev1.ImageStream, tag string, event imagev1.TagEvent) string {
	if spec := Spec(stream, tag); spec != nil && spec.ReferencePolicy.Type == imagev1.LocalTagReferencePolicy && event.Image != "" {
		return Repository(stream) + "@" + event.Image
	}
	return event.DockerImageReference
}

// RepositoryOf returns a pull spec without its tag and digest.
func RepositoryOf(pullSpec string) string {
	name, _, _ := strings.Cut(pullSpec, "@")
	if i := strings.LastIndex(name, ":"); i > strings.LastIndex(name, "/") {
		return name[:i]
	}
	return name
}

// Insecure reports whether the repository of pullSpec is one that stream may reach without verified TLS.
func Insecure(stream *imagev1.ImageStream, pullSpec string) bool {
	for _, tag := range stream.Spec.Tags {
		if tag.ImportPolicy.Insecure && tag.From != nil && RepositoryOf(tag.From.Name) == RepositoryOf(pullSpec) {
			return true
		}
	}
	return stream.Annotations[imagev1.InsecureRepositoryAnnotation] == "true"
}
