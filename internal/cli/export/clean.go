package export

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/project"
)

type fields = map[string]any

// A cleaner takes out of objects what holds only on their own cluster.
type cleaner struct {
	project string
	secrets bool
	warn    func(format string, args ...any)
}

// filledAnnotations are the starts of the annotations that a cluster writes. The last-applied one would also give Secrets away.
var filledAnnotations = []string{
	corev1.LastAppliedConfigAnnotation, "deployment.kubernetes.io/", "deprecated.daemonset.", "pv.kubernetes.io/", "volume.kubernetes.io/",
	"volume.beta.kubernetes.io/storage-provisioner", "autoscaling.alpha.kubernetes.io/c", "openshift.io/host.generated", "openshift.io/image.dockerRepositoryCheck",
	"openshift.io/internal-registry-pull-secret-ref", "service.alpha.openshift.io/serving-cert-signed-by", "service.beta.openshift.io/serving-cert-signed-by",
	"openshift.io/scc", "security.openshift.io/validated-scc", "seccomp.security.alpha.", "k8s.ovn.org/", "k8s.v1.cni.cncf.io/network-status",
	"slipway.internal/", "slipway.io/migrated-from",
}

// clean changes obj in place. It returns false if nothing that could be applied is left of it.
func (c cleaner) clean(obj *unstructured.Unstructured) bool {
	spec := manifest.Map(obj.Object, "spec")
	switch obj.GetKind() {
	case "Secret":
		if !c.secret(obj) {
			return false
		}
	case "ConfigMap":
		cleanConfigMap(obj)
	case "ServiceAccount":
		removeItems(obj.Object, "secrets", generatedReference)
		removeItems(obj.Object, "imagePullSecrets", generatedReference)
	case "RoleBinding":
		for _, subject := range manifest.Maps(obj.Object, "subjects") {
			c.dropOwnNamespace(subject)
		}
	case "Service":
		cleanService(spec)
	case "PersistentVolumeClaim":
		c.warn("the claim %q is exported without the files on it", obj.GetName())
		remove(spec, "volumeName", "storageClassName")
	case "Route":
		c.route(obj, spec)
	case "ImageStream":
		c.imageStream(obj, spec)
	case "BuildConfig":
		c.buildConfig(obj, spec)
	case "DeploymentConfig":
		c.deploymentConfig(spec)
	case "Deployment", "StatefulSet", "DaemonSet", "CronJob":
		c.triggeredWorkload(obj)
	case "Job":
		cleanJob(obj, spec)
	case "Pod":
		cleanPod(obj, spec)
	case "ServiceInstance", "ServiceBinding":
		remove(spec, "externalID", "userInfo", "updateRequests", "rotateRequests", "clusterServiceClassRef", "clusterServicePlanRef", "serviceClassRef", "servicePlanRef")
	}

	cleanMetadata(obj)
	delete(obj.Object, "status")
	return true
}

func cleanMetadata(obj *unstructured.Unstructured) {
	metadata := manifest.Map(obj.Object, "metadata")
	maps.DeleteFunc(manifest.Map(metadata, "annotations"), func(key string, _ any) bool {
		return slices.ContainsFunc(filledAnnotations, func(start string) bool { return strings.HasPrefix(key, start) })
	})
	delete(manifest.Map(metadata, "labels"), "template.openshift.io/template-instance-owner")

	maps.DeleteFunc(metadata, func(key string, _ any) bool {
		return key != "name" && (key != "labels" && key != "annotations" || len(manifest.Map(metadata, key)) == 0)
	})
	delete(manifest.Map(obj.Object, "spec", "template", "metadata"), "creationTimestamp")
}

