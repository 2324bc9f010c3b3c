package images

import (
	"context"
	"errors"
	"net/http"
	"sync"

	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/importer"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// Sources finds the images that tags come from, in other streams and other registries.
type Sources struct {
	// Client reads live, as the platform.
	Client     client.Client
	Authorizer authz.Authorizer
	Importer   *importer.Importer
	// IsPlatform tells the platform's own requests from those of users.
	IsPlatform func(user.Info) bool
}

func statusOf(err error) metav1.Status {
	if err == nil {
		return metav1.Status{Status: metav1.StatusSuccess}
	}
	if known, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return known.Status()
	}
	return apierrors.NewInternalError(err).Status()
}

func fail(stream *imagev1.ImageStream, tag string, err error) {
	status := statusOf(err)
	imagestream.Fail(stream, tag, status.Reason, status.Message)
}

// lookups returns a function that finds the images of other streams for the tags of into, and reads each stream
// once. Tagging an image gives its content to into's project, so who must be allowed to pull it.
func (s *Sources) lookups(ctx context.Context, who user.Info, into *imagev1.ImageStream) func(imagestream.Origin) (imagev1.TagEvent, error) {
	type reader = func() (*imagev1.ImageStream, error)
	var readers sync.Map

	return func(origin imagestream.Origin) (imagev1.TagEvent, error) {
		stored, _ := readers.LoadOrStore(origin.Stream, sync.OnceValues(func() (*imagev1.ImageStream, error) {
			return s.readSource(ctx, who, into, origin.Stream)
		}))
		read, _ := stored.(reader)
		source, err := read()
		if err != nil {
			return imagev1.TagEvent{}, err
		}

		if event := origin.In(source); event != nil {
			return *event, nil
		}
		return imagev1.TagEvent{}, &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: "there is no image " + origin.String(),
		}}
	}
}

// readSource returns an empty stream for one that does not exist.
func (s *Sources) readSource(ctx context.Context, who user.Info, into *imagev1.ImageStream, key client.ObjectKey) (*imagev1.ImageStream, error) {
	if key == client.ObjectKeyFromObject(into) {
		return into, nil
	}

	resolver := imagestream.Resolver{Authorizer: s.Authorizer}
	if err := resolver.CheckPull(ctx, who, into.Namespace, key); err != nil {
		return nil, err
	}

	return imagestream.Read(ctx, s.Client, key)
}
