package manifest

import (
	"fmt"

	"github.com/openshift/library-go/pkg/legacyapi/legacygroupification"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var templateKind = schema.GroupKind{Group: "template.openshift.io", Kind: "Template"}

// Upgrade gives an object its current apiVersion, and so the objects of a
// template. It returns the kinds that oc would have refused as they were.
func Upgrade(obj *unstructured.Unstructured) (outdated []string) {
	if addGroup(obj) || replaceRetired(obj) {
		outdated = append(outdated, obj.GetKind())
	}
	if obj.GroupVersionKind().GroupKind() != templateKind {
		return outdated
	}
	objects, _ := obj.Object["objects"].([]any)
	for _, item := range objects {
		fields, _ := item.(map[string]any)
		inner := &unstructured.Unstructured{Object: fields}
		// A missing group is no fault here: processing the template would add it.
		if !addGroup(inner) && replaceRetired(inner) {
			outdated = append(outdated, inner.GetKind())
		}
	}
	return outdated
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

// successors holds the versions that Kubernetes has removed, for the kinds whose fields stayed the same.
var successors = func() map[schema.GroupVersionKind]string {
	m := map[schema.GroupVersionKind]string{}
	add := func(old, current string, kinds ...string) {
		for _, kind := range kinds {
			m[schema.FromAPIVersionAndKind(old, kind)] = current
		}
	}
	add("extensions/v1beta1", "apps/v1", "Deployment", "DaemonSet", "ReplicaSet")
	add("extensions/v1beta1", "networking.k8s.io/v1", "NetworkPolicy")
	add("apps/v1beta1", "apps/v1", "Deployment", "StatefulSet")
	add("apps/v1beta2", "apps/v1", "Deployment", "DaemonSet", "ReplicaSet", "StatefulSet")
	add("batch/v1beta1", "batch/v1", "CronJob")
	add("autoscaling/v2beta2", "autoscaling/v2", "HorizontalPodAutoscaler")
	add("rbac.authorization.k8s.io/v1beta1", "rbac.authorization.k8s.io/v1", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
	return m
}()

func replaceRetired(obj *unstructured.Unstructured) bool {
	gvk := obj.GroupVersionKind()
	current, retired := successors[gvk]
	if !retired {
		return false
	}
	obj.SetAPIVersion(current)
	spec, ok := obj.Object["spec"].(map[string]any)
	if !ok || current != "apps/v1" || gvk.Version != "v1beta1" {
		return true
	}
	// These were the defaults of the old version.
	if labels, found, _ := unstructured.NestedMap(spec, "template", "metadata", "labels"); found && spec["selector"] == nil {
		spec["selector"] = map[string]any{"matchLabels": labels}
	}
	if (gvk.Kind == "DaemonSet" || gvk.Kind == "StatefulSet") && spec["updateStrategy"] == nil {
		spec["updateStrategy"] = map[string]any{"type": "OnDelete"}
	}
	return true
}

// IsBuild says whether a kind belongs to OpenShift's builds, which Slipway does not offer.
func IsBuild(gvk schema.GroupVersionKind) bool {
	legacygroupification.OAPIToGroupifiedGVK(&gvk)
	return gvk.Group == "build.openshift.io"
}

// BuildNotice tells the user why a build object is left out, and what to do in its place.
func BuildNotice(obj *unstructured.Unstructured) string {
	project, tag := "PROJECT", "NAME:TAG"
	if obj.GetNamespace() != "" {
		project = obj.GetNamespace()
	}
	if to, _, _ := unstructured.NestedStringMap(obj.Object, "spec", "output", "to"); to["kind"] == "ImageStreamTag" && to["name"] != "" {
		tag = to["name"]
		if to["namespace"] != "" {
			project = to["namespace"]
		}
	}
	return fmt.Sprintf("%s %q was skipped: builds are not offered yet; build the image elsewhere, then run `slipway image push FILE %s/%s`",
		obj.GetKind(), obj.GetName(), project, tag)
}
