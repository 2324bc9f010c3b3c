package builds

import (
	"context"
	"errors"
	"fmt"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/builds/buildpod"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
)

var errStale = apierrors.NewConflict(buildv1.Resource("builds"), "", errors.New("the cache is behind"))

// A blockedError keeps a build in the phase New, until its cause is gone.
type blockedError struct {
	reason buildv1.StatusReason
	error
}

// launch returns the new pod of a build. If there can be none yet, it writes why into the build.
func (r *buildReconciler) launch(ctx context.Context, build *buildv1.Build) (*corev1.Pod, error) {
	pod, err := r.createPod(ctx, build)
	if blocked, waiting := errors.AsType[blockedError](err); waiting {
		buildspec.SetPhase(build, buildv1.BuildPhaseNew, blocked.reason, blocked.Error(), time.Now())
		return nil, nil
	}
	return pod, err
}

func (r *buildReconciler) createPod(ctx context.Context, build *buildv1.Build) (*corev1.Pod, error) {
	if err := r.prepare(ctx, build); err != nil {
		return nil, err
	}

	images, imagesErr := r.opts.Images(buildspec.From(build))
	authority, authorityErr := r.opts.RegistryCA()
	if err := errors.Join(imagesErr, authorityErr); err != nil {
		return nil, blockedError{buildv1.StatusReasonCannotCreateBuildPodSpec, err}
	}

	pod := buildpod.New(build, images, authority)
	err := client.IgnoreAlreadyExists(r.writer.Create(ctx, buildpod.Ticket(build)))
	if err == nil {
		err = r.writer.Create(ctx, pod)
	}
	switch {
	case err == nil:
		return pod, nil
	case apierrors.IsAlreadyExists(err):
		return r.existingPod(ctx, build)
	}

	account := client.ObjectKey{Namespace: build.Namespace, Name: build.Spec.ServiceAccount}
	if apierrors.IsNotFound(r.live.Get(ctx, account, &corev1.ServiceAccount{})) {
		return nil, blockedError{buildv1.StatusReasonCannotRetrieveServiceAccount, fmt.Errorf("the project has no service account %q", account.Name)}
	}
	if refused(err) {
		return nil, blockedError{buildv1.StatusReasonCannotCreateBuildPod, err}
	}
	return nil, err
}

// prepare checks that a build still wants a pod and has somewhere to push, and pins the images of one that was made by hand.
func (r *buildReconciler) prepare(ctx context.Context, build *buildv1.Build) error {
	var current buildv1.Build
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(build), &current); err != nil {
		return err
	}
	if current.ResourceVersion != build.ResourceVersion {
		return errStale
	}

	if tag, toStream := buildspec.OutputTag(build.Namespace, &build.Spec.CommonSpec); toStream {
		if err := r.cache.Get(ctx, tag.Stream(), &imagev1.ImageStream{}); apierrors.IsNotFound(err) {
			stream := tag.Stream()
			return blockedError{buildv1.StatusReasonInvalidOutputReference,
				fmt.Errorf("the output's image stream does not exist; make it with: oc create imagestream %s -n %s", stream.Name, stream.Namespace)}
		} else if err != nil {
			return err
		}
	}

	pinned := build.Spec.CommonSpec.DeepCopy()
	switch err := r.streams(build.Namespace, pinned).pin(ctx, pinned); {
	case refused(err):
		return blockedError{buildv1.StatusReasonInvalidImageReference, err}
	case err != nil || equality.Semantic.DeepEqual(*pinned, build.Spec.CommonSpec):
		return err
	}
	build.Spec.CommonSpec = *pinned
	return r.save(ctx, build) // The gateway reads the images from there.
}

// existingPod deals with a pod that has the name of a build's.
func (r *buildReconciler) existingPod(ctx context.Context, build *buildv1.Build) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: build.Namespace, Name: buildspec.PodName(build)}, pod); err != nil {
		return nil, err
	}

	switch {
	case metav1.IsControlledBy(pod, build):
		return pod, nil
	case ownerOf(pod, buildspec.BuildKind) != nil || pod.DeletionTimestamp != nil:
		return nil, blockedError{buildv1.StatusReasonCannotCreateBuildPod, fmt.Errorf("an earlier pod %s is still being deleted", pod.Name)}
	}
	buildspec.SetPhase(build, buildv1.BuildPhaseError, buildv1.StatusReasonBuildPodExists, "There is another pod with the name "+pod.Name+".", time.Now())
	return nil, nil
}
