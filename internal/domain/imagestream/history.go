package imagestream

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxHistory bounds a tag's history, so that a busy stream still fits in one object.
const MaxHistory = 100

// KeepAnnotation on a stream raises how many revisions of each tag pruning keeps.
const KeepAnnotation = "slipway.io/keep-tag-revisions"

// KeptRevisions returns what a stream's KeepAnnotation asks for, or 0.
func KeptRevisions(stream *imagev1.ImageStream) int {
	n, _ := strconv.Atoi(stream.Annotations[KeepAnnotation]) // Validation has checked it.
	return n
}

// Spec returns the named tag of stream's spec, or nil.
func Spec(stream *imagev1.ImageStream, tag string) *imagev1.TagReference {
	for i := range stream.Spec.Tags {
		if stream.Spec.Tags[i].Name == tag {
			return &stream.Spec.Tags[i]
		}
	}
	return nil
}

// SetSpec adds or replaces a tag of stream's spec.
func SetSpec(stream *imagev1.ImageStream, tag imagev1.TagReference) {
	if spec := Spec(stream, tag.Name); spec != nil {
		*spec = tag
	} else {
		stream.Spec.Tags = append(stream.Spec.Tags, tag)
	}
}

// History returns the named tag of stream's status, or nil.
func History(stream *imagev1.ImageStream, tag string) *imagev1.NamedTagEventList {
	for i := range stream.Status.Tags {
		if stream.Status.Tags[i].Tag == tag {
			return &stream.Status.Tags[i]
		}
	}
	return nil
}

func ensureHistory(stream *imagev1.ImageStream, tag string) *imagev1.NamedTagEventList {
	if history := History(stream, tag); history != nil {
		return history
	}

	i, _ := slices.BinarySearchFunc(stream.Status.Tags, tag, func(h imagev1.NamedTagEventList, tag string) int { return cmp.Compare(h.Tag, tag) })
	stream.Status.Tags = slices.Insert(stream.Status.Tags, i, imagev1.NamedTagEventList{Tag: tag})
	return &stream.Status.Tags[i]
}

// Record points a tag, and the aliases that follow it, at the image of event.
// Recording what a tag already holds changes nothing.
func Record(stream *imagev1.ImageStream, tag string, event imagev1.TagEvent) {
	event.Created, event.Generation = metav1.Now().Rfc3339Copy(), stream.Generation
	if Stored(event) { // So that pulling it takes no rights in the project that it came from.
		event.DockerImageReference = Repository(stream) + "@" + event.Image
	}
	same := func(e imagev1.TagEvent) bool {
		return e.Image == event.Image && e.DockerImageReference == event.DockerImageReference
	}
	for _, name := range followers(stream, tag) {
		history := ensureHistory(stream, name)
		history.Conditions = nil
		if len(history.Items) == 0 || !same(history.Items[0]) {
			history.Items = append([]imagev1.TagEvent{event}, slices.DeleteFunc(history.Items, same)...)
			history.Items = history.Items[:min(len(history.Items), MaxHistory)]
		} else if history.Items[0].Generation < generationOf(Spec(stream, name)) {
			history.Items[0].Generation = stream.Generation
		}
	}
}

// followers returns tag, and every alias that leads to it.
func followers(stream *imagev1.ImageStream, tag string) []string {
	tags := []string{tag}
	for i := 0; i < len(tags); i++ {
		for j := range stream.Spec.Tags {
			spec := &stream.Spec.Tags[j]
			if spec.From == nil || !strings.HasSuffix(spec.From.Name, tags[i]) { // Parsing each name would be slow in a large stream.
				continue
			}
			if targetOf(stream, spec) == tags[i] && !slices.Contains(tags, spec.Name) {
				tags = append(tags, spec.Name)
			}
		}
	}
	return tags
}

// Target returns the tag that an alias follows, or "" for any other tag.
func Target(stream *imagev1.ImageStream, tag string) string {
	return targetOf(stream, Spec(stream, tag))
}

func targetOf(stream *imagev1.ImageStream, spec *imagev1.TagReference) string {
	if spec != nil && spec.From != nil && spec.From.Kind == KindTag {
		if origin, err := OriginOf(stream, spec.From); err == nil && origin.Alias {
			return origin.Tag
		}
	}
	return ""
}

// Fail shows on a tag why it could not be brought up to date. It keeps the image that it has.
func Fail(stream *imagev1.ImageStream, tag string, reason metav1.StatusReason, message string) {
	condition := imagev1.TagEventCondition{
		Type: imagev1.ImportSuccess, Status: corev1.ConditionFalse, Reason: string(reason), Message: message,
		LastTransitionTime: metav1.Now().Rfc3339Copy(), Generation: max(generationOf(Spec(stream, tag)), 1),
	}
	if failure := Failure(stream, tag); failure != nil {
		condition.LastTransitionTime = failure.LastTransitionTime
	}
	ensureHistory(stream, tag).Conditions = []imagev1.TagEventCondition{condition}
}

// Failure returns the failure of a tag as it is now specified, or nil.
func Failure(stream *imagev1.ImageStream, tag string) *imagev1.TagEventCondition {
	if history := History(stream, tag); history != nil {
		for i, c := range history.Conditions {
			if c.Type == imagev1.ImportSuccess && c.Status == corev1.ConditionFalse && c.Generation >= generationOf(Spec(stream, tag)) {
				return &history.Conditions[i]
			}
		}
	}
	return nil
}

// Current reports whether a tag has an image that is no older than its spec.
func Current(stream *imagev1.ImageStream, tag string) bool {
	history := History(stream, tag)
	return history != nil && len(history.Items) > 0 && history.Items[0].Generation >= generationOf(Spec(stream, tag))
}

// Remove deletes a tag and its history, and reports whether there was any.
func Remove(stream *imagev1.ImageStream, tag string) bool {
	found := Spec(stream, tag) != nil || History(stream, tag) != nil
	stream.Spec.Tags = slices.DeleteFunc(stream.Spec.Tags, func(t imagev1.TagReference) bool { return t.Name == tag })
	stream.Status.Tags = slices.DeleteFunc(stream.Status.Tags, func(t imagev1.NamedTagEventList) bool { return t.Tag == tag })
	return found
}

func generationOf(tag *imagev1.TagReference) int64 {
	if tag == nil || tag.Generation == nil {
		return 0
	}
	return *tag.Generation
}
