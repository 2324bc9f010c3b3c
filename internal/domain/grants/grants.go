// Package grants takes rights away from someone who is gone. Kubernetes grants them
// to a name, so they would pass to whoever has that name next.
package grants

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	userv1 "github.com/openshift/api/user/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/rbac"
)

// A Holder recognizes the subjects whose rights are to go.
type Holder func(rbac.Subject) bool

// User is the holder with one user name.
func User(name string) Holder {
	return func(s rbac.Subject) bool { return s == rbac.Subject{Kind: rbacv1.UserKind, Name: name} }
}

// ServiceAccounts is the holder made of a namespace's service accounts and their group.
func ServiceAccounts(namespace string) Holder {
	prefix, group := serviceaccount.MakeUsername(namespace, ""), serviceaccount.MakeNamespaceGroupName(namespace)
	return func(s rbac.Subject) bool {
		return s.Kind == rbacv1.UserKind && strings.HasPrefix(s.Name, prefix) || s.Kind == rbacv1.GroupKind && s.Name == group
	}
}

// RevokeAll takes the holder out of every object of the lists' kinds.
func (h Holder) RevokeAll(ctx context.Context, c client.Client, lists ...client.ObjectList) error {
	for _, list := range lists {
		if err := c.List(ctx, list); err != nil {
			return fmt.Errorf("looking for rights to revoke: %w", err)
		}

		err := meta.EachListItem(list, func(item runtime.Object) error { return h.Revoke(ctx, c, item.(client.Object)) })
		if err != nil {
			return err
		}
	}
	return nil
}

// Revoke takes the holder out of a binding, a group or a security context constraint, as last seen. The object itself stays.
func (h Holder) Revoke(ctx context.Context, c client.Client, seen client.Object) error {
	if !h.removeFrom(seen.DeepCopyObject()) {
		return nil
	}

	err := backoff.OnConflict(func() error {
		live := reflect.New(reflect.TypeOf(seen).Elem()).Interface().(client.Object)
		if err := c.Get(ctx, client.ObjectKeyFromObject(seen), live); err != nil || !h.removeFrom(live) {
			return err
		}
		return c.Update(ctx, live)
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("revoking the rights that %s gives: %w", strings.TrimPrefix(client.ObjectKeyFromObject(seen).String(), "/"), err)
	}
	return nil
}

// removeFrom reports whether it changed obj.
func (h Holder) removeFrom(obj runtime.Object) (changed bool) {
	holds := func(s rbac.Subject) bool {
		changed = changed || h(s)
		return h(s)
	}
	subjects := func(list []rbacv1.Subject, namespace string) []rbacv1.Subject {
		return slices.DeleteFunc(list, func(s rbacv1.Subject) bool { return holds(rbac.SubjectOf(s, namespace)) })
	}
	names := func(list []string, kind string) []string {
		return slices.DeleteFunc(list, func(name string) bool { return holds(rbac.Subject{Kind: kind, Name: name}) })
	}

	switch obj := obj.(type) {
	case *rbacv1.RoleBinding:
		obj.Subjects = subjects(obj.Subjects, obj.Namespace)
	case *rbacv1.ClusterRoleBinding:
		obj.Subjects = subjects(obj.Subjects, "")
	case *userv1.Group:
		obj.Users = names(obj.Users, rbacv1.UserKind)
	case *securityv1.SecurityContextConstraints:
		obj.Users, obj.Groups = names(obj.Users, rbacv1.UserKind), names(obj.Groups, rbacv1.GroupKind)
	}
	return changed
}
