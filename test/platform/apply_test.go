package platform_test

import (
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/platform/install"
)

// The namespace comes last, as order within the files must not matter.
const driftManifests = `
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: drift, name: ours}, data: {key: shipped}}
---
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: drift, name: theirs, annotations: {release.openshift.io/create-only: "true"}}
data: {key: shipped}
---
{apiVersion: v1, kind: Namespace, metadata: {name: drift}}
`

func TestApplyRepairsDriftAndLeavesCreateOnlyObjectsAlone(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	objects, err := install.Read(fstest.MapFS{"drift.yaml": {Data: []byte("# Three objects.\n---" + driftManifests)}})
	must(t, err)
	target, err := install.Connect(c.Config, install.Installer)
	must(t, err)
	ours := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "drift", Name: "ours"}}
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "drift", Name: "theirs"}}
	applyAndExpect := func(want string) {
		t.Helper()
		must(t, target.Apply(t.Context(), objects))
		must(t, refresh(t, ours))
		must(t, refresh(t, theirs))
		if got := ours.Data["key"] + " " + theirs.Data["key"]; got != want {
			t.Fatalf("they hold %q, want %q", got, want)
		}
	}
	applyAndExpect("shipped shipped")
	settled := ours.ResourceVersion
	if applyAndExpect("shipped shipped"); ours.ResourceVersion != settled {
		t.Error("a settled object was written again")
	}
	for _, edited := range []*corev1.ConfigMap{ours, theirs} {
		edited.Data["key"] = "edited"
		must(t, c.Client.Update(t.Context(), edited))
	}
	applyAndExpect("shipped edited")
	must(t, c.Client.Delete(t.Context(), theirs))
	applyAndExpect("shipped shipped")
}

func TestABadManifestIsNamed(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"kind: [", "kind: ConfigMap"} {
		if _, err := install.Read(fstest.MapFS{"bad.yaml": {Data: []byte(text)}}); err == nil || !strings.Contains(err.Error(), "bad.yaml") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
