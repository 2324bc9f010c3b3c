// Package ownership finds what depends on an object, and so what goes when it is deleted.
package ownership

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	appsv1 "github.com/openshift/api/apps/v1"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// A Node is one object.
type Node struct {
	metav1.ObjectMeta
	Kind     schema.GroupKind
	Resource schema.GroupResource
	Status   string
}

func (n *Node) String() string { return strings.ToLower(n.Kind.Kind) + "/" + n.Name }

// IsNamespace reports whether n is a namespace or a project.
func (n *Node) IsNamespace() bool {
	return n.Resource.String() == "namespaces" || n.Resource.String() == "projects.project.openshift.io"
}

func (n *Node) isDefinition() bool {
	return n.Resource.String() == "customresourcedefinitions.apiextensions.k8s.io"
}

// holds reports whether other cannot exist without n, whatever its owners.
func (n *Node) holds(other *Node) bool {
	return n.IsNamespace() && other.Namespace == n.Name || n.isDefinition() && other.Resource.String() == n.Name
}

// A Graph is the objects that may depend on some roots.
type Graph struct {
	// Nodes are sorted.
	Nodes []*Node
	ByUID map[types.UID]*Node
	owned map[types.UID][]*Node
	// Unseen names the resources that could not be listed.
	Unseen []string
}

func newGraph(nodes []*Node) *Graph {
	slices.SortFunc(nodes, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(a.Kind.Kind, b.Kind.Kind), cmp.Compare(a.Kind.Group, b.Kind.Group), cmp.Compare(a.Namespace, b.Namespace),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	g := &Graph{ByUID: map[types.UID]*Node{}, owned: map[types.UID][]*Node{}}
	for _, n := range nodes {
		if g.ByUID[n.UID] != nil {
			continue // Two APIs serve the same object.
		}
		g.Nodes, g.ByUID[n.UID] = append(g.Nodes, n), n
		for _, owner := range n.OwnerReferences {
			g.owned[owner.UID] = append(g.owned[owner.UID], n)
		}
	}
	return g
}

// Dependents returns what n owns, and what it holds that no owner within it accounts for.
func (g *Graph) Dependents(n *Node) []*Node {
	found := slices.Clone(g.owned[n.UID])
	if !n.IsNamespace() && !n.isDefinition() {
		return found
	}
	for _, other := range g.Nodes {
		if n.holds(other) && !slices.ContainsFunc(other.OwnerReferences, func(ref metav1.OwnerReference) bool {
			owner := g.ByUID[ref.UID]
			return ref.UID == n.UID || owner != nil && n.holds(owner)
		}) {
			found = append(found, other)
		}
	}
	return found
}

// Load lists, as the garbage collector does, every kind that could depend on the roots.
func Load(ctx context.Context, config *rest.Config, roots []*Node) (*Graph, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{} // Some of the kinds are deprecated.
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}

	lists, err := server.ServerPreferredResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, err
	}
	var unseen []string
	for version := range failed {
		unseen = append(unseen, version.Group)
	}

	var (
		mu    sync.Mutex
		nodes []*Node
		group errgroup.Group
	)
	group.SetLimit(8)
	namespaces := namespacesOf(roots)
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch", "delete"}}, lists) {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, api := range list.APIResources {
			// Events are noise, and the platform's records are its other objects over again.
			if api.Name == "events" || version.Group == "records.slipway.internal" {
				continue
			}
			for _, namespace := range namespaces {
				if !api.Namespaced && namespace != "" {
					continue
				}
				group.Go(func() error {
					found, err := listNodes(ctx, server.RESTClient(), version, api, namespace)
					mu.Lock()
					defer mu.Unlock()
					if nodes = append(nodes, found...); err != nil && !apierrors.IsNotFound(err) {
						unseen = append(unseen, api.Name)
					}
					return nil
				})
			}
		}
	}
	_ = group.Wait() // A kind that cannot be listed is reported with the tree.
	g := newGraph(nodes)
	slices.Sort(unseen)
	g.Unseen = slices.Compact(unseen)
	return g, nil
}

// namespacesOf returns where the roots' dependents can be. The empty name is the whole cluster.
func namespacesOf(roots []*Node) []string {
	var names []string
	for _, root := range roots {
		switch {
		case root.IsNamespace():
			names = append(names, root.Name)
		case root.Namespace == "":
			return []string{""}
		default:
			names = append(names, root.Namespace)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// listNodes asks for a table, which has each object's metadata and status but not its contents.
func listNodes(ctx context.Context, server rest.Interface, version schema.GroupVersion, api metav1.APIResource, namespace string) ([]*Node, error) {
	prefix := path.Join("/apis", version.String())
	if version.Group == "" {
		prefix = path.Join("/api", version.Version)
	}
	body, err := server.Get().AbsPath(prefix).NamespaceIfScoped(namespace, namespace != "").Resource(api.Name).
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var table struct {
		ColumnDefinitions []metav1.TableColumnDefinition
		Rows              []struct {
			Cells  []any
			Object metav1.PartialObjectMetadata
		}
	}
	if err := json.Unmarshal(body, &table); err != nil {
		return nil, err
	}
	column := slices.IndexFunc(table.ColumnDefinitions, func(c metav1.TableColumnDefinition) bool { return strings.EqualFold(c.Name, "status") })
	var nodes []*Node
	for _, row := range table.Rows {
		n := &Node{ObjectMeta: row.Object.ObjectMeta, Kind: version.WithKind(api.Kind).GroupKind(), Resource: version.WithResource(api.Name).GroupResource()}
		switch {
		case n.DeletionTimestamp != nil:
			n.Status = "Terminating"
		case column >= 0 && column < len(row.Cells) && row.Cells[column] != nil:
			n.Status = fmt.Sprint(row.Cells[column])
		default:
			n.Status = n.Annotations[appsv1.DeploymentStatusAnnotation]
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}
