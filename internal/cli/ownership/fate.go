package ownership

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// An operation is what a command does to its roots.
type operation struct {
	// deletes is false for an update in place.
	deletes bool
	orphans bool
	// creates is true if the roots are made again.
	creates bool
}

// adopters take back, by their labels, what an earlier owner of the same name has left.
var adopters = []string{
	"DeploymentConfig.apps.openshift.io", "ReplicationController",
	"Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps", "DaemonSet.apps",
}

// fates returns a function that says what the operation does to an object.
func (g *graph) fates(roots []*node, op operation) func(*node) string {
	isRoot := map[types.UID]*node{}
	for _, root := range roots {
		isRoot[root.UID] = root
	}
	gone := g.deleted(roots, op)
	return func(n *node) string {
		switch {
		case isRoot[n.UID] != nil && !op.deletes:
			return "updated in place"
		case isRoot[n.UID] != nil && op.creates:
			return "deleted, then created again"
		case gone[n.UID]:
			return "deleted"
		}
		for _, ref := range n.OwnerReferences {
			switch root := isRoot[ref.UID]; {
			case !gone[ref.UID]:
			case root == nil || !op.orphans:
				return "kept: it has another owner"
			case op.creates && slices.Contains(adopters, root.kind.String()):
				return "orphaned, then adopted"
			default:
				return "orphaned"
			}
		}
		return "kept"
	}
}

// deleted follows the garbage collector: an object goes once all of its owners have gone.
func (g *graph) deleted(roots []*node, op operation) map[types.UID]bool {
	gone := map[types.UID]bool{}
	if !op.deletes {
		return gone
	}
	var queue []*node
	remove := func(n *node) {
		if !gone[n.UID] {
			gone[n.UID], queue = true, append(queue, n)
		}
	}
	for _, root := range roots {
		gone[root.UID] = true
	}
	for _, root := range roots {
		if !op.orphans {
			queue = append(queue, root)
		}
		for _, n := range g.nodes {
			if root.holds(n) {
				remove(n)
			}
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, n := range g.owned[queue[0].UID] {
			if !slices.ContainsFunc(n.OwnerReferences, func(ref metav1.OwnerReference) bool { return !gone[ref.UID] }) {
				remove(n)
			}
		}
	}
	return gone
}
