// Package configs holds the rules of a deployment config that need no cluster: its defaults, what
// makes it valid, and how its image triggers bear on its pod template.
package configs

import (
	"maps"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// DefaultHistoryLimit is given to a config that is created without a revisionHistoryLimit.
const DefaultHistoryLimit int32 = 10

// SetDefaults fills in what a manifest may leave out. Afterwards the parameters of the chosen
// strategy are all set.
func SetDefaults(dc *appsv1.DeploymentConfig) {
	spec := &dc.Spec
	if spec.Triggers == nil {
		spec.Triggers = appsv1.DeploymentTriggerPolicies{{Type: appsv1.DeploymentTriggerOnConfigChange}}
	}
	for _, trigger := range ImageTriggers(dc) {
		defaultTagReference(&trigger.From, dc.Namespace)
	}
	defaultStrategy(&spec.Strategy)
	if spec.Template == nil {
		return
	}
	if len(spec.Selector) == 0 {
		spec.Selector = maps.Clone(spec.Template.Labels)
	}
	defaultPod(&spec.Template.Spec)
	for _, hook := range Hooks(&spec.Strategy) {
		defaultHook(hook, spec.Template.Spec.Containers)
	}
}

func defaultStrategy(s *appsv1.DeploymentStrategy) {
	orValue(&s.Type, appsv1.DeploymentStrategyTypeRolling)
	orPointer(&s.ActiveDeadlineSeconds, appsutil.MaxDeploymentDurationSeconds)
	if s.Type == appsv1.DeploymentStrategyTypeRolling {
		orPointer(&s.RollingParams, appsv1.RollingDeploymentStrategyParams{})
	}
	if s.Type == appsv1.DeploymentStrategyTypeRecreate {
		orPointer(&s.RecreateParams, appsv1.RecreateDeploymentStrategyParams{})
	}
	if p := s.RollingParams; p != nil {
		orPointer(&p.UpdatePeriodSeconds, 1)
		orPointer(&p.IntervalSeconds, 1)
		orPointer(&p.TimeoutSeconds, appsutil.DefaultRollingTimeoutSeconds)
		surge, unavailable := defaultBound(p.MaxUnavailable), defaultBound(p.MaxSurge)
		orPointer(&p.MaxSurge, surge)
		orPointer(&p.MaxUnavailable, unavailable)
	}
	if p := s.RecreateParams; p != nil {
		orPointer(&p.TimeoutSeconds, appsutil.DefaultRecreateTimeoutSeconds)
	}
}

// defaultBound is the default of one of a rolling update's two bounds. It is 0 if the other alone lets pods move.
func defaultBound(other *intstr.IntOrString) intstr.IntOrString {
	if other == nil || *other == intstr.FromInt32(0) || *other == intstr.FromString("0%") {
		return intstr.FromString("25%")
	}
	return intstr.FromInt32(0)
}

func defaultHook(hook *appsv1.LifecycleHook, containers []corev1.Container) {
	for _, policy := range failurePolicies {
		if strings.EqualFold(string(hook.FailurePolicy), string(policy)) {
			hook.FailurePolicy = policy
		}
	}
	var only string
	if len(containers) == 1 {
		only = containers[0].Name
	}
	if hook.ExecNewPod != nil {
		orValue(&hook.ExecNewPod.ContainerName, only)
	}
	for i := range hook.TagImages {
		orValue(&hook.TagImages[i].ContainerName, only)
		defaultTagReference(&hook.TagImages[i].To, "")
	}
}

func defaultTagReference(ref *corev1.ObjectReference, namespace string) {
	orValue(&ref.Namespace, namespace)
	// Early manifests name a whole stream, which stands for its latest tag.
	if ref.Kind == "" || ref.Kind == "ImageStream" || ref.Kind == "ImageRepository" {
		ref.Kind = imagestream.KindTag
	}
	if ref.Kind == imagestream.KindTag && ref.Name != "" && !strings.ContainsAny(ref.Name, ":@") {
		ref.Name += ":latest"
	}
}

// Hooks returns the hooks of the chosen strategy by their names: pre, mid and post.
func Hooks(s *appsv1.DeploymentStrategy) map[string]*appsv1.LifecycleHook {
	var hooks map[string]*appsv1.LifecycleHook
	switch {
	case s.Type == appsv1.DeploymentStrategyTypeRolling && s.RollingParams != nil:
		hooks = map[string]*appsv1.LifecycleHook{"pre": s.RollingParams.Pre, "post": s.RollingParams.Post}
	case s.Type == appsv1.DeploymentStrategyTypeRecreate && s.RecreateParams != nil:
		p := s.RecreateParams
		hooks = map[string]*appsv1.LifecycleHook{"pre": p.Pre, "mid": p.Mid, "post": p.Post}
	}
	maps.DeleteFunc(hooks, func(_ string, hook *appsv1.LifecycleHook) bool { return hook == nil })
	return hooks
}

// IsCustom reports whether the user's own image carries out the rollout.
func IsCustom(s *appsv1.DeploymentStrategy) bool {
	return s.CustomParams != nil && s.CustomParams.Image != ""
}

func orValue[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

func orPointer[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}
