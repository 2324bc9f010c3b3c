package ingress

import (
	"context"
	"errors"
	"fmt"
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/feature/routes/inputs"
)

// shareSecrets lets the router read the certificates of an Ingress's routes, through a role that the Ingress owns.
func (c *controller) shareSecrets(ctx context.Context, ingress *networkingv1.Ingress, wanted []*routev1.Route, owned []routev1.Route) error {
	names := sets.New[string]()
	for _, route := range wanted {
		names.Insert(admit.ExternalCertificate(route))
	}
	names.Delete("")

	meta := metav1.ObjectMeta{Namespace: ingress.Namespace, Name: "slipway:ingress:" + string(ingress.UID)}
	role, binding := &rbacv1.Role{ObjectMeta: meta}, &rbacv1.RoleBinding{ObjectMeta: meta}
	if names.Len() == 0 {
		if !slices.ContainsFunc(owned, func(r routev1.Route) bool { return admit.ExternalCertificate(&r) != "" }) {
			return nil
		}
		return errors.Join(client.IgnoreNotFound(c.Live.Delete(ctx, binding)), client.IgnoreNotFound(c.Live.Delete(ctx, role)))
	}

	_, err := controllerutil.CreateOrUpdate(ctx, c.Live, role, func() error {
		role.OwnerReferences = ownedBy(ingress)
		role.Rules = []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: sets.List(names), Verbs: []string{"get", "list", "watch"}}}
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing the router's role: %w", err)
	}

	_, err = controllerutil.CreateOrUpdate(ctx, c.Live, binding, func() error {
		binding.OwnerReferences = ownedBy(ingress)
		binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name}
		binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: inputs.RouterNamespace, Name: inputs.RouterName}}
		return nil
	})
	if err != nil {
		return fmt.Errorf("binding the router's role: %w", err)
	}
	return nil
}
