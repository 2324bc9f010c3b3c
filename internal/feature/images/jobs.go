package images

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/importer"
	"github.com/slipway-project/slipway/internal/feature/images/metadata"
)

const (
	// fetchTimeout bounds one import, and all those of a request, which the API server would otherwise end.
	fetchTimeout = 25 * time.Second
	// maxRepositoryTags bounds the import of a whole repository.
	maxRepositoryTags = 50
)

// listsAnnotation holds, for each scheduled tag whose image was chosen from a manifest list, a
// fingerprint of the two. A HEAD names only the list, and this tells whether it is still that one.
const listsAnnotation = "slipway.io/imported-lists"

// job is the import of one tag, and then its outcome.
type job struct {
	tag imagev1.TagReference
	// refresh asks whether the registry still has the tag's present image, before it reads anything.
	refresh bool

	event imagev1.TagEvent
	// imported is nil unless a registry was read.
	imported *importer.Imported
	err      error
}

// inParallel sets the error of each job to what do returns.
func inParallel(jobs []*job, do func(*job) error) {
	var group errgroup.Group
	group.SetLimit(importer.Parallel)
	for _, j := range jobs {
		group.Go(func() error {
			j.err = do(j)
			return nil
		})
	}
	_ = group.Wait()
}

// fetch does the jobs of a stream, with the rights of who.
func (s *Sources) fetch(ctx context.Context, who user.Info, stream *imagev1.ImageStream, jobs []*job) {
	session, lookUp, lists := s.Importer.For(ctx, stream.Namespace), s.lookups(ctx, who, stream), imagestream.MapAnnotation(stream, listsAnnotation)
	inParallel(jobs, func(j *job) error {
		origin, err := imagestream.OriginOf(stream, j.tag.From)
		switch {
		case err != nil:
		case origin.External == "":
			j.event, err = lookUp(origin)
		default:
			err = j.read(ctx, session, stream, lists[j.tag.Name])
		}
		return err
	})
}

func (j *job) read(ctx context.Context, session *importer.Session, stream *imagev1.ImageStream, list string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()

	request := importer.Request{PullSpec: j.tag.From.Name, Policy: j.tag.ImportPolicy}
	request.Policy.Insecure = request.Policy.Insecure || stream.Annotations[imagev1.InsecureRepositoryAnnotation] == "true"
	os, architecture := imagestream.Preferred(stream, &j.tag)
	request.Platform = metadata.Platform{OS: os, Architecture: architecture}

	if present := imageutil.LatestTaggedImage(stream, j.tag.Name); j.refresh && present != nil {
		named, err := session.Head(ctx, request) // If it fails, reading will tell more.
		if err == nil && (named == present.Image || fingerprint(named, present.Image) == list) {
			j.event = *present
			return nil
		}
	}

	if j.imported, err = session.Import(ctx, request); err == nil {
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
	inParallel(jobs, func(j *job) error {
		if j.err != nil || j.imported == nil {
			return j.err
		}
		for _, image := range j.imported.Images {
			if err := s.Client.Create(ctx, image.DeepCopy()); client.IgnoreAlreadyExists(err) != nil {
				return fmt.Errorf("saving image %s: %w", image.Name, err)
			}
		}
		return nil
	})
}

// stillWanted returns the jobs whose tags have not changed in stream since they began.
func stillWanted(stream *imagev1.ImageStream, jobs []*job) []*job {
	return slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
		now := imagestream.Spec(stream, j.tag.Name)
		return now == nil || !equality.Semantic.DeepEqual(now.Generation, j.tag.Generation)
	})
}

// record writes the jobs' outcomes on their tags, and notes when a registry was asked.
func record(stream *imagev1.ImageStream, jobs []*job) {
	lists := imagestream.MapAnnotation(stream, listsAnnotation)
	var asked, answered bool
	for _, j := range jobs {
		external := j.tag.From.Kind == imagestream.KindDockerImage
		asked, answered = asked || external, answered || external && j.err == nil
		if j.err != nil {
			fail(stream, j.tag.Name, j.err)
			continue
		}

		imagestream.Record(stream, j.tag.Name, j.event)
		if j.imported != nil && j.imported.Named != j.event.Image {
			lists[j.tag.Name] = fingerprint(j.imported.Named, j.event.Image)
		}
	}
	setLists(stream, lists)

	// While a repository is to be imported, the annotation tells of that. A failure that persists writes nothing.
	_, checked := lastCheck(stream)
	if checked && answered || !checked && asked && !importsRepository(stream) {
		setCheck(stream, nil)
	}
}

// lastCheck returns when a registry was last asked about the stream.
func lastCheck(stream *imagev1.ImageStream) (time.Time, bool) {
	at, err := time.Parse(time.RFC3339, stream.Annotations[imagev1.DockerImageRepositoryCheckAnnotation])
	return at, err == nil
}

// setCheck notes an import's outcome where oc looks for it: the time, or else the error.
func setCheck(stream *imagev1.ImageStream, err error) {
	outcome := time.Now().UTC().Format(time.RFC3339)
	if err != nil {
		outcome = err.Error()
	}
	metav1.SetMetaDataAnnotation(&stream.ObjectMeta, imagev1.DockerImageRepositoryCheckAnnotation, outcome)
}

func importsRepository(stream *imagev1.ImageStream) bool {
	return stream.Spec.DockerImageRepository != "" && !imagestream.Integrated(stream.Spec.DockerImageRepository)
}

func fingerprint(list, image string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(list+image)))
}

func setLists(stream *imagev1.ImageStream, lists map[string]string) {
	maps.DeleteFunc(lists, func(name, _ string) bool {
		tag := imagestream.Spec(stream, name)
		return tag == nil || !tag.ImportPolicy.Scheduled
	})

	imagestream.SetMapAnnotation(stream, listsAnnotation, lists)
}
