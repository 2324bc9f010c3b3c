package builds

import (
	"context"
	"fmt"
	"strconv"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// A starter makes the builds of configs, for users and for triggers alike.
//
// It creates the build first, under the config's next number, and then records it in the config. A
// second attempt after a crash between the two meets the first one's build, records that, and asks
// again whether a build is wanted. So no trigger is lost, and none builds twice.
type starter struct {
	// live reads without a cache. Builds are written through the API, and so pass quota and admission.
	live       client.Reader
	writer     client.Client
	authorizer authz.Authorizer
}

// A plan returns the build to make for a config as it is now, or nil if none is wanted.
type plan func(ctx context.Context, config *buildv1.BuildConfig) (*buildv1.Build, error)

// start makes the build that a plan gives, if any. config is the latest that the caller has read live.
func (s starter) start(ctx context.Context, config *buildv1.BuildConfig, plan plan) (*buildv1.Build, error) {
	for {
		build, err := plan(ctx, config)
		if build == nil || err != nil {
			return nil, err
		}
		build, mine, err := s.create(ctx, config, build)
		if err != nil {
			return nil, err
		}

		err = s.record(ctx, config, build)
		if mine {
			if err != nil { // The controller catches up.
				klog.FromContext(ctx).Error(err, "Cannot record a build in its config yet", "build", klog.KObj(build))
			}
			return build, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// create gives a build the config's next number. If another build of the config has taken that, it returns the other.
func (s starter) create(ctx context.Context, config *buildv1.BuildConfig, build *buildv1.Build) (made *buildv1.Build, mine bool, err error) {
	for number := config.Status.LastVersion + 1; ; number++ {
		assignNumber(build, config, number)
		if err := s.writer.Create(ctx, build); !apierrors.IsAlreadyExists(err) {
			return build, true, err
		}

		// Any other build of that name keeps it, such as one that an earlier config of this name left.
		other := &buildv1.Build{}
		if err := s.live.Get(ctx, client.ObjectKeyFromObject(build), other); client.IgnoreNotFound(err) != nil {
			return nil, false, err
		}
		if metav1.IsControlledBy(other, config) && buildspec.Number(other) == number {
			return other, false, nil
		}
	}
}

func assignNumber(build *buildv1.Build, config *buildv1.BuildConfig, number int64) {
	build.Namespace, build.Name = config.Namespace, fmt.Sprintf("%s-%d", config.Name, number)
	build.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(config, buildspec.ConfigKind)}
	build.Status.Config = &corev1.ObjectReference{Kind: buildspec.ConfigKind.Kind, Namespace: config.Namespace, Name: config.Name}

	build.Labels = labels.Merge(build.Labels, labels.Set{
		buildv1.BuildConfigLabel:           buildspec.LabelValue(config.Name),
		buildv1.BuildConfigLabelDeprecated: buildspec.LabelValue(config.Name),
		buildv1.BuildRunPolicyLabel:        string(config.Spec.RunPolicy),
	})
	build.Annotations = labels.Merge(build.Annotations, labels.Set{
		buildv1.BuildConfigAnnotation: config.Name,
		buildv1.BuildNumberAnnotation: strconv.FormatInt(number, 10),
	})
}

// record brings a config's status up to one of its builds, and leaves the config as it then is.
func (s starter) record(ctx context.Context, config *buildv1.BuildConfig, build *buildv1.Build) error {
	return backoff.OnConflict(func() error {
		if !buildspec.Record(config, build) {
			return nil
		}
		conflict := s.writer.Update(ctx, config)
		if !apierrors.IsConflict(conflict) {
			return conflict
		}

		var current buildv1.BuildConfig
		if err := s.live.Get(ctx, client.ObjectKeyFromObject(config), &current); err != nil {
			return err
		}
		if current.UID != config.UID {
			return apierrors.NewNotFound(buildv1.Resource("buildconfigs"), config.Name)
		}
		*config = current
		return conflict
	})
}

// requested plans the build that a user or a webhook asks for. upload is empty unless it is a binary one.
func (s starter) requested(request *buildv1.BuildRequest, upload string) plan {
	return func(ctx context.Context, config *buildv1.BuildConfig) (*buildv1.Build, error) {
		if err := startable(config, request); err != nil {
			return nil, err
		}
		build := fromConfig(config, request, upload)
		if err := applyRequest(build, request); err != nil {
			return nil, err
		}

		streams := s.streams(config.Namespace, &config.Spec.CommonSpec)
		images, err := streams.triggerImages(ctx, config)
		if err != nil {
			return nil, err
		}
		buildspec.Consume(build, config, images)
		return build, streams.pin(ctx, &build.Spec.CommonSpec)
	}
}

// triggered is the plan of a config's own triggers.
func (s starter) triggered(ctx context.Context, config *buildv1.BuildConfig) (*buildv1.Build, error) {
	streams := s.streams(config.Namespace, &config.Spec.CommonSpec)
	images, err := streams.triggerImages(ctx, config)
	if err != nil {
		return nil, err
	}
	cause := buildspec.Due(config, images)
	if cause == nil {
		return nil, nil
	}

	build := fromConfig(config, &buildv1.BuildRequest{}, "")
	build.Spec.TriggeredBy = []buildv1.BuildTriggerCause{*cause}
	buildspec.Consume(build, config, images)
	return build, streams.pin(ctx, &build.Spec.CommonSpec)
}
