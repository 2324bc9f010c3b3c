// Package deployconfig teaches kubectl's commands about deployment configs, and
// adds the rollout commands that only they have.
package deployconfig

import (
	"context"
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/scheme"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

// configs reaches deployment configs and what they own.
type configs struct {
	apps rest.Interface
	kube kubernetes.Interface
}

func newConfigs(getter genericclioptions.RESTClientGetter) (*configs, error) {
	config, err := getter.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &appsv1.GroupVersion, scheme.Codecs.WithoutConversion()
	apps, err := rest.RESTClientFor(config)
	return &configs{apps: apps, kube: kube}, err
}

func (c *configs) request(verb, namespace, name string) *rest.Request {
	return c.apps.Verb(verb).Namespace(namespace).Resource("deploymentconfigs").Name(name)
}

func receive(ctx context.Context, request *rest.Request) (*appsv1.DeploymentConfig, error) {
	dc := &appsv1.DeploymentConfig{}
	return dc, request.Do(ctx).Into(dc)
}

// load returns a config and its revisions, oldest first.
func (c *configs) load(ctx context.Context, namespace, name string) (*appsv1.DeploymentConfig, []*rollout.Revision, error) {
	dc, err := receive(ctx, c.request("GET", namespace, name))
	if err != nil {
		return nil, nil, err
	}
	list, err := c.kube.CoreV1().ReplicationControllers(namespace).List(ctx, metav1.ListOptions{LabelSelector: appsutil.ConfigSelector(name).String()})
	if err != nil {
		return nil, nil, err
	}
	return dc, rollout.History(dc, list.Items), nil
}

func find(history []*rollout.Revision, number int64) (*rollout.Revision, error) {
	if i := slices.IndexFunc(history, func(r *rollout.Revision) bool { return r.Number == number }); i >= 0 {
		return history[i], nil
	}
	return nil, fmt.Errorf(`there is no revision %d; "slipway rollout history" lists those that are kept`, number)
}

func errPaused(dc *appsv1.DeploymentConfig) error {
	return fmt.Errorf(`deployment config %q is paused; run "slipway rollout resume dc/%s" first`, dc.Name, dc.Name)
}
