package export

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/project"
)

// derived reports whether a resource holds only history, or other views of what is exported anyway.
// A template instance is left out because its objects are not, and it would make them again.
func derived(resource schema.GroupResource) bool {
	return slices.Contains([]string{"authorization.openshift.io", "records.slipway.internal", "events.k8s.io", "coordination.k8s.io"}, resource.Group) ||
		slices.Contains([]string{
			"events", "controllerrevisions.apps", "csistoragecapacities.storage.k8s.io", "builds.build.openshift.io",
			"imagestreamtags.image.openshift.io", "imagetags.image.openshift.io", "templateinstances.template.openshift.io",
			"serviceclasses.servicecatalog.k8s.io", "serviceplans.servicecatalog.k8s.io",
		}, resource.String())
}

// given are the objects that every project gets from its cluster.
var given = map[string][]string{
	"ConfigMap":   {"kube-root-ca.crt", project.ServiceCAConfigMap},
	"RoleBinding": {"admin", "system:deployers", "system:image-builders", "system:image-pullers", "system:image-taggers"},
}

// written reports whether a person made an object. Whatever made the others will make them on the next cluster too.
func written(obj *unstructured.Unstructured) bool {
	for _, owner := range obj.GetOwnerReferences() {
		if owner.Kind != "TemplateInstance" {
			return false
		}
	}

	labels, name := obj.GetLabels(), obj.GetName()
	switch {
	case obj.GetDeletionTimestamp() != nil, labels[binding.InstanceLabel] != "":
		return false
	case obj.GetKind() == "Endpoints":
		return labels["endpoints.kubernetes.io/managed-by"] == "" && obj.GetAnnotations()[corev1.EndpointsLastChangeTriggerTime] == "" && obj.Object["subsets"] != nil
	case obj.GetKind() == "EndpointSlice":
		return !strings.HasSuffix(labels[discoveryv1.LabelManagedBy], ".k8s.io")
	case obj.GetKind() == "Secret":
		return obj.Object["type"] != string(corev1.SecretTypeServiceAccountToken) && !generatedPullSecret(name) && obj.Object["type"] != "helm.sh/release.v1"
	case obj.GetKind() == "ServiceAccount" && slices.Contains([]string{"builder", "default", "deployer"}, name):
		linked := slices.Concat(manifest.Maps(obj.Object, "secrets"), manifest.Maps(obj.Object, "imagePullSecrets"))
		return slices.ContainsFunc(linked, func(ref map[string]any) bool { return !generatedReference(ref) })
	case obj.GetKind() == "RoleBinding" && slices.Contains(given["RoleBinding"], name):
		return len(manifest.Maps(obj.Object, "subjects")) > 1
	}
	return !slices.Contains(given[obj.GetKind()], name)
}

// generatedPullSecret knows the names that OpenShift and Slipway give to the Secrets of their registries.
func generatedPullSecret(name string) bool {
	return strings.Contains(name, "-dockercfg-") || strings.HasSuffix(name, "-registry-pull")
}

func generatedReference(ref map[string]any) bool {
	name, _ := ref["name"].(string)
	return generatedPullSecret(name) || strings.Contains(name, "-token-")
}
