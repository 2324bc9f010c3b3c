package offer

import (
	"context"
	"encoding/json"
	"fmt"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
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
	event := imageutil.LatestTaggedImage(stream, s.registry.Tag)
	if event == nil {
		return "", nil, errNoTag
	}

	// For a manifest list, the API gives the configuration of the entry that the cluster would run.
	found := &imagev1.ImageStreamImage{}
	err := s.live.Get(ctx, client.ObjectKey{Namespace: stream.Namespace, Name: stream.Name + "@" + event.Image}, found)
	var metadata struct {
		Config struct{ Labels map[string]string }
	}
	if raw := found.Image.DockerImageMetadata.Raw; err == nil && len(raw) > 0 {
		err = json.Unmarshal(raw, &metadata)
	}
	return imagestream.PullSpec(stream, s.registry.Tag, *event), metadata.Config.Labels, err
}
