package builds

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/warning"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

type configStrategy struct {
	apiserver.DefaultStrategy[*buildv1.BuildConfig]

	live client.Reader
}

func (s configStrategy) PrepareForCreate(ctx context.Context, config *buildv1.BuildConfig) {
	config.Generation = 1
	dropIdleTriggers(ctx, config)

	spec := &config.Spec
	spec.SuccessfulBuildsHistoryLimit = cmp.Or(spec.SuccessfulBuildsHistoryLimit, new(int32(buildspec.DefaultHistory)))
	spec.FailedBuildsHistoryLimit = cmp.Or(spec.FailedBuildsHistoryLimit, new(int32(buildspec.DefaultHistory)))

	if spec.Source.Git != nil && spec.Source.SourceSecret == nil {
		var err error
		if spec.Source.SourceSecret, err = matchingSecret(ctx, s.live, config.Namespace, spec.Source.Git.URI); err != nil {
			warning.AddWarning(ctx, "", "no source Secret was chosen by its annotation: "+err.Error())
		}
	}
}

// PrepareForUpdate takes a status only with a higher lastVersion, so replacing a config neither reuses a number nor fires a trigger again.
func (configStrategy) PrepareForUpdate(ctx context.Context, config, old *buildv1.BuildConfig) {
	dropIdleTriggers(ctx, config)
	if config.Status.LastVersion <= old.Status.LastVersion {
		config.Status = old.Status
	}

	spec := &config.Spec
	spec.SuccessfulBuildsHistoryLimit = cmp.Or(spec.SuccessfulBuildsHistoryLimit, old.Spec.SuccessfulBuildsHistoryLimit)
	spec.FailedBuildsHistoryLimit = cmp.Or(spec.FailedBuildsHistoryLimit, old.Spec.FailedBuildsHistoryLimit)

	if !equality.Semantic.DeepEqual(config.Spec, old.Spec) {
		config.Generation = old.Generation + 1
	}
}

func dropIdleTriggers(ctx context.Context, config *buildv1.BuildConfig) {
	for _, text := range buildspec.DropIdleTriggers(config) {
		warning.AddWarning(ctx, "", text)
	}
}

func (configStrategy) Validate(_ context.Context, config *buildv1.BuildConfig) field.ErrorList {
	return buildspec.ValidateConfig(config)
}

func (configStrategy) ValidateUpdate(_ context.Context, config, _ *buildv1.BuildConfig) field.ErrorList {
	return buildspec.ValidateConfig(config)
}

func (configStrategy) Warnings(_ context.Context, config *buildv1.BuildConfig) []string {
	if git := config.Spec.Source.Git; git != nil && git.URI == "" {
		return []string{"spec.source.git.uri is empty, so this config can build only what is uploaded with: oc start-build --from-dir"}
	}
	return nil
}

// ResetFields keeps server-side apply from owning the status, which manifests carry as lastVersion: 0.
func (configStrategy) ResetFields() []string { return []string{"status"} }

type buildStrategy struct {
	apiserver.DefaultStrategy[*buildv1.Build]
}

// PrepareForCreate keeps the status of a build that has ended, so that restoring one does not run it again.
func (buildStrategy) PrepareForCreate(_ context.Context, build *buildv1.Build) {
	build.Generation = 1
	build.Spec.ServiceAccount = cmp.Or(build.Spec.ServiceAccount, buildspec.DefaultAccount)
	if !buildspec.Finished(build) {
		build.Status = buildv1.BuildStatus{Config: build.Status.Config, Cancelled: build.Status.Cancelled}
		buildspec.SetPhase(build, buildv1.BuildPhaseNew, "", "", time.Now())
	}
}

func (buildStrategy) PrepareForUpdate(_ context.Context, build, old *buildv1.Build) {
	cancelled := old.Status.Cancelled || build.Status.Cancelled && !buildspec.Finished(old)
	if build.Status.Phase == "" {
		build.Status = old.Status
	}
	build.Status.Cancelled = cancelled
	build.Spec.ServiceAccount = cmp.Or(build.Spec.ServiceAccount, buildspec.DefaultAccount)
}

func (buildStrategy) Validate(_ context.Context, build *buildv1.Build) field.ErrorList {
	return buildspec.ValidateBuild(build)
}

func (buildStrategy) ValidateUpdate(_ context.Context, build, old *buildv1.Build) field.ErrorList {
	errs := buildspec.ValidatePhase(build, old)
	if !equality.Semantic.DeepEqual(build.Spec, old.Spec) {
		errs = append(errs, field.Forbidden(field.NewPath("spec"), "a build's spec is immutable"))
	}
	return errs
}

// detailsStrategy is for the platform, which also writes a build's revision and pins its images.
type detailsStrategy struct {
	apiserver.DefaultStrategy[*buildv1.Build]
}

func (detailsStrategy) ValidateUpdate(_ context.Context, build, old *buildv1.Build) field.ErrorList {
	return buildspec.ValidatePhase(build, old)
}

// strategyGuard lets a user build only with the strategies that an administrator has left open to them.
type strategyGuard struct{ authorizer authz.Authorizer }

func (g strategyGuard) check(ctx context.Context, name string, strategy buildv1.BuildStrategy) error {
	if strategy.DockerStrategy == nil && strategy.SourceStrategy == nil {
		return nil // Validation says more.
	}

	who, _ := request.UserFrom(ctx)
	allowed, err := authz.Allowed(ctx, g.authorizer, who, authz.Act{
		Verb: "create", Namespace: request.NamespaceValue(ctx), Group: buildv1.GroupName, Resource: "builds", Subresource: strings.ToLower(string(strategy.Type)),
	})
	if err != nil || allowed {
		return err
	}
	return apierrors.NewForbidden(buildv1.Resource("builds"), name, fmt.Errorf("build strategy %s is not allowed", strategy.Type))
}

func nothingToFinish(context.Context, bool) {}

func (g strategyGuard) beginCreate(ctx context.Context, obj runtime.Object, _ *metav1.CreateOptions) (registry.FinishFunc, error) {
	switch o := obj.(type) {
	case *buildv1.Build:
		return nothingToFinish, g.check(ctx, o.Name, o.Spec.Strategy)
	case *buildv1.BuildConfig:
		return nothingToFinish, g.check(ctx, o.Name, o.Spec.Strategy)
	}
	return nothingToFinish, nil
}

func (g strategyGuard) beginUpdate(ctx context.Context, obj, old runtime.Object, _ *metav1.UpdateOptions) (registry.FinishFunc, error) {
	config, isConfig := obj.(*buildv1.BuildConfig)
	before, wasConfig := old.(*buildv1.BuildConfig)
	if !isConfig || !wasConfig || equality.Semantic.DeepEqual(config.Spec, before.Spec) {
		return nothingToFinish, nil
	}
	return nothingToFinish, g.check(ctx, config.Name, config.Spec.Strategy)
}
