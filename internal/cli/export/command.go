// Package export is `slipway export`, which prints a project as manifests for another cluster.
package export

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

type options struct {
	genericiooptions.IOStreams

	output, selector string
	secrets          bool
}

// New makes `slipway export`.
func New(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	o := &options{IOStreams: streams}
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print a project as manifests that apply to another cluster",
		Long: "Print what people have put in the project, without what the cluster made or filled in.\n" +
			"The values of Secrets are left out unless you ask for them. Images and the contents of volumes are not exported.",
		Example: "  slipway export > shop.yaml\n  slipway export -n shop --include-secrets | oc --context production apply -f -",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), f) },
	}
	cmd.Flags().StringVarP(&o.output, "output", "o", "yaml", "json or yaml")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "only the objects with these labels, as in app=web")
	cmd.Flags().BoolVar(&o.secrets, "include-secrets", false, "also print the values of Secrets, routes' keys and webhooks' secrets")
	return cmd
}

func (o *options) run(ctx context.Context, f cmdutil.Factory) error {
	printer, err := new(genericclioptions.JSONYamlPrintFlags).ToPrinter(o.output)
	if err != nil {
		return fmt.Errorf("-o must be json or yaml, not %q", o.output)
	}
	project, _, err := f.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return err
	}

	stored, err := o.read(ctx, f, project)
	if err != nil {
		return err
	}

	c := cleaner{project: project, secrets: o.secrets, warn: o.warn}
	var objects []manifest.Object
	for _, obj := range stored {
		if written(obj) && c.clean(obj) {
			objects = append(objects, manifest.Object{Unstructured: obj})
		}
	}
	slices.SortStableFunc(objects, func(a, b manifest.Object) int {
		return cmp.Or(cmp.Compare(rank(a.GetKind()), rank(b.GetKind())), cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return printer.PrintObj(manifest.List(objects), o.Out)
}

// rank puts what others refer to before them.
func rank(kind string) int {
	first := []string{"ServiceAccount", "Role", "RoleBinding", "Secret", "ConfigMap", "PersistentVolumeClaim", "ImageStream", "Service", "ServiceBroker", "ServiceInstance"}
	if i := slices.Index(first, kind); i >= 0 {
		return i
	}
	return len(first)
}

func (o *options) warn(format string, args ...any) {
	fmt.Fprintf(o.ErrOut, "Warning: "+format+"\n", args...)
}

// read returns the project's objects of every kind that people write. An API that is down fails it, since the export would lack its objects.
func (o *options) read(ctx context.Context, f cmdutil.Factory, project string) (all []*unstructured.Unstructured, err error) {
	config, err := f.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NoWarnings{} // Of deprecated kinds that the project may not even have.
	finder, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}

	if _, err := objects.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).Get(ctx, project, metav1.GetOptions{}); err != nil {
		return nil, err
	}
	served, err := finder.ServerPreferredNamespacedResources()
	if err != nil {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "create"}}, served))
	if err != nil {
		return nil, err
	}

	var unread []string
	for resource := range resources {
		if derived(resource.GroupResource()) {
			continue
		}
		list, err := objects.Resource(resource).Namespace(project).List(ctx, metav1.ListOptions{LabelSelector: o.selector})
		if apierrors.IsForbidden(err) {
			unread = append(unread, resource.GroupResource().String())
			continue
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
		for i := range list.Items {
			all = append(all, &list.Items[i])
		}
	}

	if slices.Sort(unread); len(unread) > 0 {
		o.warn("you may not list these, so any that the project has are left out: %s", strings.Join(unread, ", "))
	}
	return all, nil
}
