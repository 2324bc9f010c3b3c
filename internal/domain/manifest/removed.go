package manifest

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A removal is of some kinds' old versions from Kubernetes.
type removal struct {
	// versions and kinds are separated by spaces.
	versions, kinds string
	current         string
	// rewrite moves the fields that were renamed, and writes out the defaults that have changed. It may be nil.
	rewrite func(obj map[string]any) error
}

var removals = []removal{
	{"extensions/v1beta1", "Deployment DaemonSet ReplicaSet", "apps/v1", rewriteWorkload},
	{"apps/v1beta1", "Deployment StatefulSet", "apps/v1", rewriteWorkload},
	{"apps/v1beta2", "Deployment DaemonSet ReplicaSet StatefulSet", "apps/v1", nil},
	{"batch/v1beta1 batch/v2alpha1", "CronJob", "batch/v1", nil},
	{"autoscaling/v2beta1", "HorizontalPodAutoscaler", "autoscaling/v2", rewriteAutoscaler},
	{"autoscaling/v2beta2", "HorizontalPodAutoscaler", "autoscaling/v2", nil},
	{"policy/v1beta1", "PodDisruptionBudget", "policy/v1", rewriteBudget},
	{"extensions/v1beta1 networking.k8s.io/v1beta1", "Ingress", "networking.k8s.io/v1", rewriteIngress},
	{"extensions/v1beta1", "NetworkPolicy", "networking.k8s.io/v1", nil},
	{"networking.k8s.io/v1beta1", "IngressClass", "networking.k8s.io/v1", nil},
	{"discovery.k8s.io/v1beta1", "EndpointSlice", "discovery.k8s.io/v1", rewriteSlice},
	{"rbac.authorization.k8s.io/v1beta1", "Role RoleBinding ClusterRole ClusterRoleBinding", "rbac.authorization.k8s.io/v1", nil},
	{"scheduling.k8s.io/v1beta1", "PriorityClass", "scheduling.k8s.io/v1", nil},
	{"storage.k8s.io/v1beta1", "StorageClass CSIDriver CSINode CSIStorageCapacity VolumeAttachment", "storage.k8s.io/v1", nil},
	{"node.k8s.io/v1beta1", "RuntimeClass", "node.k8s.io/v1", nil},
	{"coordination.k8s.io/v1beta1", "Lease", "coordination.k8s.io/v1", nil},
	{"apiregistration.k8s.io/v1beta1", "APIService", "apiregistration.k8s.io/v1", nil},
	{"certificates.k8s.io/v1beta1", "CertificateSigningRequest", "certificates.k8s.io/v1", rewriteSigningRequest},
	{"admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1", rewriteWebhooks},
	{"apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", "apiextensions.k8s.io/v1", rewriteDefinition},
	{
		"flowcontrol.apiserver.k8s.io/v1beta1 flowcontrol.apiserver.k8s.io/v1beta2 flowcontrol.apiserver.k8s.io/v1beta3",
		"FlowSchema PriorityLevelConfiguration", "flowcontrol.apiserver.k8s.io/v1", rewritePriorityLevel,
	},
	{"extensions/v1beta1 policy/v1beta1", "PodSecurityPolicy", "", func(map[string]any) error {
		return errors.New("it has no successor; use security context constraints")
	}},
}

var removalOf = func() map[schema.GroupVersionKind]removal {
	byKind := map[schema.GroupVersionKind]removal{}
	for _, r := range removals {
		for version := range strings.FieldsSeq(r.versions) {
			for kind := range strings.FieldsSeq(r.kinds) {
				byKind[schema.FromAPIVersionAndKind(version, kind)] = r
			}
		}
	}
	return byKind
}()

// replaceRemoved brings an object of a removed version up to date. An error says why it is left as it is.
func replaceRemoved(obj *unstructured.Unstructured) (replaced bool, err error) {
	r, removed := removalOf[obj.GroupVersionKind()]
	if !removed {
		return false, nil
	}

	if r.rewrite != nil {
		if err := r.rewrite(obj.Object); err != nil {
			return false, err
		}
	}
	obj.SetAPIVersion(r.current)
	return true, nil
}

func rewriteWorkload(obj map[string]any) error {
	spec := Map(obj, "spec")
	delete(spec, "templateGeneration") // The server kept it.
	if spec["rollbackTo"] != nil {
		return errors.New("spec.rollbackTo has no equal; remove it, and use `oc rollout undo`")
	}

	if labels := Map(spec, "template", "metadata", "labels"); labels != nil {
		setDefault(spec, "selector", map[string]any{"matchLabels": runtime.DeepCopyJSON(labels)})
	}
	if obj["kind"] == "DaemonSet" || obj["kind"] == "StatefulSet" {
		setDefault(spec, "updateStrategy", map[string]any{"type": "OnDelete"})
	}
	return nil
}

func rewriteIngress(obj map[string]any) error {
	spec := Map(obj, "spec")
	move(spec, "backend", "defaultBackend")

	backends := []map[string]any{Map(spec, "defaultBackend")}
	for _, rule := range Maps(spec, "rules") {
		for _, path := range Maps(rule, "http", "paths") {
			setDefault(path, "pathType", "ImplementationSpecific")
			backends = append(backends, Map(path, "backend"))
		}
	}

	for _, backend := range backends {
		form := "number"
		// A template's ${{PORT}} stands for a number.
		if name, isText := backend["servicePort"].(string); isText && !strings.HasPrefix(name, "${{") {
			form = "name"
		}
		move(backend, "serviceName", "service", "name")
		move(backend, "servicePort", "service", "port", form)
	}
	return nil
}

