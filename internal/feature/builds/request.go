package builds

import (
	"cmp"
	"errors"
	"fmt"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/openshift/library-go/pkg/build/buildutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
	"github.com/slipway-project/slipway/internal/kube/corepod"
)

// startable says why a config cannot make a build for a request, if so.
func startable(config *buildv1.BuildConfig, request *buildv1.BuildRequest) error {
	switch {
	case records.Unreadable(config):
		return apierrors.NewBadRequest(fmt.Sprintf("build config %q is unreadable; delete it and create it again", config.Name))
	case config.DeletionTimestamp != nil:
		return apierrors.NewBadRequest(fmt.Sprintf("build config %q is being deleted", config.Name))
	case buildspec.Paused(config):
		return apierrors.NewBadRequest(fmt.Sprintf("build config %q is paused; remove its annotation %s", config.Name, buildv1.BuildConfigPausedAnnotation))
	case ptr.Deref(request.LastVersion, config.Status.LastVersion) != config.Status.LastVersion:
		return apierrors.NewConflict(buildv1.Resource("buildconfigs"), config.Name, errors.New("its lastVersion is not that of the request"))
	}
	return nil
}

// fromConfig returns a config's build, yet without a name. An upload takes the place of its git source.
func fromConfig(config *buildv1.BuildConfig, request *buildv1.BuildRequest, upload string) *buildv1.Build {
	build := &buildv1.Build{
		ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(config.Labels, nil), Annotations: map[string]string{}},
		Spec:       buildv1.BuildSpec{CommonSpec: *config.Spec.CommonSpec.DeepCopy()},
	}

	source := &build.Spec.Source
	if upload == "" {
		source.Binary, source.Type = nil, ""
		return build
	}

	asFile := request.Binary.AsFile
	if source.Binary != nil {
		asFile = cmp.Or(asFile, source.Binary.AsFile)
	}
	source.Git, source.SourceSecret, source.Binary = nil, nil, &buildv1.BinaryBuildSource{AsFile: asFile}
	build.Annotations[buildspec.UploadAnnotation] = upload
	return build
}

// cloneOf returns a build that repeats another, yet without a name.
func cloneOf(original *buildv1.Build) *buildv1.Build {
	build := &buildv1.Build{Spec: *original.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: original.Namespace, Labels: labels.Merge(original.Labels, nil),
		Annotations: labels.Merge(original.Annotations, labels.Set{buildv1.BuildCloneAnnotation: original.Name}),
	}}

	buildspec.ConsumeNothing(build)
	for _, own := range []string{buildv1.BuildNumberAnnotation, buildv1.BuildPodNameAnnotation, buildspec.UploadAnnotation, corev1.LastAppliedConfigAnnotation} {
		delete(build.Annotations, own)
	}
	return build
}

// applyRequest lets what a request says win over what a build had. oc sends the options of both strategies, mostly empty.
func applyRequest(build *buildv1.Build, request *buildv1.BuildRequest) error {
	build.Labels, build.Annotations = labels.Merge(build.Labels, request.Labels), labels.Merge(request.Annotations, build.Annotations)
	build.Spec.TriggeredBy, build.Spec.Revision = request.TriggeredBy, cmp.Or(request.Revision, build.Spec.Revision)
	buildutil.SetBuildEnv(build, corepod.MergeEnv(buildutil.GetBuildEnv(build), request.Env))

	if options := request.DockerStrategyOptions; options != nil && (len(options.BuildArgs) > 0 || options.NoCache != nil) {
		docker := build.Spec.Strategy.DockerStrategy
		if docker == nil {
			return apierrors.NewBadRequest("build arguments and noCache are only for the Docker strategy")
		}
		docker.BuildArgs, docker.NoCache = corepod.MergeEnv(docker.BuildArgs, options.BuildArgs), ptr.Deref(options.NoCache, docker.NoCache)
	}

	if options := request.SourceStrategyOptions; options != nil && options.Incremental != nil {
		source := build.Spec.Strategy.SourceStrategy
		if source == nil {
			return apierrors.NewBadRequest("incremental is only for the Source strategy")
		}
		source.Incremental = options.Incremental
	}
	return nil
}
