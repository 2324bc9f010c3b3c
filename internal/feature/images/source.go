package images

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/importer"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

const (
	// fetchTimeout ends a batch of imports before the API server would end its request.
	fetchTimeout = 25 * time.Second
	// maxRepositoryTags bounds the import of a whole repository.
	maxRepositoryTags = 50
)

// Sources finds the images that tags come from, in other streams and other registries.
type Sources struct {
	// Client reads live, as the platform.
	Client     client.Client
	Authorizer authz.Authorizer
	Importer   *importer.Importer
}

func failure(code int32, reason metav1.StatusReason, format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}}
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

// lookUp finds the image of a stream that a tag of into comes from. Tagging an
// image gives its content to into's project, so who must be allowed to pull it.
func (s *Sources) lookUp(ctx context.Context, who user.Info, into *imagev1.ImageStream, origin imagestream.Origin) (imagev1.TagEvent, error) {
	if err := (imagestream.Resolver{Authorizer: s.Authorizer}).CheckPull(ctx, who, into.Namespace, origin.Stream); err != nil {
		return imagev1.TagEvent{}, err
	}

	source := into
	if origin.Stream != client.ObjectKeyFromObject(into) {
		source = &imagev1.ImageStream{}
		if err := s.Client.Get(ctx, origin.Stream, source); client.IgnoreNotFound(err) != nil {
			return imagev1.TagEvent{}, fmt.Errorf("reading image stream %s: %w", origin.Stream, err)
		}
	}
	if event := origin.In(source); event != nil {
		return *event, nil
	}
	return imagev1.TagEvent{}, failure(http.StatusNotFound, metav1.StatusReasonNotFound, "there is no image %s", origin)
}

// job is the import of one tag, and then its outcome.
type job struct {
	tag imagev1.TagReference

	event    imagev1.TagEvent
	imported *importer.Imported
	err      error
}

// fetch does the jobs of a stream, a few at a time.
func (s *Sources) fetch(ctx context.Context, who user.Info, stream *imagev1.ImageStream, jobs []*job) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	session := s.Importer.For(ctx, stream.Namespace)
	var group errgroup.Group
	group.SetLimit(8)
	for _, j := range jobs {
		group.Go(func() error {
			j.err = s.fetchOne(ctx, session, who, stream, j)
			return nil
		})
	}
	_ = group.Wait()
}

func (s *Sources) fetchOne(ctx context.Context, session *importer.Session, who user.Info, stream *imagev1.ImageStream, j *job) error {
	origin, err := imagestream.OriginOf(stream, j.tag.From)
	if err != nil {
		return err
	}
	if origin.External == "" {
		j.event, err = s.lookUp(ctx, who, stream, origin)
		return err
	}
	how := j.tag.ImportPolicy
	how.Insecure = how.Insecure || stream.Annotations[imagev1.InsecureRepositoryAnnotation] == "true"
	if j.imported, err = session.Import(ctx, origin.External, how); err == nil {
		j.event = j.imported.Event()
	}
	return err
}

// repositoryJobs lists a repository, and returns a job like template for each of
// its tags, the newest versions first. Those beyond the limit are only named.
func (s *Sources) repositoryJobs(ctx context.Context, stream *imagev1.ImageStream, name string, template imagev1.TagReference) (jobs []*job, more []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	repository, err := s.Importer.For(ctx, stream.Namespace).Open(name, template.ImportPolicy.Insecure || imagestream.Insecure(stream, name))
	var tags []string
	if err == nil {
		tags, err = repository.Tags(ctx)
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool { return !imagestream.ValidTag(tag) })
	imageutil.PrioritizeTags(tags)
	limit := min(len(tags), maxRepositoryTags)
	for _, tag := range tags[:limit] {
		template.Name, template.From = tag, &corev1.ObjectReference{Kind: imagestream.KindDockerImage, Name: name + ":" + tag}
		jobs = append(jobs, &job{tag: template})
	}
	return jobs, tags[limit:], importer.Explain(name, err)
}

// saveImages makes the Image objects of the jobs that succeeded. It comes before any tag names them.
func (s *Sources) saveImages(ctx context.Context, jobs []*job) {
	for _, j := range jobs {
		if j.err != nil || j.imported == nil {
			continue
		}
		for _, image := range j.imported.Images {
			if err := s.Client.Create(ctx, image.DeepCopy()); client.IgnoreAlreadyExists(err) != nil {
				j.err = fmt.Errorf("saving image %s: %w", image.Name, err)
			}
		}
	}
}

// record writes the job's outcome on its tag.
func (j *job) record(stream *imagev1.ImageStream) {
	if j.err != nil {
		fail(stream, j.tag.Name, j.err)
	} else {
		imagestream.Record(stream, j.tag.Name, j.event)
	}
}
