package access

import (
	"context"
	"errors"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/rbac"
	"github.com/slipway-project/slipway/osb"
)

// RequireRole refuses a user who lacks, in a namespace, any right that a ClusterRole would give there.
//
// A role has hundreds of rights. Those that the user's own bindings cover are settled from the cached
// policy, and the API server is asked about the rest.
func RequireRole(ctx context.Context, c client.Client, policy *rbac.Policy, user *osb.User, namespace, name string) error {
	err := Require(ctx, c, user, Act{Namespace: namespace, Verb: "*", Group: "*", Resource: "*"})
	if !errors.Is(err, ErrForbidden) {
		return err
	}
	role := &rbacv1.ClusterRole{}
	if err := c.Get(ctx, client.ObjectKey{Name: name}, role); apierrors.IsNotFound(err) {
		return ErrForbidden.Describe("the ClusterRole %q, which bundles run with, does not exist", name)
	} else if err != nil {
		return err
	}
	if len(role.Rules) == 0 {
		// Kubernetes fills in an aggregated role some time after it starts.
		return fmt.Errorf("the ClusterRole %q has no rules yet", name)
	}
	held := policy.RulesOf(infoOf(user), namespace)
	_, uncovered := validation.Covers(held, role.Rules)
	var acts []Act
	for _, rule := range uncovered {
		if len(rule.Resources) == 0 {
			continue // A RoleBinding gives no URLs.
		}
		act := Act{Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Name: strings.Join(rule.ResourceNames, "")}
		act.Resource, act.Subresource, _ = strings.Cut(rule.Resources[0], "/")
		acts = append(acts, act)
	}
	err = Require(ctx, c, user, acts...)
	if refusal, ok := errors.AsType[*osb.Error](err); ok {
		return refusal.Describe("a bundle runs with the role %q, so its requester needs that role too: %s", name, refusal.Description)
	}
	return err
}
