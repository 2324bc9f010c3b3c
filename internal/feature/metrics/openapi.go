package metrics

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// definitions describes the group's kinds, which their library does not.
func definitions(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	type fields = map[string]spec.Schema
	refer := func(name string) *spec.Schema { return &spec.Schema{SchemaProps: spec.SchemaProps{Ref: ref(name)}} }
	object := func(about string, properties fields) *spec.Schema {
		return &spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{"object"}, Description: about, Properties: properties}}
	}
	kind := func(about, metadata string, properties fields, others ...string) common.OpenAPIDefinition {
		properties["apiVersion"], properties["kind"], properties["metadata"] = *spec.StringProperty(), *spec.StringProperty(), *refer(metadata)
		return common.OpenAPIDefinition{Schema: *object(about, properties), Dependencies: append(others, metadata)}
	}

	usage := *spec.MapProperty(spec.StringProperty()).WithDescription("The CPU and memory in use.")
	window := *spec.StringProperty().WithDescription("The time over which CPU is averaged, which ends at timestamp.")
	containers := *spec.ArrayProperty(object("One container.", fields{"name": *spec.StringProperty(), "usage": usage}))

	meta, listMeta := metav1.ObjectMeta{}.OpenAPIModelName(), metav1.ListMeta{}.OpenAPIModelName()
	pod, node := metricsv1.PodMetrics{}.OpenAPIModelName(), metricsv1.NodeMetrics{}.OpenAPIModelName()
	return map[string]common.OpenAPIDefinition{
		pod:           kind("What a pod uses.", meta, fields{"timestamp": *spec.DateTimeProperty(), "window": window, "containers": containers}),
		node:          kind("What a node uses.", meta, fields{"timestamp": *spec.DateTimeProperty(), "window": window, "usage": usage}),
		pod + "List":  kind("What pods use.", listMeta, fields{"items": *spec.ArrayProperty(refer(pod))}, pod),
		node + "List": kind("What nodes use.", listMeta, fields{"items": *spec.ArrayProperty(refer(node))}, node),
	}
}
