package rbac

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// Rules are what a role allows.
type Rules []rbacv1.PolicyRule

// Allow reports whether a rule allows a verb on a resource, such as "pods" or "pods/log".
// An empty name asks about every object.
func (r Rules) Allow(verb, group, resource, name string) bool {
	need := rbacv1.PolicyRule{Verbs: []string{verb}, APIGroups: []string{group}, Resources: []string{resource}}
	if name != "" {
		need.ResourceNames = []string{name}
	}
	return r.cover(need)
}

// AllowURL reports whether a rule allows a verb on a path that is no resource.
func (r Rules) AllowURL(verb, path string) bool {
	return r.cover(rbacv1.PolicyRule{Verbs: []string{verb}, NonResourceURLs: []string{path}})
}

// WithVerb returns the rules that allow a verb, for those who ask about it many times.
func (r Rules) WithVerb(verb string) Rules {
	var kept Rules
	for _, rule := range r {
		if slices.Contains(rule.Verbs, verb) || slices.Contains(rule.Verbs, rbacv1.VerbAll) {
			kept = append(kept, rule)
		}
	}
	return kept
}

func (r Rules) cover(need rbacv1.PolicyRule) bool {
	covered, _ := validation.Covers(r, []rbacv1.PolicyRule{need})
	return covered
}
