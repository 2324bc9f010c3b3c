package images

import (
	"slices"
	"testing"
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

func TestWhenRegistriesAreAsked(t *testing.T) {
	for name, tc := range map[string]struct {
		scheduled, fails bool
		// restartAt is when the platform forgets its attempts.
		restartAt int
		want      []int
	}{
		"once":                 {want: []int{0}},
		"scheduled":            {scheduled: true, want: []int{0, 30, 60, 90}},
		"scheduled, restarted": {scheduled: true, restartAt: 40, want: []int{0, 30, 60, 90}},
		"failing, backed off":  {fails: true, want: []int{0, 5, 15, 35, 65, 95}},
	} {
		stream := &imagev1.ImageStream{Spec: imagev1.ImageStreamSpec{Tags: []imagev1.TagReference{{
			Name: "1", From: &corev1.ObjectReference{Kind: imagestream.KindDockerImage, Name: "example.com/db:1"},
			ImportPolicy: imagev1.TagImportPolicy{Scheduled: tc.scheduled},
		}}}}
		imagestream.Stamp(stream, &imagev1.ImageStream{})
		var (
			work  plan
			asked []int
		)
		for second := range 100 { // As if the stream changed every second.
			if second == tc.restartAt {
				work.tried = nil
			}
			work = Schedule{Refresh: 30 * time.Second, Retry: 5 * time.Second}.plan(stream, work.tried, time.Unix(int64(second), 0))
			if len(work.tags) == 0 {
				continue
			}
			asked = append(asked, second)
			if tc.fails {
				imagestream.Fail(stream, "1", "NotFound", "no such image")
			} else {
				imagestream.Record(stream, "1", imagev1.TagEvent{Image: "sha256:1", DockerImageReference: "example.com/db@sha256:1"})
				stream.Annotations = map[string]string{imagev1.DockerImageRepositoryCheckAnnotation: time.Unix(int64(second), 0).Format(time.RFC3339)}
			}
		}
		if !slices.Equal(asked, tc.want) || (work.again > 0) != (tc.scheduled || tc.fails) {
			t.Errorf("%s: asked at %v, want %v; looks again in %v", name, asked, tc.want, work.again)
		}
	}
}
