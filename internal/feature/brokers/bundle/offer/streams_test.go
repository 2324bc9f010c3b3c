package offer

import (
	"context"
	"testing"

	imagev1 "github.com/openshift/api/image/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
)

// streamImages answers for image stream images by their names.
type streamImages struct {
	client.Reader
	byName map[string]imagev1.Image
}

func (s streamImages) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	obj.(*imagev1.ImageStreamImage).Image = s.byName[key.Name]
	return nil
}

func TestAListHasTheLabelsOfTheEntryThatRuns(t *testing.T) {
	list := imagev1.Image{DockerImageManifests: []imagev1.ImageManifest{{Digest: "attestation", OS: "unknown"}, {Digest: "runs", OS: "linux"}}}
	list.DockerImageMetadata.Raw = []byte(`{"Config": {"Labels": {"of": "runs"}}}`)
	stream := &imagev1.ImageStream{}
	stream.Name = "db-apb"
	stream.Status.Tags = []imagev1.NamedTagEventList{{Tag: "latest", Items: []imagev1.TagEvent{{Image: "list", DockerImageReference: "example.test/db-apb@list"}}}}

	from := &streams{
		live:     streamImages{byName: map[string]imagev1.Image{"db-apb@list": list}},
		registry: &config.Registry{Tag: "latest"},
		found:    map[string]*imagev1.ImageStream{"openshift/db-apb": stream},
	}
	image, labels, err := from.inspect(t.Context(), "openshift/db-apb")
	if err != nil || image != "example.test/db-apb@list" || labels["of"] != "runs" {
		t.Errorf("got %q, %v, %v", image, labels, err)
	}
}