// secret keeps a Secret without its keys, and not with empty values: an app then waits for it, and does not run with no password.
func (c cleaner) secret(obj *unstructured.Unstructured) bool {
	keys := slices.Sorted(maps.Keys(manifest.Map(obj.Object, "data")))
	if c.secrets || len(keys) == 0 {
		return true
	}

	remove(obj.Object, "data", "immutable")
	if kind := obj.Object["type"]; kind != string(corev1.SecretTypeOpaque) {
		c.warn("the Secret %q is left out, since one of type %v cannot be empty; --include-secrets keeps it", obj.GetName(), kind)
		return false
	}
	c.warn("the Secret %q is exported without %s; --include-secrets keeps the values", obj.GetName(), strings.Join(keys, ", "))
	return true
}

func cleanConfigMap(obj *unstructured.Unstructured) {
	for _, group := range []string{"service.beta.openshift.io", "service.alpha.openshift.io"} {
		if obj.GetAnnotations()[group+"/inject-cabundle"] == "true" {
			delete(manifest.Map(obj.Object, "data"), project.ServiceCAKey)
		}
	}
	if obj.GetLabels()["config.openshift.io/inject-trusted-cabundle"] == "true" {
		delete(manifest.Map(obj.Object, "data"), "ca-bundle.crt")
	}
}

func cleanService(spec fields) {
	if spec["clusterIP"] != corev1.ClusterIPNone {
		delete(spec, "clusterIP")
	}
	if spec["ipFamilyPolicy"] == string(corev1.IPFamilyPolicySingleStack) {
		remove(spec, "ipFamilies", "ipFamilyPolicy")
	}

	remove(spec, "clusterIPs", "healthCheckNodePort")
	for _, port := range manifest.Maps(spec, "ports") {
		delete(port, "nodePort")
	}
}

func (c cleaner) route(obj *unstructured.Unstructured, spec fields) {
	if obj.GetAnnotations()["openshift.io/host.generated"] == "true" || spec["subdomain"] != nil {
		delete(spec, "host")
	}
	if tls := manifest.Map(spec, "tls"); !c.secrets && tls["key"] != nil {
		c.warn("the route %q is exported without its certificate and key; --include-secrets keeps them", obj.GetName())
		remove(tls, "key", "certificate", "caCertificate")
	}
}

func cleanJob(obj *unstructured.Unstructured, spec fields) {
	if spec["manualSelector"] == true {
		return
	}

	delete(spec, "selector")
	for _, labels := range []fields{manifest.Map(obj.Object, "metadata", "labels"), manifest.Map(spec, "template", "metadata", "labels")} {
		remove(labels, "controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name")
	}
}

// cleanPod undoes admission. A restricted constraint filled in the ids of this project's range, which the next will not allow.
func cleanPod(obj *unstructured.Unstructured, spec fields) {
	isToken := func(item fields) bool {
		name, _ := item["name"].(string)
		return strings.HasPrefix(name, "kube-api-access-")
	}
	remove(spec, "nodeName", "priority", "ephemeralContainers")
	removeItems(spec, "volumes", isToken)
	removeItems(spec, "imagePullSecrets", generatedReference)

	restricted := strings.HasPrefix(obj.GetAnnotations()["openshift.io/scc"], "restricted")
	for _, part := range append(containers(spec), spec) {
		removeItems(part, "volumeMounts", isToken)
		if restricted {
			remove(manifest.Map(part, "securityContext"), "runAsUser", "runAsGroup", "fsGroup", "seLinuxOptions")
		}
	}
}

func containers(pod fields) []fields {
	return slices.Concat(manifest.Maps(pod, "containers"), manifest.Maps(pod, "initContainers"))
}

// dropOwnNamespace lets a reference within the project follow it to one of another name.
func (c cleaner) dropOwnNamespace(ref fields) {
	if ref["namespace"] == c.project {
		delete(ref, "namespace")
	}
}

func remove(from fields, names ...string) {
	for _, name := range names {
		delete(from, name)
	}
}

func removeItems(from fields, list string, unwanted func(fields) bool) {
	var kept []any
	for _, item := range manifest.Maps(from, list) {
		if !unwanted(item) {
			kept = append(kept, item)
		}
	}

	delete(from, list)
	if kept != nil {
		from[list] = kept
	}
}
