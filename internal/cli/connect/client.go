package connect

import (
	"fmt"

	appsv1 "github.com/openshift/api/apps/v1"
	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	projectv1 "github.com/openshift/api/project/v1"
	routev1 "github.com/openshift/api/route/v1"
	templatev1 "github.com/openshift/api/template/v1"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	kubescheme "k8s.io/client-go/kubernetes/scheme"
	kubectlscheme "k8s.io/kubectl/pkg/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/scheme"
)

var aggregatedKinds = runtime.NewSchemeBuilder(appsv1.Install, buildv1.Install, imagev1.Install, projectv1.Install, routev1.Install, templatev1.Install)

// teachKubectlOurKinds leaves the catalog out: kubectl sends strategic patches for the kinds that it knows, and CRDs refuse them.
func teachKubectlOurKinds() {
	utilruntime.Must(aggregatedKinds.AddToScheme(kubectlscheme.Scheme))
	utilruntime.Must(aggregatedKinds.AddToScheme(kubescheme.Scheme)) // port-forward uses this one.
}

// Client is a typed client of the configured cluster.
type Client struct {
	client.WithWatch
	// Namespace is the current project. Requests are not limited to it.
	Namespace string
}

// NewClient fails if the cluster does not serve the kind that the caller is about to use.
func NewClient(getter genericclioptions.RESTClientGetter, needed schema.GroupVersionKind) (*Client, error) {
	config, err := getter.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	namespace, _, err := getter.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	mapper, err := getter.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	if _, err := mapper.RESTMapping(needed.GroupKind(), needed.Version); meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster at %s does not serve %s: Slipway is not installed there, or that part of it is removed or down", config.Host, needed.Group)
	} else if err != nil {
		return nil, err
	}
	typed, err := client.NewWithWatch(config, client.Options{Scheme: scheme.All(), Mapper: mapper})
	return &Client{WithWatch: typed, Namespace: namespace}, err
}

// RunE makes a command's RunE of what it does with a client from NewClient.
func RunE(getter genericclioptions.RESTClientGetter, needed schema.GroupVersionKind, run func(*cobra.Command, *Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := NewClient(getter, needed)
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

// Key names an object of the current project.
func (c *Client) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: name}
}
