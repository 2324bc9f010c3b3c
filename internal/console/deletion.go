package console

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	projectv1 "github.com/openshift/api/project/v1"
	templatev1 "github.com/openshift/api/template/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/newapp"
	"github.com/slipway-project/slipway/internal/domain/ownership"
)

// A question is what a visitor confirms before something is lost.
type question struct {
	Text, Verb, Back string
	// Gone lists all that goes, and Notes say what else to know.
	Gone  []kindGroup
	Notes []string
	// Action is where the answer goes, with the Fields. The default is the question's own address.
	Action string
	Fields url.Values
	// Other leads to another way of doing it, if there is one, and OtherLabel names that.
	Other, OtherLabel string
}

// A kindGroup is the objects of one kind.
type kindGroup struct {
	Kind  string
	Nodes []*ownership.Node
}

func byKind(nodes []*ownership.Node) []kindGroup {
	var groups []kindGroup
	for _, n := range nodes {
		i := slices.IndexFunc(groups, func(g kindGroup) bool { return g.Kind == n.Kind.Kind })
		if i < 0 {
			i, groups = len(groups), append(groups, kindGroup{Kind: n.Kind.Kind})
		}
		groups[i].Nodes = append(groups[i].Nodes, n)
	}
	return groups
}

func (v *visit) confirm(title string, q question) error {
	v.address = "" // A question stays as it was asked.
	q.Back = cmp.Or(q.Back, path.Dir(v.r.URL.EscapedPath()))
	return v.show("question", title, q)
}

// graph returns all of the project's objects that the visitor may list, by the rule that `slipway tree` uses.
func (v *visit) graph() (*ownership.Graph, error) {
	if err := v.client.Get(v.ctx(), client.ObjectKey{Name: v.project}, &projectv1.Project{}); err != nil {
		return nil, err
	}
	inProject := &ownership.Node{ObjectMeta: metav1.ObjectMeta{Namespace: v.project}}
	return ownership.Load(v.ctx(), v.config, []*ownership.Node{inProject})
}

func nodesWhere(g *ownership.Graph, matches func(*ownership.Node) bool) []*ownership.Node {
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *ownership.Node) bool { return !matches(n) })
}

// goneWith lists the roots, and then all that goes with them.
func goneWith(g *ownership.Graph, roots []*ownership.Node) []kindGroup {
	// Two controllers remove objects that have no owner reference.
	followers := nodesWhere(g, func(n *ownership.Node) bool {
		return slices.ContainsFunc(roots, func(root *ownership.Node) bool {
			return n.Labels[templatev1.TemplateInstanceOwner] == string(root.UID) ||
				root.Resource.String() == "services" && n.Resource.String() == "endpoints" && n.Name == root.Name
		})
	})

	gone := g.Deleted(slices.Concat(roots, followers), false)
	rest := nodesWhere(g, func(n *ownership.Node) bool { return gone[n.UID] && !slices.Contains(roots, n) })
	return byKind(slices.Concat(roots, rest))
}

// deletionOf asks about deleting the roots. The answer names them by UID, so nothing goes that was not listed.
func deletionOf(g *ownership.Graph, roots []*ownership.Node) question {
	q := question{Verb: "Delete", Gone: goneWith(g, roots), Fields: url.Values{}}
	for _, root := range roots {
		q.Fields.Add("object", root.Resource.String()+"/"+root.Name+"/"+string(root.UID))
	}
	return q
}

// findForDeletion returns the project's graph, and in it the visit's object.
func (v *visit) findForDeletion(resource string) (*ownership.Graph, *ownership.Node, error) {
	if err := v.require(v.project, "delete", resource); err != nil {
		return nil, nil, err
	}
	obj, err := v.getObject(resource, v.name)
	if err != nil {
		return nil, nil, err
	}
	g, err := v.graph()
	if err != nil {
		return nil, nil, err
	}

	named := &ownership.Node{
		ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: v.name, UID: obj.GetUID()},
		Kind:       obj.GroupVersionKind().GroupKind(), Resource: schema.ParseGroupResource(resource),
	}
	return g, cmp.Or(g.ByUID[obj.GetUID()], named), nil
}

func (v *visit) confirmObjectDeletion() error {
	g, root, err := v.findForDeletion(v.r.PathValue("resource"))
	if err != nil {
		return err
	}

	q := deletionOf(g, []*ownership.Node{root})
	q.Back = v.pageOf(root.Resource.String(), root.Name)
	if root.Kind.Kind == "PersistentVolumeClaim" {
		q.Notes = []string{"The volume's data goes with its claim, unless the volume's reclaim policy is Retain."}
	}
	if owner := metav1.GetControllerOfNoCopy(root); owner != nil {
		q.Notes = append(q.Notes, "Its "+owner.Kind+", "+owner.Name+", may make another.")
	}
	return v.confirm("Delete "+v.name+"?", q)
}

// confirmAppDeletion takes in what was made together with the app, unless the visitor asks to keep that.
func (v *visit) confirmAppDeletion() error {
	g, root, err := v.findForDeletion(v.kind.Resource)
	if err != nil {
		return err
	}
	companions := nodesWhere(g, func(n *ownership.Node) bool {
		// Endpoints and builds copy the labels of what they are made from.
		made := n.Labels[newapp.Label] == v.name && len(n.OwnerReferences) == 0 && n.Resource.String() != "endpoints"
		return made && n != root && root.Labels[newapp.Label] == v.name
	})

	q := deletionOf(g, []*ownership.Node{root})
	switch {
	case len(companions) == 0:
	case v.r.Form.Has("alone"):
		q.Other, q.OtherLabel = v.r.URL.Path, "Also delete what was made with it"
	default:
		q = deletionOf(g, append([]*ownership.Node{root}, companions...))
		q.Other, q.OtherLabel = "?alone", "Delete only the "+root.Kind.Kind
	}
	q.Notes = []string{"Everything else in the project stays."}
	return v.confirm("Delete "+v.name+"?", q)
}

func (v *visit) deleteConfirmed() error {
	for _, named := range v.r.PostForm["object"] {
		parts := strings.Split(named, "/")
		if len(parts) != 3 {
			return badRequest("The form is damaged.")
		}
		obj, err := v.emptyObject(parts[0])
		if err != nil {
			return err
		}

		obj.SetNamespace(v.project)
		obj.SetName(parts[1])
		same := client.Preconditions{UID: new(types.UID(parts[2]))}
		// By default a job and a replication controller would leave their pods.
		if err := v.client.Delete(v.ctx(), obj, same, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}

	if resource := v.r.PathValue("resource"); resource != "" && resource != "pods" {
		return v.goTo(v.base(), "resources")
	}
	return v.goTo(v.base())
}

func (v *visit) confirmProjectDeletion() error {
	g, err := v.graph()
	if err != nil {
		return err
	}

	q := question{Verb: "Delete", Gone: byKind(g.Nodes), Notes: []string{"The data of its services and volumes goes too."}}
	if len(g.Unseen) > 0 {
		q.Notes = append(q.Notes, "So does anything of the kinds that you cannot list: "+strings.Join(g.Unseen, ", ")+".")
	}
	return v.confirm("Delete the project "+v.project+"?", q)
}

func (v *visit) deleteProject() error {
	if err := v.client.Delete(v.ctx(), &projectv1.Project{ObjectMeta: metav1.ObjectMeta{Name: v.project}}); client.IgnoreNotFound(err) != nil {
		return err
	}
	return v.goTo("/")
}
