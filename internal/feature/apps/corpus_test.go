package apps_test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/test/testcluster"
)

func TestPublishedConfigsAreAccepted(t *testing.T) {
	dir := filepath.Join(testcluster.Root(), "..", "shared", "corpus", "apps")
	index, err := os.ReadFile(filepath.Join(dir, "CASES.json"))
	if err != nil {
		t.Skipf("the corpus of published manifests is absent: %v", err)
	}
	a := newApp(t)
	var cases map[string]struct{ Parameters map[string]string }
	a.must(json.Unmarshal(index, &cases))
	found := 0
	for name, c := range cases {
		content, err := os.ReadFile(filepath.Join(dir, name))
		a.must(err)
		if !strings.Contains(string(content), "DeploymentConfig") {
			continue
		}
		for _, dc := range a.configsIn(strings.TrimPrefix(string(content), "\ufeff"), c.Parameters) {
			found++
			dc.SetAPIVersion("apps.openshift.io/v1")
			dc.SetNamespace(a.Name)
			if err := a.client.Create(t.Context(), dc, client.DryRunAll); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	if t.Logf("%d configs", found); found == 0 {
		t.Error("the corpus holds no config")
	}
}

// configsIn returns the configs of a manifest, those in its lists and templates included.
func (a *app) configsIn(manifest string, parameters map[string]string) []*unstructured.Unstructured {
	var found []*unstructured.Unstructured
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifest), 4096); ; {
		var obj map[string]any
		err := decoder.Decode(&obj)
		if errors.Is(err, io.EOF) {
			return found
		}
		a.must(err)
		switch items, _ := obj["items"].([]any); obj["kind"] {
		case "DeploymentConfig":
			found = append(found, &unstructured.Unstructured{Object: obj})
		case "Template":
			obj["apiVersion"] = "template.openshift.io/v1"
			args := []string{"process", "--local", "--ignore-unknown-parameters", "-o", "json", "-f", "-"}
			for name, value := range parameters {
				args = append(args, "-p="+name+"="+value)
			}
			found = append(found, a.configsIn(a.OCWithInput(a.manifest(obj), args...), nil)...)
		default:
			for _, item := range items {
				found = append(found, a.configsIn(a.manifest(item), parameters)...)
			}
		}
	}
}
