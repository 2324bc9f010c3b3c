package manifest_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRemovedVersionsKeepTheirMeaning(t *testing.T) {
	for _, tc := range []struct{ old, current string }{
		{
			`{apiVersion: extensions/v1beta1, kind: Ingress, spec: {backend: {serviceName: a, servicePort: 80},
			  rules: [{http: {paths: [{path: /b, backend: {serviceName: b, servicePort: web}}, {backend: {serviceName: c, servicePort: "${{PORT}}"}}]}}]}}`,
			`{apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}, rules: [{http: {paths: [
			  {path: /b, pathType: ImplementationSpecific, backend: {service: {name: b, port: {name: web}}}},
			  {pathType: ImplementationSpecific, backend: {service: {name: c, port: {number: "${{PORT}}"}}}}]}}]}}`,
		},
		{
			`{apiVersion: autoscaling/v2beta1, kind: HorizontalPodAutoscaler, spec: {metrics: [{resource: {name: cpu, targetAverageUtilization: 60}},
			  {object: {target: {kind: Service, name: a}, metricName: hits, targetValue: 9}}]}}`,
			`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {metrics: [{resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}},
			  {object: {describedObject: {kind: Service, name: a}, metric: {name: hits}, target: {type: Value, value: 9}}}]}}`,
		},
		{
			`{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, spec: {minAvailable: 1, selector: {}}}`,
			`{apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 1}}`,
		},
		{
			`{apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingWebhookConfiguration, webhooks: [{sideEffects: None, failurePolicy: Fail}]}`,
			`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, webhooks: [
			  {sideEffects: None, failurePolicy: Fail, matchPolicy: Exact, timeoutSeconds: 30, admissionReviewVersions: [v1beta1]}]}`,
		},
		{
			`{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, spec: {group: a.b, version: v1, names: {kind: Ship, plural: ships}}}`,
			`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: a.b, scope: Namespaced, conversion: {strategy: None},
			  names: {kind: Ship, listKind: ShipList, plural: ships, singular: ship}, versions: [{name: v1, served: true, storage: true,
			  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		},
		{`{apiVersion: scheduling.k8s.io/v1beta1, kind: PriorityClass, value: 1}`, `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1}`},
	} {
		if diff := cmp.Diff(read(t, tc.current).Objects[0].Object, read(t, tc.old).Objects[0].Object); diff != "" {
			t.Errorf("%s: %s", tc.old, diff)
		}
	}
}

func TestWhatCannotBeBroughtUpToDateIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{apiVersion: policy/v1beta1, kind: PodSecurityPolicy}`:                                                           "no successor",
		`{apiVersion: admissionregistration.k8s.io/v1beta1, kind: ValidatingWebhookConfiguration, webhooks: [{name: a}]}`: "set sideEffects of the webhook a",
	} {
		f := read(t, text)
		if len(f.Warnings) != 1 || !strings.Contains(f.Warnings[0], want) || !strings.HasSuffix(f.Objects[0].GetAPIVersion(), "v1beta1") {
			t.Errorf("%s became %v, with %q", text, f.Objects[0].Object, f.Warnings)
		}
	}
}
