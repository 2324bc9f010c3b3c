package authorization

import (
	"slices"
	"strings"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

func roles(c connect) rest.Storage {
	return &view[*authorizationv1.Role, *rbacv1.Role]{
		Virtual:        apiserver.Virtual[*authorizationv1.Role]{Namespaced: true},
		TableConvertor: apiserver.Table(apiserver.Age[*authorizationv1.Role]()),
		connect:        c, list: &authorizationv1.RoleList{}, rbacList: &rbacv1.RoleList{},
		fromRBAC: func(r *rbacv1.Role) *authorizationv1.Role {
			return &authorizationv1.Role{ObjectMeta: r.ObjectMeta, Rules: rulesFromRBAC(r.Rules)}
		},
		toRBAC: func(r, _ *authorizationv1.Role) (*rbacv1.Role, field.ErrorList) {
			rules, errs := rulesToRBAC(r.Rules)
			return &rbacv1.Role{ObjectMeta: r.ObjectMeta, Rules: rules}, errs
		},
	}
}

func clusterRoles(c connect) rest.Storage {
	return &view[*authorizationv1.ClusterRole, *rbacv1.ClusterRole]{
		TableConvertor: apiserver.Table(apiserver.Age[*authorizationv1.ClusterRole]()),
		connect:        c, list: &authorizationv1.ClusterRoleList{}, rbacList: &rbacv1.ClusterRoleList{},
		fromRBAC: func(r *rbacv1.ClusterRole) *authorizationv1.ClusterRole {
			return &authorizationv1.ClusterRole{ObjectMeta: r.ObjectMeta, Rules: rulesFromRBAC(r.Rules), AggregationRule: r.AggregationRule}
		},
		toRBAC: func(r, _ *authorizationv1.ClusterRole) (*rbacv1.ClusterRole, field.ErrorList) {
			rules, errs := rulesToRBAC(r.Rules)
			return &rbacv1.ClusterRole{ObjectMeta: r.ObjectMeta, Rules: rules, AggregationRule: r.AggregationRule}, errs
		},
	}
}

func rulesFromRBAC(rules []rbacv1.PolicyRule) []authorizationv1.PolicyRule {
	out := []authorizationv1.PolicyRule{}
	for _, r := range rules {
		out = append(out, authorizationv1.PolicyRule{
			Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames, NonResourceURLsSlice: r.NonResourceURLs,
		})
	}
	return out
}

// rulesToRBAC splits what RBAC cannot say in one rule: URLs beside resources,
// and OpenShift's resources named without their group.
func rulesToRBAC(rules []authorizationv1.PolicyRule) (out []rbacv1.PolicyRule, errs field.ErrorList) {
	for i, r := range rules {
		if raw := string(r.AttributeRestrictions.Raw); raw != "" && raw != "null" {
			errs = append(errs, field.Forbidden(field.NewPath("rules").Index(i).Child("attributeRestrictions"), "RBAC has no such restrictions, so the rule would allow more than it says"))
		}
		if len(r.NonResourceURLsSlice) > 0 {
			out = append(out, rbacv1.PolicyRule{Verbs: r.Verbs, NonResourceURLs: r.NonResourceURLsSlice})
			if len(r.Resources) == 0 {
				continue
			}
		}
		groups := r.APIGroups
		if len(groups) == 0 {
			groups = []string{""}
		}
		var rest []string
		for _, resource := range r.Resources {
			if group := legacyGroup(resource); group != "" && slices.Contains(groups, "") {
				out = append(out, rbacv1.PolicyRule{Verbs: r.Verbs, APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: r.ResourceNames})
			} else {
				rest = append(rest, resource)
			}
		}
		if len(rest) > 0 || len(r.Resources) == 0 {
			out = append(out, rbacv1.PolicyRule{Verbs: r.Verbs, APIGroups: groups, Resources: rest, ResourceNames: r.ResourceNames})
		}
	}
	return out, errs
}

// legacyGroup returns the group of a resource that had none in OpenShift 3.
func legacyGroup(resource string) string {
	switch name, _, _ := strings.Cut(resource, "/"); name {
	case "deploymentconfigs":
		return "apps.openshift.io"
	case "images", "imagestreams", "imagestreamtags", "imagestreamimages", "imagestreamimports":
		return "image.openshift.io"
	case "builds", "buildconfigs":
		return "build.openshift.io"
	case "securitycontextconstraints":
		return "security.openshift.io"
	case "projects", "projectrequests":
		return "project.openshift.io"
	case "routes":
		return "route.openshift.io"
	case "templates", "processedtemplates":
		return "template.openshift.io"
	}
	return ""
}
