package platform

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-project/slipway/internal/install"
)

// setup installs a platform that runs beside the cluster, with an administrator's credentials.
// A nil setup does nothing: the platform was installed by someone else.
type setup struct {
	cluster *install.Cluster
	render  func() ([]install.Object, error)
}

func newSetup(kubeconfig string, contents install.Contents, endpoint func() (install.Endpoint, error)) (*setup, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("reading the setup kubeconfig: %w", err)
	}
	cluster, err := install.Connect(config)
	if err != nil {
		return nil, err
	}
	started := time.Now().UTC().Format(time.RFC3339Nano)
	render := func() ([]install.Object, error) {
		at, err := endpoint()
		if err != nil {
			return nil, err
		}
		objects, err := install.Render(contents, at)
		for _, obj := range objects {
			if obj.GetKind() == "APIService" {
				// A change makes kube-apiserver try the platform now, and not after its back-off.
				obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{"slipway.internal/started": started}))
			}
		}
		return objects, err
	}
	return &setup{cluster: cluster, render: render}, nil
}

func (s *setup) apply(ctx context.Context, objects []install.Object, stages ...install.Stage) error {
	if s == nil {
		return nil
	}
	return s.cluster.Apply(ctx, install.Only(objects, stages...))
}
