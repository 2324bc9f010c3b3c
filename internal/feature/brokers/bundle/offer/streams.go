package offer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
)

// streams is the image streams of some projects.
type streams struct {
	live     client.Reader
	registry *config.Registry
	found    map[string]*imagev1.ImageStream
}

func (s *streams) repositories(ctx context.Context) ([]string, error) {
	var names []string
	s.found = map[string]*imagev1.ImageStream{}
	for _, namespace := range s.registry.Namespaces {
		list := &imagev1.ImageStreamList{}
		if err := s.live.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return nil, fmt.Errorf("listing the image streams of %s: %w", namespace, err)
		}
		for i, stream := range list.Items {
			name := namespace + "/" + stream.Name
			names, s.found[name] = append(names, name), &list.Items[i]
		}
	}
	return names, nil
}

func (s *streams) inspect(ctx context.Context, repository string) (string, map[string]string, error) {
	stream := s.found[repository]
	tags := stream.Status.Tags
	i := slices.IndexFunc(tags, func(t imagev1.NamedTagEventList) bool { return t.Tag == s.registry.Tag && len(t.Items) > 0 })
	if i < 0 {
		return "", nil, errNoTag
	}
	image, err := s.image(ctx, stream, tags[i].Items[0].Image)
	if err == nil && len(image.DockerImageManifests) > 0 {
		// A list has no labels of its own, and its members share theirs.
		image, err = s.image(ctx, stream, image.DockerImageManifests[0].Digest)
	}
	var metadata struct {
		Config struct{ Labels map[string]string }
	}
	if err == nil && len(image.DockerImageMetadata.Raw) > 0 {
		err = json.Unmarshal(image.DockerImageMetadata.Raw, &metadata)
	}
	reference, _ := imageutil.ResolveLatestTaggedImage(stream, s.registry.Tag)
	return reference, metadata.Config.Labels, err
}

func (s *streams) image(ctx context.Context, stream *imagev1.ImageStream, digest string) (*imagev1.Image, error) {
	found := &imagev1.ImageStreamImage{}
	return &found.Image, s.live.Get(ctx, client.ObjectKey{Namespace: stream.Namespace, Name: stream.Name + "@" + digest}, found)
}
