package instance

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestReadiness(t *testing.T) {
	const (
		config = "apiVersion: apps.openshift.io/v1, kind: DeploymentConfig"
		done   = `{type: Progressing, status: "True", reason: NewReplicationControllerAvailable, lastTransitionTime: "2020-01-01T00:00:00Z"}`
	)
	for _, tc := range []struct {
		kind, status string
		ready, fails bool
	}{
		{config, `observedGeneration: 2, conditions: [` + done + `, {type: Available, status: "True"}]`, true, false},
		{config, `observedGeneration: 1, conditions: [` + done + `, {type: Available, status: "True"}]`, false, false},
		{config, `observedGeneration: 2, conditions: [` + done + `]`, false, false},
		{config, `observedGeneration: 2, conditions: [{type: Progressing, status: "False"}]`, false, true},
		{"apiVersion: apps/v1, kind: Deployment", `observedGeneration: 2, conditions: [{type: Progressing, reason: NewReplicaSetAvailable}, {type: Available, status: "True"}]`, true, false},
		{"apiVersion: apps/v1, kind: StatefulSet", `observedGeneration: 2, readyReplicas: 1`, false, false},
		{"apiVersion: apps/v1, kind: StatefulSet", `observedGeneration: 2, readyReplicas: 2`, true, false},
		{"apiVersion: build.openshift.io/v1, kind: BuildConfig", `lastVersion: 0`, false, false},
		{"apiVersion: build.openshift.io/v1, kind: Build", `phase: Running`, false, false},
		{"apiVersion: build.openshift.io/v1, kind: Build", `phase: Complete`, true, false},
		{"apiVersion: build.openshift.io/v1, kind: Build", `phase: Cancelled`, false, true},
		{"apiVersion: batch/v1, kind: Job", `conditions: [{type: Failed, status: "True"}]`, false, true},
		{"apiVersion: route.openshift.io/v1, kind: Route", ``, false, false},
		{"apiVersion: route.openshift.io/v1, kind: Route", `ingress: [{conditions: [{type: Admitted, status: "True"}]}]`, true, false},
		{"apiVersion: route.openshift.io/v1, kind: Route", `ingress: [{conditions: [{type: Admitted, status: "False"}]}]`, false, true},
	} {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(fmt.Appendf(nil, "{%s, metadata: {generation: 2}, spec: {replicas: 2}, status: {%s}}", tc.kind, tc.status), obj); err != nil {
			t.Fatal(err)
		}
		if ready, err := judge(obj, checks[obj.GroupVersionKind().GroupKind()]); ready != tc.ready || (err != nil) != tc.fails {
			t.Errorf("%s with %s: got %t, %v", obj.GetKind(), tc.status, ready, err)
		}
	}
}
