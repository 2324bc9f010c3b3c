package images

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	configv1 "github.com/openshift/api/config/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/importer"
)

type noSecrets struct{ client.Reader }

func (noSecrets) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func TestARefreshReadsOnlyWhatHasChanged(t *testing.T) {
	var read atomic.Bool
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && r.URL.Path != "/v2/" {
			read.Store(true)
		}
		inner.ServeHTTP(w, r)
	}))
	defer server.Close()
	sources := &Sources{Importer: importer.New(noSecrets{},
		func(string) *http.Transport { return &http.Transport{} },
		func(context.Context) (configv1.ImageSpec, error) { return configv1.ImageSpec{}, nil })}

	for kind, another := range map[string]func() (remote.Taggable, error){
		"image": func() (remote.Taggable, error) { return random.Image(10, 1) },
		"list":  func() (remote.Taggable, error) { return random.Index(10, 1, 2) },
	} {
		from, err := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/team/" + kind + ":1")
		if err != nil {
			t.Fatal(err)
		}
		stream := &imagev1.ImageStream{Spec: imagev1.ImageStreamSpec{Tags: []imagev1.TagReference{{
			Name: "1", From: &corev1.ObjectReference{Kind: imagestream.KindDockerImage, Name: from.String()},
			ImportPolicy: imagev1.TagImportPolicy{Scheduled: true, Insecure: true},
		}}}}
		imagestream.Stamp(stream, &imagev1.ImageStream{})

		revisions := 0
		for round, moved := range []bool{true, false, true, false} {
			if moved {
				revisions++
				image, err := another()
				if err == nil {
					err = remote.Push(from, image)
				}
				if err != nil {
					t.Fatal(err)
				}
			}

			read.Store(false)
			jobs := []*job{{tag: stream.Spec.Tags[0], refresh: imagestream.Current(stream, "1")}}
			sources.fetch(t.Context(), nil, stream, jobs)
			record(stream, jobs)

			_, checked := lastCheck(stream)
			if got := len(imagestream.History(stream, "1").Items); jobs[0].err != nil || read.Load() != moved || got != revisions || !checked {
				t.Errorf("%s, round %d: error %v, read %t, %d revisions, check noted %t", kind, round, jobs[0].err, read.Load(), got, checked)
			}
		}
	}
}
