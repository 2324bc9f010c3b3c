package ownership

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/domain/ownership"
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
func fates(g *ownership.Graph, roots []*ownership.Node, op operation) func(*ownership.Node) string {
	isRoot := map[types.UID]*ownership.Node{}
	for _, root := range roots {
		isRoot[root.UID] = root
	}
	var gone map[types.UID]bool
	if op.deletes {
		gone = g.Deleted(roots, op.orphans)
	}
	return func(n *ownership.Node) string {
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
			case op.creates && slices.Contains(adopters, root.Kind.String()):
				return "orphaned, then adopted"
			default:
				return "orphaned"
			}
		}
		return "kept"
	}
}
