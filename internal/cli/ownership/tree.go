// Package ownership holds the commands that act on an object together with what
// it owns: replace, delete and tree.
package ownership

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/cli-runtime/pkg/resource"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"

	"github.com/slipway-project/slipway/internal/domain/ownership"
)

// NewTree returns tree.
func NewTree(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var files resource.FilenameOptions
	cmd := &cobra.Command{
		Use:   "tree (TYPE/NAME | TYPE [NAME] | -f FILE)",
		Short: "Show an object with all that it owns",
		Example: `  # A deployment config, its replication controllers and their pods
  slipway tree dc/web

  # All that a project holds
  slipway tree project/shop`,
		ValidArgsFunction: completion.ResourceTypeAndNameCompletionFunc(f),
		RunE: func(cmd *cobra.Command, args []string) error {
			builder, err := build(f, &files)
			if err != nil {
				return err
			}
			infos, err := builder.ResourceTypeOrNameArgs(true, args...).Latest().Do().Infos()
			if err != nil {
				return err
			}
			if len(infos) == 0 {
				fmt.Fprintln(streams.ErrOut, "No resources found")
			}
			return show(cmd.Context(), f, streams, infos, nil)
		},
	}
	cmdutil.AddFilenameOptionFlags(cmd, &files, "that names the objects")
	return cmd
}

func build(f cmdutil.Factory, files *resource.FilenameOptions) (*resource.Builder, error) {
	namespace, explicit, err := f.ToRawKubeConfigLoader().Namespace()
	return f.NewBuilder().Unstructured().ContinueOnError().NamespaceParam(namespace).DefaultNamespace().FilenameParam(explicit, files).Flatten(), err
}

// show prints the trees of live objects, with each one's fate if there is an operation.
func show(ctx context.Context, f cmdutil.Factory, streams genericiooptions.IOStreams, infos []*resource.Info, op *operation) error {
	if len(infos) == 0 {
		return nil
	}
	var roots []*ownership.Node
	for _, info := range infos {
		obj, err := meta.Accessor(info.Object)
		if err != nil {
			return err
		}
		roots = append(roots, &ownership.Node{
			ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), CreationTimestamp: obj.GetCreationTimestamp()},
			Kind:       info.Mapping.GroupVersionKind.GroupKind(), Resource: info.Mapping.Resource.GroupResource(),
		})
	}
	config, err := f.ToRESTConfig()
	if err != nil {
		return err
	}
	g, err := ownership.Load(ctx, config, roots)
	if err != nil {
		return err
	}
	heading, last := "AGE", func(n *ownership.Node) string { return duration.HumanDuration(time.Since(n.CreationTimestamp.Time)) }
	if op != nil {
		heading, last = "WOULD BE", fates(g, roots, *op)
	}
	if err := printTrees(g, streams.Out, roots, heading, last); err != nil {
		return err
	}
	if len(g.Unseen) > 0 {
		fmt.Fprintln(streams.ErrOut, "Left out, as they could not be listed:", strings.Join(g.Unseen, ", "))
	}
	return nil
}

func printTrees(g *ownership.Graph, out io.Writer, roots []*ownership.Node, heading string, last func(*ownership.Node) string) error {
	table := printers.GetNewTabWriter(out)
	fmt.Fprintf(table, "NAME\tSTATUS\t%s\n", heading)
	var walk func(n *ownership.Node, ancestors []types.UID, branch, stem, namespace string)
	walk = func(n *ownership.Node, ancestors []types.UID, branch, stem, namespace string) {
		name := n.String()
		if n.Namespace != "" && n.Namespace != namespace {
			name += " in " + n.Namespace
		}
		fmt.Fprintf(table, "%s%s\t%s\t%s\n", branch, name, printers.EscapeTerminal(cmp.Or(n.Status, "-")), last(n))
		if slices.Contains(ancestors, n.UID) {
			return // Owner references can form a circle.
		}
		if namespace = n.Namespace; n.IsNamespace() {
			namespace = n.Name
		}
		dependents := g.Dependents(n)
		for i, dependent := range dependents {
			twig, rest := "├─ ", "│  "
			if i == len(dependents)-1 {
				twig, rest = "└─ ", "   "
			}
			walk(dependent, append(ancestors, n.UID), stem+twig, stem+rest, namespace)
		}
	}
	for _, root := range roots {
		walk(cmp.Or(g.ByUID[root.UID], root), nil, "", "", roots[0].Namespace)
	}
	return table.Flush()
}
