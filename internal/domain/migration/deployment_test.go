package migration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/migration"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	f, err := manifest.Read("test", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return f.Objects[0].Unstructured
}

func convert(t *testing.T, spec string) (*unstructured.Unstructured, []migration.Difference) {
	t.Helper()
	deployment, differences, err := migration.ToDeployment(parse(t, `{apiVersion: v1, kind: DeploymentConfig, metadata: {name: web, uid: x}, spec: {
  template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: app}], initContainers: [{name: init, image: old}]}}, `+spec+`}}`))
	if err != nil {
		t.Fatal(err)
	}
	return deployment, differences
}

func TestAConfigIsCarriedOverWhole(t *testing.T) {
	got, differences := convert(t, `replicas: "${{COUNT}}", revisionHistoryLimit: 3, minReadySeconds: 5, test: false,
  strategy: {resources: {}, activeDeadlineSeconds: 21600, rollingParams: {maxSurge: 2, timeoutSeconds: 90, intervalSeconds: 1}},
  triggers: [{type: ConfigChange}, {type: ImageChange, imageChangeParams: {automatic: true, containerNames: [app], from: {name: web}}},
    {type: ImageChange, imageChangeParams: {containerNames: [init], from: {name: "tools:1", namespace: shared}}}]`)

	want := parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {
  replicas: "${{COUNT}}", revisionHistoryLimit: 3, minReadySeconds: 5, progressDeadlineSeconds: 90,
  selector: {matchLabels: {app: shop, deploymentconfig: web}}, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2, maxUnavailable: 0}},
  template: {metadata: {labels: {app: shop, deploymentconfig: web}}, spec: {containers: [{name: app, image: " "}], initContainers: [{name: init, image: old}]}}}}`)
	want.SetAnnotations(map[string]string{"image.openshift.io/triggers": `[` +
		`{"from":{"kind":"ImageStreamTag","name":"web:latest"},"fieldPath":"spec.template.spec.containers[?(@.name==\"app\")].image"},` +
		`{"from":{"kind":"ImageStreamTag","name":"tools:1","namespace":"shared"},"fieldPath":"spec.template.spec.initContainers[?(@.name==\"init\")].image","paused":true}]`})
	if diff := cmp.Diff(want.Object, got.Object); diff != "" || len(differences) > 0 {
		t.Error(diff, differences)
	}
}

func TestAMissingBoundKeepsItsMeaning(t *testing.T) {
	for params, want := range map[string]string{
		"":                                "map[maxSurge:25% maxUnavailable:25%]",
		"maxUnavailable: 1":               "map[maxSurge:0 maxUnavailable:1]",
		"maxUnavailable: 0":               "map[maxSurge:25% maxUnavailable:0]",
		"maxSurge: 0%":                    "map[maxSurge:0% maxUnavailable:25%]",
		"maxSurge: 1, maxUnavailable: 2%": "map[maxSurge:1 maxUnavailable:2%]",
	} {
		got, _ := convert(t, "strategy: {rollingParams: {"+params+"}}")
		if bounds := fmt.Sprint(manifest.Field(got.Object, "spec", "strategy", "rollingUpdate")); bounds != want {
			t.Errorf("%q gives %s, want %s", params, bounds, want)
		}
	}
}

func TestNothingIsDroppedSilently(t *testing.T) {
	for _, tc := range []struct {
		spec, names string
		serious     bool
	}{
		{"strategy: {rollingParams: {pre: {execNewPod: {command: [upgrade]}}}}", `rollingParams.pre, the hook ["upgrade"]`, true},
		{"strategy: {type: Recreate, recreateParams: {mid: {execNewPod: {command: [x]}}}}", "recreateParams.mid", true},
		{"strategy: {rollingParams: {post: {tagImages: [{}]}}}", "oc tag", true},
		{"strategy: {type: Custom}", "type Custom", true},
		{"strategy: {customParams: {command: [x]}}", "customParams", true},
		{"test: true", "spec.test", true},
		{"replcas: 2", "spec.replcas", true},
		{"triggers: [{type: ConfigChange}, {type: ImageChange, imageChangeParams: {containerNames: [app], from: {name: a}}}]", "never fills in", true},
		{"strategy: {rollingParams: {updatePeriodSeconds: 9}}", "minReadySeconds", false},
		{"strategy: {activeDeadlineSeconds: 60}", "activeDeadlineSeconds", false},
		{"triggers: []", "ConfigChange", false},
	} {
		_, got := convert(t, tc.spec)
		if len(got) != 1 || !strings.Contains(got[0].String(), tc.names) || got[0].Serious != tc.serious {
			t.Errorf("%s: got %+v, want one that names %q", tc.spec, got, tc.names)
		}
	}
}

func TestPublishedConfigsBecomeDeployments(t *testing.T) {
	files, _ := filepath.Glob("../../../../shared/corpus/apps/*.[jy]*")
	if len(files) == 0 {
		t.Skip("../shared/corpus is absent")
	}

	converted := 0
	for _, name := range files {
		if filepath.Base(name) == "CASES.json" {
			continue
		}
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		f, err := manifest.Read(name, strings.NewReader(string(content)))
		if err != nil {
			t.Fatal(err)
		}
		for _, top := range f.Objects {
			for _, obj := range append(manifest.TemplateObjects(top.Unstructured), top.Unstructured) {
				if !migration.IsConfig(obj) {
					continue
				}
				got, _, err := migration.ToDeployment(obj)
				if err != nil {
					t.Fatalf("%s: %v", name, err)
				}
				// One that holds parameters cannot be decoded.
				var typed appsv1.Deployment
				if runtime.DefaultUnstructuredConverter.FromUnstructured(got.Object, &typed) != nil {
					continue
				}
				converted++
				if len(typed.Spec.Selector.MatchLabels) == 0 || len(typed.Spec.Template.Spec.Containers) == 0 {
					t.Errorf("%s: %s has no selector or no container", name, typed.Name)
				}
			}
		}
	}
	if converted == 0 {
		t.Error("no config was converted")
	}
}
