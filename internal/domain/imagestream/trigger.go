package imagestream

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/authz"
)

// A Tag names an image stream tag. Name has the form STREAM:TAG.
type Tag struct{ Namespace, Name string }

// TagOf returns the tag that ref names when it is read in a namespace.
func TagOf(namespace string, ref corev1.ObjectReference) Tag {
	return Tag{cmp.Or(ref.Namespace, namespace), ref.Name}
}

// Split returns the names of the stream and of the tag within it, which by default is "latest".
func (t Tag) Split() (stream, tag string) {
	stream, tag, _ = imageutil.SplitImageStreamTag(t.Name)
	return stream, tag
}

// Stream returns the key of the tag's stream.
func (t Tag) Stream() types.NamespacedName {
	name, _ := t.Split()
	return types.NamespacedName{Namespace: t.Namespace, Name: name}
}

func (t Tag) String() string { return t.Namespace + "/" + t.Name }

// ImageIn returns the name by which pods pull the tag's image, or "" if its stream has none for it.
func (t Tag) ImageIn(stream *imagev1.ImageStream) string {
	_, name := t.Split()
	if event := imageutil.LatestTaggedImage(stream, name); event != nil {
		return PullSpec(stream, name, *event)
	}
	return ""
}

// Read returns a stream, or an empty one if it does not exist.
func Read(ctx context.Context, reader client.Reader, key types.NamespacedName) (*imagev1.ImageStream, error) {
	stream := &imagev1.ImageStream{}
	if err := reader.Get(ctx, key, stream); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading image stream %s: %w", key, err)
	}
	return stream, nil
}

// A Resolver finds the images that triggers follow.
type Resolver struct {
	// Live reads from the API server, as the platform. Cache, if set, is asked first.
	Live, Cache client.Reader
	// Authorizer is needed only by CheckPull.
	Authorizer authz.Authorizer
}

// Image returns the name by which pods pull a tag's image, or "" if it has none yet.
func (r Resolver) Image(ctx context.Context, tag Tag) (string, error) {
	for _, reader := range []client.Reader{r.Cache, r.Live} {
		if reader == nil {
			continue
		}

		stream, err := Read(ctx, reader, tag.Stream())
		if err != nil {
			return "", err
		}
		if image := tag.ImageIn(stream); image != "" {
			return image, nil
		}

		// Only a live read counts as the use at which a builder's stream is made, and an on-demand one imported.
		if !OnDemand(stream) && (stream.UID != "" || tag.Namespace != SharedProject) {
			break
		}
	}
	return "", nil
}

// CheckPull returns a Forbidden error unless who may use a stream's images for a project.
func (r Resolver) CheckPull(ctx context.Context, who user.Info, project string, stream types.NamespacedName) error {
	if stream.Namespace == project || stream.Namespace == SharedProject {
		return nil
	}

	allowed, err := authz.Allowed(ctx, r.Authorizer, who, Access(Pull, stream))
	if err != nil || allowed {
		return err
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
		Message: fmt.Sprintf("%s may not pull from %s; that takes the role system:image-puller in project %s", who.GetName(), stream, stream.Namespace),
	}}
}
