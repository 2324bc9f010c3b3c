package buildspec

import (
	"encoding/json"
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// consumedAnnotation holds the images that a config's triggers had when a build was made. The build
// is written before its config's status, so after a crash between the two this says what the status should be.
const consumedAnnotation = "slipway.internal/trigger-images"

// TagImages holds the image of each tag that a config follows, or "" for a tag that has none.
type TagImages map[imagestream.Tag]string

// Paused reports whether a config is to make no builds.
func Paused(config *buildv1.BuildConfig) bool {
	return config.Annotations[buildv1.BuildConfigPausedAnnotation] == "true"
}

func statusOf(config *buildv1.BuildConfig, tag imagestream.Tag) buildv1.ImageChangeTriggerStatus {
	from := buildv1.ImageStreamTagReference(tag)
	for _, status := range config.Status.ImageChangeTriggers {
		if status.From == from {
			return status
		}
	}
	return buildv1.ImageChangeTriggerStatus{From: from}
}

// Due returns the cause of the build that a config's triggers call for, or nil.
func Due(config *buildv1.BuildConfig, images TagImages) *buildv1.BuildTriggerCause {
	if Paused(config) || config.DeletionTimestamp != nil {
		return nil
	}
	first := config.Status.LastVersion == 0

	output, _ := OutputTag(config.Namespace, &config.Spec.CommonSpec)
	for _, trigger := range ImageTriggers(config) {
		image := images[trigger.Tag]
		loops := trigger.Tag == output && !first // Each build would start the next.
		if trigger.Paused || loops || image == "" || image == statusOf(config, trigger.Tag).LastTriggeredImageID {
			continue
		}

		from := &corev1.ObjectReference{Kind: imagestream.KindTag, Namespace: trigger.Tag.Namespace, Name: trigger.Tag.Name}
		return &buildv1.BuildTriggerCause{Message: "Image change", ImageChangeBuild: &buildv1.ImageChangeCause{ImageID: image, FromRef: from}}
	}

	onCreation := func(t buildv1.BuildTriggerPolicy) bool { return t.Type == buildv1.ConfigChangeBuildTriggerType }
	if first && slices.ContainsFunc(config.Spec.Triggers, onCreation) {
		return &buildv1.BuildTriggerCause{Message: "Build configuration change"}
	}
	return nil
}

// Consume notes in a new build that it answers the present images of its config's triggers.
func Consume(build *buildv1.Build, config *buildv1.BuildConfig, images TagImages) {
	statuses := []buildv1.ImageChangeTriggerStatus{}
	for _, trigger := range ImageTriggers(config) {
		status := statusOf(config, trigger.Tag)
		if image := images[trigger.Tag]; image != "" {
			status.LastTriggeredImageID = image
		}
		statuses = append(statuses, status)
	}

	text, _ := json.Marshal(statuses) // Strings and times always encode.
	build.Annotations[consumedAnnotation] = string(text)
}

// ConsumeNothing makes a copy of a build answer no trigger.
func ConsumeNothing(build *buildv1.Build) { delete(build.Annotations, consumedAnnotation) }

// Record brings a config's status up to one of its builds, and reports whether it was behind.
func Record(config *buildv1.BuildConfig, build *buildv1.Build) bool {
	if Number(build) <= config.Status.LastVersion {
		return false
	}
	config.Status.LastVersion = Number(build)

	var statuses []buildv1.ImageChangeTriggerStatus
	if json.Unmarshal([]byte(build.Annotations[consumedAnnotation]), &statuses) != nil {
		return true
	}
	for i, status := range statuses {
		if status.LastTriggeredImageID != statusOf(config, imagestream.Tag(status.From)).LastTriggeredImageID {
			statuses[i].LastTriggerTime = build.CreationTimestamp
		}
	}
	config.Status.ImageChangeTriggers = statuses
	return true
}
