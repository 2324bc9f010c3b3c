package builds

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// streams reads the image streams of one build, as its service account may. It reads each once, so
// that the images which a build is said to answer are the images that it uses.
type streams struct {
	resolver imagestream.Resolver
	project  string
	account  user.Info
	read     map[types.NamespacedName]*imagev1.ImageStream
}

func (s starter) streams(project string, spec *buildv1.CommonSpec) *streams {
	return &streams{
		resolver: imagestream.Resolver{Live: s.live, Authorizer: s.authorizer}, project: project,
		account: authz.ServiceAccount(project, cmp.Or(spec.ServiceAccount, buildspec.DefaultAccount)),
		read:    map[types.NamespacedName]*imagev1.ImageStream{},
	}
}

// get returns an empty stream for one that does not exist.
func (s *streams) get(ctx context.Context, key types.NamespacedName) (*imagev1.ImageStream, error) {
	if stream := s.read[key]; stream != nil {
		return stream, nil
	}
	if err := s.resolver.CheckPull(ctx, s.account, s.project, key); err != nil {
		return nil, err
	}

	stream, err := imagestream.Read(ctx, s.resolver.Live, key)
	s.read[key] = stream
	return stream, err
}

// triggerImages returns what the tags that a config follows point to.
func (s *streams) triggerImages(ctx context.Context, config *buildv1.BuildConfig) (buildspec.TagImages, error) {
	images := buildspec.TagImages{}
	for _, trigger := range buildspec.ImageTriggers(config) {
		stream, err := s.get(ctx, trigger.Tag.Stream())
		if err != nil {
			return nil, err
		}

		images[trigger.Tag] = trigger.Tag.ImageIn(stream)
	}
	return images, nil
}

// pin replaces every reference to a stream by the image that it stands for now.
//
// An imported image is named in the integrated registry too. The node then keeps it for the next
// build, and the output's push has no need to send its layers.
func (s *streams) pin(ctx context.Context, spec *buildv1.CommonSpec) error {
	here := &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Namespace: s.project}}
	for _, ref := range buildspec.Images(spec) {
		if ref.Kind == imagestream.KindDockerImage {
			continue
		}
		origin, err := imagestream.OriginOf(here, ref)
		if err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
		stream, err := s.get(ctx, origin.Stream)
		if err != nil {
			return err
		}

		event := origin.In(stream)
		if event == nil {
			return unresolved(origin, stream)
		}
		ref.Kind, ref.Namespace, ref.Name = imagestream.KindDockerImage, "", event.DockerImageReference
		if event.Image != "" {
			ref.Name = imagestream.Repository(stream) + "@" + event.Image
		}
	}
	return nil
}

func unresolved(origin imagestream.Origin, stream *imagev1.ImageStream) error {
	message := fmt.Sprintf("the build needs %s, which has no image yet", origin)
	if stream.UID == "" {
		message = fmt.Sprintf("the build needs %s, but there is no image stream %s", origin, origin.Stream)
	} else if failure := imagestream.Failure(stream, origin.Tag); failure != nil {
		message = fmt.Sprintf("the build needs %s, whose import failed: %s", origin, failure.Message)
	}

	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Message: message,
		Details: &metav1.StatusDetails{}, // oc crashes on an Invalid that has none.
	}}
}