func rewriteAutoscaler(obj map[string]any) error {
	for _, metric := range Maps(obj, "spec", "metrics") {
		for _, name := range []string{"resource", "containerResource", "pods", "object", "external"} {
			if source := Map(metric, name); source != nil {
				rewriteMetric(source)
			}
		}
	}
	delete(obj, "status")
	return nil
}

func rewriteMetric(source map[string]any) {
	move(source, "target", "describedObject")
	move(source, "metricName", "metric", "name")
	move(source, "selector", "metric", "selector")
	move(source, "metricSelector", "metric", "selector")

	// Where two targets are set, the later one counted.
	for _, target := range []struct{ from, to, kind string }{
		{"targetValue", "value", "Value"},
		{"averageValue", "averageValue", "AverageValue"},
		{"targetAverageValue", "averageValue", "AverageValue"},
		{"targetAverageUtilization", "averageUtilization", "Utilization"},
	} {
		if value, found := source[target.from]; found {
			delete(source, target.from)
			source["target"] = map[string]any{"type": target.kind, target.to: value}
		}
	}
}

// rewriteBudget drops an empty selector, which selected no pod and would now select all.
func rewriteBudget(obj map[string]any) error {
	if len(Map(obj, "spec", "selector", "matchLabels"))+len(Maps(obj, "spec", "selector", "matchExpressions")) == 0 {
		delete(Map(obj, "spec"), "selector")
	}
	return nil
}

func rewriteSlice(obj map[string]any) error {
	for _, endpoint := range Maps(obj, "endpoints") {
		for label, name := range map[string]string{"topology.kubernetes.io/zone": "zone", "kubernetes.io/hostname": "nodeName"} {
			if value := Field(endpoint, "topology", label); value != nil {
				setDefault(endpoint, name, value)
			}
		}
		move(endpoint, "topology", "deprecatedTopology")
	}
	return nil
}

func rewriteSigningRequest(obj map[string]any) error {
	if Field(obj, "spec", "signerName") == nil {
		return errors.New("give it a spec.signerName")
	}
	setDefault(Map(obj, "spec"), "usages", []any{"digital signature", "key encipherment"})
	return nil
}

func rewriteWebhooks(obj map[string]any) error {
	hooks := Maps(obj, "webhooks")
	for _, hook := range hooks {
		if hook["sideEffects"] != "None" && hook["sideEffects"] != "NoneOnDryRun" {
			return fmt.Errorf("set sideEffects of the webhook %v to None or NoneOnDryRun", hook["name"])
		}
	}

	for _, hook := range hooks {
		setDefault(hook, "failurePolicy", "Ignore")
		setDefault(hook, "matchPolicy", "Exact")
		setDefault(hook, "timeoutSeconds", int64(30))
		setDefault(hook, "admissionReviewVersions", []any{"v1beta1"})
	}
	return nil
}

func rewritePriorityLevel(obj map[string]any) error {
	move(Map(obj, "spec", "limited"), "assuredConcurrencyShares", "nominalConcurrencyShares")
	return nil
}

// rewriteDefinition uses Kubernetes' own conversion. The old version kept unknown fields, so its schemas now say so.
func rewriteDefinition(obj map[string]any) error {
	var old apiextensionsv1beta1.CustomResourceDefinitionSpec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(Map(obj, "spec"), &old); err != nil {
		return err
	}
	apiextensionsv1beta1.SetDefaults_CustomResourceDefinitionSpec(&old)

	var internal apiextensions.CustomResourceDefinitionSpec
	var spec apiextensionsv1.CustomResourceDefinitionSpec
	err := errors.Join(
		apiextensionsv1beta1.Convert_v1beta1_CustomResourceDefinitionSpec_To_apiextensions_CustomResourceDefinitionSpec(&old, &internal, nil),
		apiextensionsv1.Convert_apiextensions_CustomResourceDefinitionSpec_To_v1_CustomResourceDefinitionSpec(&internal, &spec, nil))
	if err != nil {
		return err
	}

	for i := range spec.Versions {
		version := &spec.Versions[i]
		if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			version.Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{}}
		}
		version.Schema.OpenAPIV3Schema.Type = "object"
		if spec.PreserveUnknownFields {
			keepUnknownFields(version.Schema.OpenAPIV3Schema)
		}
	}
	spec.PreserveUnknownFields = false

	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	if err == nil {
		obj["spec"] = fields
		delete(obj, "status")
	}
	return err
}

func keepUnknownFields(schema *apiextensionsv1.JSONSchemaProps) {
	if schema.Type == "" && schema.Properties != nil {
		schema.Type = "object"
	}
	if (schema.Type == "object" || schema.Type == "") && schema.AdditionalProperties == nil && !schema.XIntOrString {
		schema.XPreserveUnknownFields = new(true)
	}

	if schema.Items != nil && schema.Items.Schema != nil {
		keepUnknownFields(schema.Items.Schema)
	}
	for name, property := range schema.Properties {
		if name != "metadata" { // Kubernetes keeps its schema to itself.
			keepUnknownFields(&property)
			schema.Properties[name] = property
		}
	}
}
