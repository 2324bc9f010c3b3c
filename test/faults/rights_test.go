package faults

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/test/testcluster"
)

const ownRoles = "slipway:platform:"

// standInFor gives the platform, in the run's namespace, the roles that it has in one of its own.
func (r *run) standInFor(home string) {
	var roles rbacv1.RoleList
	must(r.t, r.Client.List(r.ctx, &roles, client.InNamespace(home)))
	for _, role := range roles.Items {
		if !strings.HasPrefix(role.Name, ownRoles) {
			continue
		}
		meta := metav1.ObjectMeta{Namespace: r.namespace, Name: role.Name}
		must(r.t, r.Client.Create(r.ctx, &rbacv1.Role{ObjectMeta: meta, Rules: role.Rules}))
		must(r.t, r.Client.Create(r.ctx, &rbacv1.RoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: install.User}},
		}))
		rule := role.Rules[0]
		testcluster.Eventually(r.t, func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: install.User, ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: r.namespace, Group: rule.APIGroups[0], Resource: rule.Resources[0], Verb: rule.Verbs[len(rule.Verbs)-1],
				},
			}}
			if err := r.Client.Create(r.ctx, review); err != nil || review.Status.Allowed {
				return err
			}
			return fmt.Errorf("role %s has no effect yet", role.Name)
		})
	}
}

// checkRights notes an answer which says that the platform's own roles fall short. Paths that only
// a fault leads to need their rights too, and a controller would try them again for ever.
func (r *run) checkRights(response *http.Response) {
	if response.StatusCode != http.StatusForbidden {
		return
	}
	body, _ := io.ReadAll(response.Body) // If it is cut short, its reader finds out.
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	if text := strings.ReplaceAll(string(body), `\"`, `"`); strings.Contains(text, fmt.Sprintf("User %q cannot", install.User)) {
		r.denied.CompareAndSwap(nil, &text)
	}
}

// hadRights ends a run in which the platform was denied something.
func (r *run) hadRights() {
	r.t.Helper()
	if denied := r.denied.Load(); denied != nil {
		r.t.Fatalf("the platform's roles lack a right: %q", *denied)
	}
}
