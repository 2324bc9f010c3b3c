package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
// A role has hundreds of rights. Those that the user's own bindings cover are settled from roles, which
// may be a cache, and the API server is asked about the rest.
func RequireRole(ctx context.Context, c client.Client, roles client.Reader, user *osb.User, namespace, name string) error {
	err := Require(ctx, c, user, Act{Namespace: namespace, Verb: "*", Group: "*", Resource: "*"})
	if !errors.Is(err, ErrForbidden) {
		return err
	}
	role := &rbacv1.ClusterRole{}
	if err := roles.Get(ctx, client.ObjectKey{Name: name}, role); apierrors.IsNotFound(err) {
		return ErrForbidden.Describe("the ClusterRole %q, which bundles run with, does not exist", name)
	} else if err != nil {
		return err
	}
	if len(role.Rules) == 0 {
		// Kubernetes fills in an aggregated role some time after it starts.
		return fmt.Errorf("the ClusterRole %q has no rules yet", name)
	}
	held, err := rulesOf(ctx, roles, user, namespace)
	if err != nil {
		return fmt.Errorf("reading the requester's roles: %w", err)
	}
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

func rulesOf(ctx context.Context, roles client.Reader, user *osb.User, namespace string) ([]rbacv1.PolicyRule, error) {
	local, global := &rbacv1.RoleBindingList{}, &rbacv1.ClusterRoleBindingList{}
	if err := errors.Join(roles.List(ctx, local, client.InNamespace(namespace)), roles.List(ctx, global)); err != nil {
		return nil, err
	}
	for _, b := range global.Items {
		local.Items = append(local.Items, rbacv1.RoleBinding{Subjects: b.Subjects, RoleRef: b.RoleRef})
	}

	isUser := func(s rbacv1.Subject) bool {
		who := rbac.SubjectOf(s, namespace)
		return who.Kind == rbacv1.UserKind && who.Name == user.Username || who.Kind == rbacv1.GroupKind && slices.Contains(user.Groups, who.Name)
	}
	var rules []rbacv1.PolicyRule
	for _, b := range local.Items {
		if !slices.ContainsFunc(b.Subjects, isUser) {
			continue
		}
		var role rbacv1.Role
		var clusterRole rbacv1.ClusterRole
		var err error
		if b.RoleRef.Kind == "Role" {
			err = roles.Get(ctx, client.ObjectKey{Namespace: namespace, Name: b.RoleRef.Name}, &role)
		} else {
			err = roles.Get(ctx, client.ObjectKey{Name: b.RoleRef.Name}, &clusterRole)
		}
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		rules = slices.Concat(rules, role.Rules, clusterRole.Rules)
	}
	return rules, nil
}
