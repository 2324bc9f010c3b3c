// Package buildspec holds the rules of Builds and BuildConfigs: what their fields mean, their defaults,
// what is valid, and how a status moves. It does no I/O.
package buildspec

import (
	"cmp"
	"strconv"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/openshift/library-go/pkg/build/buildutil"
	"github.com/openshift/library-go/pkg/build/naming"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// The kinds of the API.
var (
	BuildKind  = buildv1.GroupVersion.WithKind("Build")
	ConfigKind = buildv1.GroupVersion.WithKind("BuildConfig")
)

// UploadAnnotation names the spooled upload of a binary build.
const UploadAnnotation = "slipway.internal/upload"

// Number returns a build's number within its config, or 0.
func Number(build *buildv1.Build) int64 {
	number, _ := strconv.ParseInt(build.Annotations[buildv1.BuildNumberAnnotation], 10, 64)
	return number
}

// PodName returns the name of a build's pod.
func PodName(build *buildv1.Build) string { return naming.GetPodName(build.Name, "build") }

// LabelValue cuts a name to what a label can hold.
func LabelValue(name string) string {
	return strings.TrimRight(name[:min(len(name), validation.LabelValueMaxLength)], "-.")
}

// Images returns every reference to an image that a build reads.
func Images(spec *buildv1.CommonSpec) []*corev1.ObjectReference {
	var refs []*corev1.ObjectReference
	if from := buildutil.GetInputReference(spec.Strategy); from != nil {
		refs = append(refs, from)
	}
	for i := range spec.Source.Images {
		refs = append(refs, &spec.Source.Images[i].From)
	}
	return refs
}

// From returns the name of the strategy's image, or "".
func From(build *buildv1.Build) string {
	if from := buildutil.GetInputReference(build.Spec.Strategy); from != nil {
		return from.Name
	}
	return ""
}

// Shared holds the fields that both strategies have.
type Shared struct {
	Env        []corev1.EnvVar
	Volumes    []buildv1.BuildVolume
	PullSecret *corev1.LocalObjectReference
}

// SharedOf returns those fields of whichever strategy is set.
func SharedOf(strategy buildv1.BuildStrategy) Shared {
	if s := strategy.DockerStrategy; s != nil {
		return Shared{s.Env, s.Volumes, s.PullSecret}
	}
	if s := strategy.SourceStrategy; s != nil {
		return Shared{s.Env, s.Volumes, s.PullSecret}
	}
	return Shared{}
}

// OutputTag returns the tag that a build pushes to, if that is a stream's.
func OutputTag(namespace string, spec *buildv1.CommonSpec) (imagestream.Tag, bool) {
	if to := spec.Output.To; to != nil && to.Kind == imagestream.KindTag {
		return imagestream.TagOf(namespace, *to), true
	}
	return imagestream.Tag{}, false
}

// Output returns the name under which a build's image is pushed, or "".
func Output(build *buildv1.Build) string {
	if tag, toStream := OutputTag(build.Namespace, &build.Spec.CommonSpec); toStream {
		stream, name := tag.Split()
		return imagestream.Registry + "/" + tag.Namespace + "/" + stream + ":" + name
	}

	to := build.Spec.Output.To
	switch {
	case to == nil:
		return ""
	case imagestream.RepositoryOf(to.Name) == to.Name:
		return to.Name + ":latest"
	}
	return to.Name
}

// An ImageTrigger is a tag that a config follows.
type ImageTrigger struct {
	Tag    imagestream.Tag
	Paused bool
}

// ImageTriggers returns the tags that a config follows.
func ImageTriggers(config *buildv1.BuildConfig) []ImageTrigger {
	var triggers []ImageTrigger
	for _, t := range config.Spec.Triggers {
		if t.Type != buildv1.ImageChangeBuildTriggerType || t.ImageChange == nil {
			continue
		}
		if from := cmp.Or(t.ImageChange.From, buildutil.GetInputReference(config.Spec.Strategy)); from != nil {
			triggers = append(triggers, ImageTrigger{imagestream.TagOf(config.Namespace, *from), t.ImageChange.Paused})
		}
	}
	return triggers
}

// Webhook returns the settings of a trigger, or nil if it is no webhook.
func Webhook(trigger buildv1.BuildTriggerPolicy) *buildv1.WebHookTrigger {
	return map[buildv1.BuildTriggerType]*buildv1.WebHookTrigger{
		buildv1.GitHubWebHookBuildTriggerType:    trigger.GitHubWebHook,
		buildv1.GitLabWebHookBuildTriggerType:    trigger.GitLabWebHook,
		buildv1.BitbucketWebHookBuildTriggerType: trigger.BitbucketWebHook,
		buildv1.GenericWebHookBuildTriggerType:   trigger.GenericWebHook,
	}[trigger.Type]
}
