package configs

import (
	"fmt"
	"maps"
	"math"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	names "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var failurePolicies = []appsv1.LifecycleHookFailurePolicy{
	appsv1.LifecycleHookFailurePolicyAbort, appsv1.LifecycleHookFailurePolicyRetry, appsv1.LifecycleHookFailurePolicyIgnore,
}

func validateStrategy(s *appsv1.DeploymentStrategy, pod *corev1.PodSpec, path *field.Path) field.ErrorList {
	errs := validateSeconds(*s.ActiveDeadlineSeconds, path.Child("activeDeadlineSeconds"))
	errs = append(errs, metavalidation.ValidateLabels(s.Labels, path.Child("labels"))...)
	errs = append(errs, validation.ValidateAnnotations(s.Annotations, path.Child("annotations"))...)

	var params *field.Path
	switch s.Type {
	case appsv1.DeploymentStrategyTypeRolling:
		params = path.Child("rollingParams")
		errs = append(errs, validateRolling(s.RollingParams, params)...)
	case appsv1.DeploymentStrategyTypeRecreate:
		params = path.Child("recreateParams")
		errs = append(errs, validateSeconds(*s.RecreateParams.TimeoutSeconds, params.Child("timeoutSeconds"))...)
	case appsv1.DeploymentStrategyTypeCustom:
	default:
		errs = append(errs, field.NotSupported(path.Child("type"), s.Type, []appsv1.DeploymentStrategyType{
			appsv1.DeploymentStrategyTypeRolling, appsv1.DeploymentStrategyTypeRecreate, appsv1.DeploymentStrategyTypeCustom}))
	}
	hooks := Hooks(s)
	for _, name := range slices.Sorted(maps.Keys(hooks)) {
		errs = append(errs, validateHook(hooks[name], pod, params.Child(name))...)
	}

	custom := path.Child("customParams")
	switch {
	case IsCustom(s):
		errs = append(errs, validateEnv(s.CustomParams.Environment, custom.Child("environment"))...)
	case s.Type == appsv1.DeploymentStrategyTypeCustom, s.CustomParams != nil && len(s.CustomParams.Command) > 0:
		errs = append(errs, field.Required(custom.Child("image"), "the image that carries out the rollout; there is no built-in deployer image"))
	}
	return errs
}

func validateRolling(p *appsv1.RollingDeploymentStrategyParams, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		validateSeconds(*p.UpdatePeriodSeconds, path.Child("updatePeriodSeconds")),
		validateSeconds(*p.IntervalSeconds, path.Child("intervalSeconds")),
		validateSeconds(*p.TimeoutSeconds, path.Child("timeoutSeconds")),
	)
	amount := func(name string, value *intstr.IntOrString) int {
		n, err := intstr.GetScaledValueFromIntOrPercent(value, 100, true)
		if err != nil || n < 0 || n > math.MaxInt32 {
			errs = append(errs, field.Invalid(path.Child(name), value, `must be a number of pods, such as 1, or a percentage, such as "25%"`))
			return -1
		}
		return n
	}
	surge, unavailable := amount("maxSurge", p.MaxSurge), amount("maxUnavailable", p.MaxUnavailable)
	switch at := path.Child("maxUnavailable"); {
	case surge == 0 && unavailable == 0:
		errs = append(errs, field.Invalid(at, p.MaxUnavailable, "cannot be 0 when maxSurge is 0"))
	case p.MaxUnavailable.Type == intstr.String && unavailable > 100:
		errs = append(errs, field.Invalid(at, p.MaxUnavailable, "must not be greater than 100%"))
	}
	return errs
}

func validateSeconds(seconds int64, path *field.Path) field.ErrorList {
	if seconds < 1 || seconds > math.MaxInt32 {
		return field.ErrorList{field.Invalid(path, seconds, names.InclusiveRangeError(1, math.MaxInt32))}
	}
	return nil
}

func validateHook(hook *appsv1.LifecycleHook, pod *corev1.PodSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if hook.FailurePolicy == "" {
		errs = append(errs, field.Required(path.Child("failurePolicy"), "Abort, Retry or Ignore"))
	}
	if (hook.ExecNewPod != nil) == (len(hook.TagImages) > 0) {
		return append(errs, field.Invalid(path, field.OmitValueType{}, "must have exactly one of execNewPod and tagImages"))
	}
	if exec := hook.ExecNewPod; exec != nil {
		at := path.Child("execNewPod")
		if len(exec.Command) == 0 {
			errs = append(errs, field.Required(at.Child("command"), ""))
		}
		errs = append(errs, validateContainerName(exec.ContainerName, pod, at.Child("containerName"))...)
		errs = append(errs, validateEnv(exec.Env, at.Child("env"))...)
	}
	for i, tag := range hook.TagImages {
		at := path.Child("tagImages").Index(i)
		errs = append(errs, validateContainerName(tag.ContainerName, pod, at.Child("containerName"))...)
		errs = append(errs, validateTagReference(tag.To, at.Child("to"))...)
	}
	return errs
}

func validateContainerName(name string, pod *corev1.PodSpec, path *field.Path) field.ErrorList {
	if Container(pod, name) != nil {
		return nil
	}
	var known []string
	for c := range Containers(pod) {
		known = append(known, c.Name)
	}
	return field.ErrorList{field.NotSupported(path, name, known)}
}

func validateEnv(env []corev1.EnvVar, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, v := range env {
		for _, problem := range names.IsRelaxedEnvVarName(v.Name) {
			errs = append(errs, field.Invalid(path.Index(i).Child("name"), v.Name, problem))
		}
		if v.Value != "" && v.ValueFrom != nil {
			errs = append(errs, field.Forbidden(path.Index(i).Child("valueFrom"), "may not be given together with value"))
		}
	}
	return errs
}

func strategyWarnings(s *appsv1.DeploymentStrategy, pod *corev1.PodSpec) []string {
	var warnings []string
	warn := func(format string, args ...any) {
		warnings = append(warnings, "spec.strategy: "+fmt.Sprintf(format, args...))
	}
	if p := s.RollingParams; p != nil && s.Type != appsv1.DeploymentStrategyTypeRolling && (p.Pre != nil || p.Post != nil) {
		warn("the hooks in rollingParams do not run, as the type is %s", s.Type)
	}
	if p := s.RecreateParams; p != nil && s.Type != appsv1.DeploymentStrategyTypeRecreate && (p.Pre != nil || p.Mid != nil || p.Post != nil) {
		warn("the hooks in recreateParams do not run, as the type is %s", s.Type)
	}
	if s.Type == appsv1.DeploymentStrategyTypeRolling && *s.RollingParams.IntervalSeconds > 1 {
		warn("intervalSeconds has no effect, as rollouts watch their pods and do not poll; updatePeriodSeconds slows a rollout down")
	}
	if s.CustomParams != nil && !IsCustom(s) && len(s.CustomParams.Environment) > 0 {
		warn("customParams.environment has no effect without customParams.image")
	}
	for name, hook := range Hooks(s) {
		if !slices.Contains(failurePolicies, hook.FailurePolicy) {
			warn("the %s hook's failurePolicy %q is not Abort, Retry or Ignore, and acts as Abort", name, hook.FailurePolicy)
		}
		if hook.ExecNewPod == nil {
			continue
		}
		for _, volume := range hook.ExecNewPod.Volumes {
			if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == volume }) {
				warn("the %s hook names volume %q, which the pod template does not have", name, volume)
			}
		}
	}
	return warnings
}
