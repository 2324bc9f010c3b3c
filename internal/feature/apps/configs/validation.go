package configs

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// maxLabelValue bounds NAME-REVISION, which labels a revision's pods.
const maxLabelValue = 63

// Validate checks a defaulted config. The inside of its pod template is for the cluster to check.
func Validate(dc *appsv1.DeploymentConfig) field.ErrorList {
	errs, name := apiserver.ValidateName(dc), field.NewPath("metadata", "name")
	if limit := maxLabelValue - len("-1"); len(dc.Name) > limit {
		errs = append(errs, field.Invalid(name, dc.Name, fmt.Sprintf("must be at most %d characters, as NAME-REVISION is used as a label", limit)))
	}

	spec, path := &dc.Spec, field.NewPath("spec")
	errs = append(errs, validation.ValidateNonnegativeField(int64(spec.Replicas), path.Child("replicas"))...)
	errs = append(errs, validation.ValidateNonnegativeField(int64(spec.MinReadySeconds), path.Child("minReadySeconds"))...)
	if limit := spec.RevisionHistoryLimit; limit != nil {
		errs = append(errs, validation.ValidateNonnegativeField(int64(*limit), path.Child("revisionHistoryLimit"))...)
	}
	if timeout := TimeoutSeconds(&spec.Strategy); timeout > 0 && int64(spec.MinReadySeconds) >= timeout {
		errs = append(errs, field.Invalid(path.Child("minReadySeconds"), spec.MinReadySeconds,
			fmt.Sprintf("must be less than the strategy's timeout of %d seconds", timeout)))
	}
	for i, trigger := range spec.Triggers {
		errs = append(errs, validateTrigger(trigger, path.Child("triggers").Index(i))...)
	}
	if spec.Template == nil {
		return append(errs, field.Required(path.Child("template"), "the pod to run"))
	}
	errs = append(errs, validateStrategy(&spec.Strategy, &spec.Template.Spec, path.Child("strategy"))...)
	return append(errs, validateSelector(spec, path)...)
}

func validateSelector(spec *appsv1.DeploymentConfigSpec, path *field.Path) field.ErrorList {
	if len(spec.Selector) == 0 {
		return field.ErrorList{field.Required(path.Child("selector"), "give a selector, or labels in spec.template.metadata")}
	}
	errs := metavalidation.ValidateLabels(spec.Selector, path.Child("selector"))
	if !labels.SelectorFromValidatedSet(spec.Selector).Matches(labels.Set(spec.Template.Labels)) {
		errs = append(errs, field.Invalid(path.Child("template", "metadata", "labels"), spec.Template.Labels,
			fmt.Sprintf("must include the selector %s", labels.Set(spec.Selector))))
	}
	return errs
}

func validateTrigger(trigger appsv1.DeploymentTriggerPolicy, path *field.Path) field.ErrorList {
	params, at := trigger.ImageChangeParams, path.Child("imageChangeParams")
	switch trigger.Type {
	case appsv1.DeploymentTriggerOnConfigChange, manualTrigger:
		return nil
	case appsv1.DeploymentTriggerOnImageChange:
		if params == nil {
			return field.ErrorList{field.Required(at, "the image stream tag to follow")}
		}
		errs := validateTagReference(params.From, at.Child("from"))
		if len(params.ContainerNames) == 0 {
			errs = append(errs, field.Required(at.Child("containerNames"), "the containers that get the image"))
		}
		return errs
	}
	return field.ErrorList{field.NotSupported(path.Child("type"), trigger.Type,
		[]appsv1.DeploymentTriggerType{appsv1.DeploymentTriggerOnConfigChange, appsv1.DeploymentTriggerOnImageChange})}
}

// manualTrigger is how early manifests say "no trigger".
const manualTrigger appsv1.DeploymentTriggerType = "Manual"

func validateTagReference(ref corev1.ObjectReference, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if ref.Kind != imagestream.KindTag {
		errs = append(errs, field.NotSupported(path.Child("kind"), ref.Kind, []string{imagestream.KindTag}))
	}
	stream, tag, _ := strings.Cut(ref.Name, ":")
	if stream == "" || tag == "" || stream == "." || stream == ".." || strings.ContainsAny(stream+tag, ":@/% ") {
		errs = append(errs, field.Invalid(path.Child("name"), ref.Name, "must have the form STREAM:TAG"))
	}
	if ref.Namespace != "" {
		for _, problem := range validation.ValidateNamespaceName(ref.Namespace, false) {
			errs = append(errs, field.Invalid(path.Child("namespace"), ref.Namespace, problem))
		}
	}
	return errs
}

// TimeoutSeconds is how long a rollout may go without progress.
func TimeoutSeconds(s *appsv1.DeploymentStrategy) int64 {
	switch s.Type {
	case appsv1.DeploymentStrategyTypeRolling:
		return *s.RollingParams.TimeoutSeconds
	case appsv1.DeploymentStrategyTypeRecreate:
		return *s.RecreateParams.TimeoutSeconds
	default:
		return appsutil.DefaultRollingTimeoutSeconds
	}
}

// Warnings names the parts of a valid config that will not do what their author may expect.
func Warnings(dc *appsv1.DeploymentConfig) []string {
	warnings := strategyWarnings(&dc.Spec.Strategy, &dc.Spec.Template.Spec)
	if digits := maxLabelValue - len(dc.Name) - 1; digits < 4 {
		warnings = append(warnings, fmt.Sprintf("metadata.name: so long a name allows only %s revisions", strings.Repeat("9", digits)))
	}
	for _, trigger := range ImageTriggers(dc) {
		for _, name := range trigger.ContainerNames {
			switch {
			case Container(&dc.Spec.Template.Spec, name) == nil:
				warnings = append(warnings, fmt.Sprintf("spec.triggers: the trigger on %s names container %q, which the pod template does not have", trigger.From.Name, name))
			case TriggerFor(dc, name) != trigger:
				warnings = append(warnings, fmt.Sprintf("spec.triggers: container %q has several image triggers; only the first counts", name))
			}
		}
	}
	slices.Sort(warnings)
	return warnings
}
