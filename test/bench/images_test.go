//go:build linux

package bench

import (
	"io"
	"log"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/dialer"
	"github.com/slipway-project/slipway/test/testcluster"
)

// A tagSource prepares n tags for the stream "web" of a project, and returns the function that brings them in.
type tagSource func(b *testing.B, c *testcluster.Cluster, project string, n int) (add func())

// Each tag has an image of its own, and each measurement a new cluster.
func BenchmarkTags(b *testing.B) {
	for _, way := range []struct {
		name   string
		source tagSource
	}{{"imported", importedTags}, {"pushed", pushedTags}} {
		tenth, whole := fillWithTags(b, way.source, 100), fillWithTags(b, way.source, 1000)

		var times, memory pairs
		times.add(whole.perObject, tenth.perObject)
		times.report(b, "1000 "+way.name+" tags, time for each", "ms", "at most 1.3x")
		memory.add(whole.growth, tenth.growth)
		memory.report(b, "1000 "+way.name+" tags, memory for each", "KiB", "at most 1x")
	}
}

func fillWithTags(b *testing.B, source tagSource, n int) (spent cost) {
	c := testcluster.Start(b, testcluster.Options{})
	project, platform := c.Project(b).Name, pidOf(b, c, "platform")
	c.PushImage(b, project+"/warm:1", testcluster.BusyboxImage(b, "true"))
	add := source(b, c, project, n)
	time.Sleep(idleTime)
	empty := memoryOf(platform, "Anonymous")

	spent.perObject = seconds(add) * 1000 / float64(n)
	time.Sleep(idleTime)
	spent.growth = (memoryOf(platform, "Anonymous") - empty) * 1024 / float64(n)

	if listed := strings.Count(c.Session(b).Slipway("get", "istag", "-n", project, "-o", "name"), "/web:"); listed != n {
		b.Fatalf("the stream has %d tags, want %d", listed, n)
	}
	_, err := c.Run("down", "--purge")
	must(b, err)
	return spent
}

// pushAll pushes a small image to each of n tags of a repository.
func pushAll(b *testing.B, repository string, n int, options ...remote.Option) {
	inParallel(b, n, func(tag string) error {
		ref, err := name.NewTag(repository + ":" + tag)
		if err != nil {
			return err
		}
		image, err := random.Image(256, 1)
		if err != nil {
			return err
		}
		return remote.Write(ref, image, options...)
	})
}

func pushedTags(b *testing.B, c *testcluster.Cluster, project string, n int) func() {
	repository := c.Status(b).Registry + "/" + project + "/web"
	auth := remote.WithAuth(&authn.Basic{Username: "builder", Password: c.Token(b, project, "builder")})
	return func() { pushAll(b, repository, n, auth) }
}

// importedTags declares all the tags in one manifest, and waits until each has its image.
func importedTags(b *testing.B, c *testcluster.Cluster, project string, n int) func() {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	b.Cleanup(server.Close)
	repository := strings.TrimPrefix(server.URL, "http://") + "/team/web"
	pushAll(b, repository, n)
	must(b, c.Client.Create(b.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "slipway-system", Name: dialer.ConfigMapName}, Data: map[string]string{"allow": "127.0.0.1"},
	}))

	stream := &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Namespace: project, Name: "web"}}
	for i := range n {
		tag := "n" + strconv.Itoa(i)
		stream.Spec.Tags = append(stream.Spec.Tags, imagev1.TagReference{
			Name: tag, From: &corev1.ObjectReference{Kind: imagestream.KindDockerImage, Name: repository + ":" + tag},
			ImportPolicy: imagev1.TagImportPolicy{Insecure: true},
		})
	}

	return func() {
		wait := watchUntil(b, c, &imagev1.ImageStreamList{}, project, 1, func(s *imagev1.ImageStream) bool {
			var imported int
			for _, history := range s.Status.Tags {
				imported += min(len(history.Items), 1)
			}
			return imported == n
		})
		must(b, c.Client.Create(b.Context(), stream))
		wait()
	}
}
