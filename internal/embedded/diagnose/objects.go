package diagnose

import (
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// leftOut are the groups and resources that are about tokens, that repeat others, or that are large and always the same.
var leftOut = []string{
	"oauth.openshift.io", "records.slipway.internal", "events.k8s.io", "authorization.openshift.io",
	"customresourcedefinitions", "imagestreamtags", "imagetags", "componentstatuses",
}

type api struct {
	kube    kubernetes.Interface
	dynamic dynamic.Interface
}

// learnSecrets connects as the administrator, whoever has logged in since, and teaches the redactor every Secret.
func (r *report) learnSecrets(ctx context.Context) (*api, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: r.dir.Kubeconfig()},
		&clientcmd.ConfigOverrides{CurrentContext: datadir.AdminContext},
	).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout, config.QPS, config.WarningHandler = patience, -1, rest.NoWarnings{}
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}

	secrets, err := kube.CoreV1().Secrets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var values []string
	for _, secret := range secrets.Items {
		for _, value := range secret.Data {
			values = append(values, string(value))
		}
	}
	r.redactor = newRedactor(values)

	return &api{kube, dynamic.NewForConfigOrDie(config)}, nil // The same config has just made a client.
}

func (r *report) addObjects(ctx context.Context, api *api) {
	lists, err := api.kube.Discovery().ServerPreferredResources()
	r.note("the objects of some APIs", err)

	var writing sync.Mutex
	var group errgroup.Group
	group.SetLimit(8)
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, lists) {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, found := range list.APIResources {
			if slices.Contains(leftOut, version.Group) || slices.Contains(leftOut, found.Name) {
				continue
			}
			resource := version.WithResource(found.Name)
			group.Go(func() error {
				text, err := r.listObjects(ctx, api.dynamic.Resource(resource))

				writing.Lock()
				defer writing.Unlock()
				r.note(resource.GroupResource().String(), err)
				if text != "" {
					r.add("objects/"+resource.GroupResource().String()+".yaml", text)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // Failures are noted.
}

func (r *report) listObjects(ctx context.Context, resource dynamic.ResourceInterface) (string, error) {
	var text strings.Builder
	for options := (metav1.ListOptions{Limit: 500}); ; {
		page, err := resource.List(ctx, options)
		if err != nil {
			return text.String(), err
		}
		for _, item := range page.Items {
			document, err := yaml.Marshal(r.redactor.value(item.Object))
			if err != nil {
				return text.String(), err
			}
			text.WriteString("---\n" + string(document))
		}

		if options.Continue = page.GetContinue(); options.Continue == "" {
			return text.String(), nil
		}
	}
}

// addNodeStatistics adds what the kubelet measures: the use of disk, memory and processes, by node and by pod.
func (r *report) addNodeStatistics(ctx context.Context, api *api) {
	nodes, err := api.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		r.note("the node's statistics", err)
		return
	}
	for _, node := range nodes.Items {
		summary, err := api.kube.CoreV1().RESTClient().Get().Resource("nodes").Name(node.Name).SubResource("proxy").Suffix("stats", "summary").DoRaw(ctx)
		r.note("the node's statistics", err)
		if err == nil {
			r.add("node/"+node.Name+".json", string(summary))
		}
	}
}
