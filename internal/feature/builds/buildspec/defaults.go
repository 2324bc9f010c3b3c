package buildspec

import (
	"cmp"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/openshift/library-go/pkg/build/buildutil"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

const (
	// DefaultAccount is the service account of a build that names none.
	DefaultAccount = "builder"
	// DefaultHistory is how many builds of each outcome a new config keeps.
	DefaultHistory = 5
)

var triggerTypes = []buildv1.BuildTriggerType{
	buildv1.ConfigChangeBuildTriggerType, buildv1.ImageChangeBuildTriggerType, buildv1.GenericWebHookBuildTriggerType,
	buildv1.GitHubWebHookBuildTriggerType, buildv1.GitLabWebHookBuildTriggerType, buildv1.BitbucketWebHookBuildTriggerType,
}

// SetConfigDefaults completes a config.
func SetConfigDefaults(config *buildv1.BuildConfig) {
	SetDefaults(&config.Spec.CommonSpec)
	config.Spec.RunPolicy = cmp.Or(config.Spec.RunPolicy, buildv1.BuildRunPolicySerial)

	for i := range config.Spec.Triggers {
		trigger := &config.Spec.Triggers[i]
		for _, known := range triggerTypes {
			if strings.EqualFold(string(trigger.Type), string(known)) {
				trigger.Type = known
			}
		}

		if trigger.Type == buildv1.ImageChangeBuildTriggerType {
			trigger.ImageChange = cmp.Or(trigger.ImageChange, &buildv1.ImageChangeTrigger{})
			setImageDefaults(trigger.ImageChange.From)
		}
	}
}

// DropIdleTriggers removes the triggers that can never fire, which published manifests have, and says which those were.
func DropIdleTriggers(config *buildv1.BuildConfig) (warnings []string) {
	from := buildutil.GetInputReference(config.Spec.Strategy)
	config.Spec.Triggers = slices.DeleteFunc(config.Spec.Triggers, func(t buildv1.BuildTriggerPolicy) bool {
		switch {
		case !slices.Contains(triggerTypes, t.Type):
			warnings = append(warnings, "a trigger was dropped: its type "+string(t.Type)+" is unknown")
		case t.Type == buildv1.ImageChangeBuildTriggerType && t.ImageChange.From == nil && (from == nil || from.Kind != imagestream.KindTag):
			warnings = append(warnings, "an ImageChange trigger was dropped: neither it nor the strategy is from an ImageStreamTag")
		default:
			return false
		}
		return true
	})
	return warnings
}

// SetDefaults completes what builds and configs have in common.
func SetDefaults(spec *buildv1.CommonSpec) {
	setSourceType(&spec.Source)
	setStrategyType(&spec.Strategy)

	for _, ref := range append(Images(spec), spec.Output.To) {
		setImageDefaults(ref)
	}

	volumes := SharedOf(spec.Strategy).Volumes
	for i := range volumes {
		if source := &volumes[i].Source; source.Type == "" {
			source.Type, _ = volumeType(*source)
		}
	}
}

func setSourceType(source *buildv1.BuildSource) {
	if source.Type == buildv1.BuildSourceBinary && source.Binary == nil && source.Git == nil {
		source.Binary = &buildv1.BinaryBuildSource{}
	}

	switch {
	case source.Git != nil:
		source.Type = buildv1.BuildSourceGit
	case source.Binary != nil:
		source.Type = buildv1.BuildSourceBinary
	case source.Dockerfile != nil:
		source.Type = buildv1.BuildSourceDockerfile
	case len(source.Images) > 0:
		source.Type = buildv1.BuildSourceImage
	default:
		source.Type = buildv1.BuildSourceNone
	}
}

func setStrategyType(strategy *buildv1.BuildStrategy) {
	switch {
	case strategy.SourceStrategy != nil:
		strategy.Type = buildv1.SourceBuildStrategyType
	case strategy.DockerStrategy != nil:
		strategy.Type = buildv1.DockerBuildStrategyType
	case strategy.Type == buildv1.DockerBuildStrategyType:
		strategy.DockerStrategy = &buildv1.DockerBuildStrategy{}
	}
}

func setImageDefaults(ref *corev1.ObjectReference) {
	if ref == nil {
		return
	}
	if ref.Kind == "" || ref.Kind == "ImageStream" {
		ref.Kind = imagestream.KindTag
	}
	if ref.Kind == imagestream.KindTag && ref.Name != "" && !strings.Contains(ref.Name, ":") {
		ref.Name += ":latest"
	}
}

// volumeType returns the type of a volume's source, and how many sources it has.
func volumeType(source buildv1.BuildVolumeSource) (kind buildv1.BuildVolumeSourceType, count int) {
	if source.CSI != nil {
		kind, count = buildv1.BuildVolumeSourceTypeCSI, count+1
	}
	if source.ConfigMap != nil {
		kind, count = buildv1.BuildVolumeSourceTypeConfigMap, count+1
	}
	if source.Secret != nil {
		kind, count = buildv1.BuildVolumeSourceTypeSecret, count+1
	}
	return kind, count
}
