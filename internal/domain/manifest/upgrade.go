package manifest

import (
	"fmt"

	"github.com/openshift/library-go/pkg/legacyapi/legacygroupification"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var templateKind = schema.GroupKind{Group: "template.openshift.io", Kind: "Template"}

// Upgrade gives an object its current apiVersion, and so the objects of a template. It returns
// the kinds that oc would have refused as they were, and a message for each object that it had to leave outdated.
func Upgrade(obj *unstructured.Unstructured) (outdated, left []string) {
	replace := func(obj *unstructured.Unstructured) {
		replaced, err := replaceRemoved(obj)
		if replaced {
			outdated = append(outdated, obj.GetKind())
		}
		if err != nil {
			left = append(left, fmt.Sprintf("%s %q keeps the removed apiVersion %s: %v", obj.GetKind(), obj.GetName(), obj.GetAPIVersion(), err))
		}
	}

	if addGroup(obj) {
		outdated = append(outdated, obj.GetKind())
	}
	replace(obj)

	for _, inner := range TemplateObjects(obj) {
		// A missing group is no fault here: processing the template would add it.
		addGroup(inner)
		replace(inner)
	}
	return outdated, left
}

// TemplateObjects returns the objects of a template, which share their content with it. Other kinds have none.
func TemplateObjects(obj *unstructured.Unstructured) (inner []*unstructured.Unstructured) {
	if obj.GroupVersionKind().GroupKind() != templateKind {
		return nil
	}
	for _, fields := range Maps(obj.Object, "objects") {
		inner = append(inner, &unstructured.Unstructured{Object: fields})
	}
	return inner
}

// addGroup moves a kind of OpenShift 3 from v1 into its group.
func addGroup(obj *unstructured.Unstructured) bool {
	gvk := obj.GroupVersionKind()
	if gvk.Version != "v1" || !legacygroupification.IsOAPI(gvk) {
		return false
	}
	legacygroupification.OAPIToGroupifiedGVK(&gvk)
	obj.SetGroupVersionKind(gvk)
	return true
}
