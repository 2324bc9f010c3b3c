package templating

import templatev1 "github.com/openshift/api/template/v1"

// Condition returns an instance's condition of a type, or an empty one.
func Condition(ti *templatev1.TemplateInstance, kind templatev1.TemplateInstanceConditionType) templatev1.TemplateInstanceCondition {
	for _, c := range ti.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return templatev1.TemplateInstanceCondition{}
}
