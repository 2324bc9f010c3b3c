package install

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/kube/apply"
)

var part = Contents{Manifests: []fs.FS{fstest.MapFS{"part.yaml": {Data: []byte(`
apiVersion: v1
kind: Service
metadata: {name: registry, namespace: elsewhere, annotations: {slipway.internal/front: "true"}}
spec: {ports: [{name: https, port: 443, targetPort: registry}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: broker-config, namespace: openshift-ansible-service-broker}
data:
  broker-config: "{openshift: {sandbox_role: edit, keep_namespace: true}, registry: [{name: old}]}"
`)}}}}

// expect checks that the object's YAML holds want, whatever its spacing.
func expect(t *testing.T, objects []Object, name, want string) {
	t.Helper()
	for _, obj := range objects {
		if apply.Describe(obj) != name {
			continue
		}
		text, err := yaml.Marshal(obj)
		if got := strings.Join(strings.Fields(string(text)), " "); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s lacks %q: %v\n%s", name, want, err, text)
		}
		return
	}
	t.Errorf("there is no %s", name)
}

func TestBrokerValuesAreMergedIntoItsSettings(t *testing.T) {
	values, err := ParseValues([]byte("broker: {openshift: {keep_namespace_on_error: true, keep_namespace: null}, registry: [{name: new}]}"))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := Plan(part, "localhost/slipway:1", values)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, plan, "ConfigMap openshift-ansible-service-broker/broker-config",
		"| openshift: keep_namespace_on_error: true sandbox_role: edit registry: - name: new kind:")
	if _, err := Plan(Contents{}, "localhost/slipway:1", values); err == nil {
		t.Error("values for a part that is not there were ignored")
	}
}

func TestAServiceInAnotherNamespaceLeadsToThePlatform(t *testing.T) {
	outside, err := Render(part, Endpoint{ExternalName: "localhost", IP: "10.0.0.1", Ports: map[string]int32{RegistryPort: 5001}})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, outside, "EndpointSlice elsewhere/registry-platform", "addresses: - 10.0.0.1")
	expect(t, outside, "EndpointSlice elsewhere/registry-platform", "- name: https port: 5001")

	inPods, err := Plan(part, "localhost/slipway:1", Values{})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, inPods, "Service slipway-system/slipway", "selector: app.kubernetes.io/name: slipway")
	expect(t, inPods, "Role elsewhere/slipway:platform:upkeep", "resourceNames: - registry-platform resources: - endpointslices")
}
