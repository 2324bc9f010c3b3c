// Package migration turns deployment configs into Deployments.
//
// It works on manifests as they are written, since a template may hold a parameter in place of any value.
package migration

import (
	"cmp"
	"fmt"
	"maps"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

// A Difference is something that a config does, and its Deployment will not.
type Difference struct {
	// Field is a path in the config.
	Field string
	// Advice says what to do in its place.
	Advice string
	// Serious is false if only the timing of rollouts is concerned.
	Serious bool
}

func (d Difference) String() string { return d.Field + " has no equal in a Deployment: " + d.Advice }

// IsConfig reports whether obj is a deployment config.
func IsConfig(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind() == appsv1.GroupVersion.WithKind("DeploymentConfig")
}

// conversion moves fields out of a config's spec, so that what is left at the end is what has no equal.
type conversion struct {
	from, to    map[string]any
	deployment  *unstructured.Unstructured
	differences []Difference
}

// ToDeployment returns the Deployment that does what config does, as far as one can.
func ToDeployment(config *unstructured.Unstructured) (*unstructured.Unstructured, []Difference, error) {
	config = config.DeepCopy()
	if manifest.Map(config.Object, "spec", "template") == nil {
		return nil, nil, fmt.Errorf("deployment config %q has no spec.template", config.GetName())
	}

	c := &conversion{from: manifest.Map(config.Object, "spec"), to: map[string]any{}}
	c.deployment = &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": writtenMetadata(config), "spec": c.to,
	}}
	for _, name := range []string{"replicas", "template", "minReadySeconds", "revisionHistoryLimit", "paused"} {
		if value := take(c.from, name); value != nil {
			c.to[name] = value
		}
	}
	if c.to["replicas"] == nil {
		c.to["replicas"] = int64(0) // A Deployment would take it for 1.
	}

	c.selector(config.GetName())
	c.strategy()
	if err := c.triggers(); err != nil {
		return nil, nil, fmt.Errorf("deployment config %q: %w", config.GetName(), err)
	}

	if test := take(c.from, "test"); test != nil && test != false {
		c.differ("spec.test", "it would keep its pods running; run the test as a Job")
	}
	c.leftOver("spec", c.from)
	return c.deployment, c.differences, nil
}

// writtenMetadata leaves out what the server wrote.
func writtenMetadata(config *unstructured.Unstructured) map[string]any {
	metadata := map[string]any{}
	for _, name := range []string{"name", "generateName", "namespace", "labels", "annotations"} {
		if value := manifest.Field(config.Object, "metadata", name); !empty(value) {
			metadata[name] = value
		}
	}
	delete(manifest.Map(metadata, "annotations"), corev1.LastAppliedConfigAnnotation)
	return metadata
}

// selector also gives the pods the label that a config's pods get unasked, since Services select by it.
func (c *conversion) selector(name string) {
	labels := map[string]any{}
	maps.Copy(labels, manifest.Map(c.to, "template", "metadata", "labels"))

	selector := maps.Clone(labels)
	if written, _ := take(c.from, "selector").(map[string]any); len(written) > 0 {
		selector = written
	}

	// Configs often share a selector, which that label alone tells apart.
	const configLabel = "deploymentconfig"
	if name != "" {
		labels[configLabel] = cmp.Or[any](labels[configLabel], name)
		selector[configLabel] = labels[configLabel]
	}

	template := manifest.Map(c.to, "template")
	if manifest.Map(template, "metadata") == nil {
		template["metadata"] = map[string]any{}
	}
	manifest.Map(template, "metadata")["labels"] = labels
	c.to["selector"] = map[string]any{"matchLabels": selector}
}

func (c *conversion) differ(field, advice string) {
	c.differences = append(c.differences, Difference{Field: field, Advice: advice, Serious: true})
}

func (c *conversion) differSlightly(field, advice string) {
	c.differences = append(c.differences, Difference{Field: field, Advice: advice})
}

func take(fields map[string]any, name string) any {
	value := fields[name]
	delete(fields, name)
	return value
}

// Retarget points an autoscaler of a deployment config at the Deployment of that name.
func Retarget(obj *unstructured.Unstructured) {
	field, isAutoscaler := map[string]string{
		"HorizontalPodAutoscaler": "scaleTargetRef", "ScaledObject": "scaleTargetRef", "VerticalPodAutoscaler": "targetRef",
	}[obj.GetKind()]
	target := manifest.Map(obj.Object, "spec", field)
	if isAutoscaler && target["kind"] == "DeploymentConfig" {
		target["apiVersion"], target["kind"] = "apps/v1", "Deployment"
	}
}
