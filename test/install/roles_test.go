package install_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/internal/platform/install"
)

// excess says what a rule grants beyond the limits that docs/install.md states.
func excess(rule rbacv1.PolicyRule) string {
	has := func(list []string, wanted ...string) bool {
		return slices.ContainsFunc(list, func(item string) bool { return slices.Contains(wanted, item) })
	}
	only := func(list []string, item string) bool { return slices.Equal(list, []string{item}) }
	writes, unnamed := has(rule.Verbs, "create", "update", "patch", "delete", "deletecollection"), len(rule.ResourceNames) == 0
	switch {
	case has(rule.Verbs, "*", "escalate") || has(rule.APIGroups, "*"):
		return "any verb or any group"
	// RBAC has no pattern for the keys of a user's extra fields, which are subresources.
	case has(rule.Resources, "*") && !only(rule.APIGroups, "records.slipway.internal") && !only(rule.Verbs, "impersonate"):
		return "any resource"
	case has(rule.Verbs, "bind") && (unnamed || has(rule.ResourceNames, "cluster-admin")):
		return "binding any role"
	case writes && has(rule.Resources, "nodes", "persistentvolumes", "roles", "clusterroles", "clusterrolebindings", "serviceaccounts/token"):
		return "writing what is the cluster's"
	case writes && unnamed && has(rule.APIGroups, "apiextensions.k8s.io", "apiregistration.k8s.io", "admissionregistration.k8s.io"):
		return "changing the APIs of other software"
	}
	return ""
}

// exceptions are the rules beyond those limits that docs/install.md gives a reason for, as role, resources and verbs.
var exceptions = []string{
	"slipway:platform:routes [roles rolebindings] [get create update delete]",
	"slipway:platform:service-ca [configmaps mutatingwebhookconfigurations validatingwebhookconfigurations apiservices customresourcedefinitions] [get list watch update]",
}

func TestThePlatformsRolesStayWithinTheirLimits(t *testing.T) {
	plan, err := install.Plan(platform.Contents(platform.Parts()), image, install.Values{})
	must(t, err)
	rules := 0
	for _, obj := range plan {
		if !strings.HasPrefix(obj.GetName(), "slipway:platform:") || !strings.HasSuffix(obj.GetKind(), "Role") {
			continue
		}
		var role rbacv1.Role
		must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &role))
		for _, rule := range role.Rules {
			rules++
			if excess(rule) != "" && !slices.Contains(exceptions, fmt.Sprintf("%s %v %v", role.Name, rule.Resources, rule.Verbs)) {
				t.Errorf("%s allows %s: %s", role.Name, excess(rule), &rule)
			}
		}
	}
	if rules == 0 {
		t.Error("the platform has no roles")
	}
}
