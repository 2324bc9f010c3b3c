package ownership

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Deleted returns what goes with the roots. It follows the garbage collector: an object goes once all of its
// owners have gone, unless the roots orphan what they own.
func (g *Graph) Deleted(roots []*Node, orphans bool) map[types.UID]bool {
	gone := map[types.UID]bool{}
	var queue []*Node
	remove := func(n *Node) {
		if !gone[n.UID] {
			gone[n.UID], queue = true, append(queue, n)
		}
	}
	for _, root := range roots {
		gone[root.UID] = true
	}
	for _, root := range roots {
		if !orphans {
			queue = append(queue, root)
		}
		for _, n := range g.Nodes {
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
