// Package accounts adds and removes users, so that no role outlives its user.
package accounts

import (
	"context"
	"fmt"
	"maps"

	projectv1 "github.com/openshift/api/project/v1"
	securityv1 "github.com/openshift/api/security/v1"
	userv1 "github.com/openshift/api/user/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/grants"
	"github.com/slipway-project/slipway/internal/feature/auth/htpasswd"
	"github.com/slipway-project/slipway/internal/kube/scheme"
)

// Directory is a cluster's users, as an administrator reaches them.
type Directory struct {
	htpasswd.Store

	client client.Client
}

// Open returns the users of the cluster that config reaches.
func Open(config *rest.Config) (Directory, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return Directory{}, err
	}

	c, err := client.New(config, client.Options{Scheme: scheme.All()})
	return Directory{htpasswd.Store{Kube: kube}, c}, err
}

// Users returns the users with their groups.
func (d Directory) Users(ctx context.Context) ([]userv1.User, error) {
	var list userv1.UserList
	err := d.client.List(ctx, &list)
	return list.Items, err
}

// Add stores all of the accounts or none. check is shown the present ones, and may refuse.
func (d Directory) Add(ctx context.Context, added htpasswd.Accounts, check func(present htpasswd.Accounts) error) error {
	present, err := d.Read(ctx)
	if err != nil {
		return err
	}
	if err := check(present); err != nil {
		return err
	}

	// A role that waits for a newcomer is kept. But whoever requested a project had the name before:
	// they were removed by hand or by an earlier release, or used their token's last seconds.
	var namespaces corev1.NamespaceList
	if err := d.client.List(ctx, &namespaces); err != nil {
		return err
	}
	requesters := map[string]bool{}
	for _, ns := range namespaces.Items {
		requesters[ns.Annotations[projectv1.ProjectRequesterAnnotation]] = true
	}
	for name := range added {
		if present[name] != "" || !requesters[name] {
			continue
		}
		if err := d.revoke(ctx, name); err != nil {
			return err
		}
	}

	return d.Change(ctx, func(accounts htpasswd.Accounts) error {
		err := check(accounts)
		maps.Copy(accounts, added)
		return err
	})
}

// Remove takes away a user's roles and groups, and then the account, so it can be repeated if it is cut off. Their projects stay.
func (d Directory) Remove(ctx context.Context, name string) error {
	present, err := d.Read(ctx)
	if err != nil {
		return err
	}
	if present[name] == "" {
		return fmt.Errorf("user %q %w", name, htpasswd.ErrUnknown)
	}

	if err := d.revoke(ctx, name); err != nil {
		return err
	}
	return d.Change(ctx, func(accounts htpasswd.Accounts) error {
		delete(accounts, name)
		return nil
	})
}

func (d Directory) revoke(ctx context.Context, name string) error {
	err := grants.User(name).RevokeAll(ctx, d.client,
		&userv1.GroupList{}, &rbacv1.ClusterRoleBindingList{}, &rbacv1.RoleBindingList{}, &securityv1.SecurityContextConstraintsList{})
	if err != nil {
		return err
	}

	var namespaces corev1.NamespaceList
	if err := d.client.List(ctx, &namespaces); err != nil {
		return err
	}
	for _, ns := range namespaces.Items {
		if ns.Annotations[projectv1.ProjectRequesterAnnotation] != name {
			continue
		}

		marked := ns.DeepCopy()
		marked.Annotations[projectv1.ProjectRequesterAnnotation] = name + " (removed)"
		if err := d.client.Patch(ctx, marked, client.MergeFrom(&ns)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
