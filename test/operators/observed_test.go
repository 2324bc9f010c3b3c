package operators

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/observers"
	"github.com/slipway-project/slipway/test/testcluster"
)

const noImagePolicy = `{"allowedRegistriesForImport": null, "externalRegistryHostnames": null}`

func observedConfig(t testing.TB, kind *kinds.Kind) (map[string]any, error) {
	obj, err := read(t, kind)
	observed, _, _ := unstructured.NestedMap(obj.Object, "spec", "observedConfig")
	return observed, err
}

func awaitObserved(t testing.TB, text string, present bool) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		observed, err := observedConfig(t, kinds.KubeAPIServer)
		if content, _ := json.Marshal(observed); err == nil && strings.Contains(string(content), text) != present {
			return fmt.Errorf("observedConfig is %s; want %q in it: %v", content, text, present)
		}
		return err
	})
}

func awaitFreshObservation(t *testing.T) {
	t.Helper()
	for kind, all := range map[*kinds.Kind][]operators.Observer{kinds.KubeAPIServer: observers.KubeAPIServer, kinds.OpenShiftAPIServer: observers.OpenShiftAPIServer} {
		testcluster.Eventually(t, func() error {
			want, err := operators.Observe(t.Context(), operators.NewClient(cluster(t).Client), all, nil)
			if err != nil {
				return err
			}
			got, err := observedConfig(t, kind)
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err == nil && diff != "" {
				return fmt.Errorf("%s differs from a fresh observation:\n%s", kind, diff)
			}
			return err
		})
		await(t, kind, settled)
	}
}

// activity returns the versions of the operators' resources and of their events about observing.
func activity(t *testing.T) (versions []string) {
	for _, kind := range []*kinds.Kind{kinds.KubeAPIServer, kinds.OpenShiftAPIServer} {
		obj, err := read(t, kind)
		must(t, err)
		versions = append(versions, obj.GetResourceVersion())
	}
	var events corev1.EventList
	must(t, cluster(t).Client.List(t.Context(), &events, client.MatchingFields{"reason": "ObservedConfigChanged"}))
	for _, event := range events.Items {
		versions = append(versions, event.ResourceVersion)
	}
	return versions
}

func TestAnyEditsEndInAFreshObservationAndThenSilence(t *testing.T) {
	pid := apiserverPID(t)
	patch(t, kinds.KubeAPIServer, `{"fromALaterVersion": {"kept": true}, "observedConfig": {"byHand": {"kept": false}}}`)
	edits := []struct {
		kind *kinds.Kind
		spec string
	}{
		{kinds.Image, `{"allowedRegistriesForImport": [{"domainName": "%s.example"}]}`},
		{kinds.Image, `{"allowedRegistriesForImport": null}`},
		{kinds.Image, `{"allowedRegistriesForImport": []}`},
		{kinds.Image, `{"externalRegistryHostnames": ["%s.example"]}`},
		{kinds.Image, `{"externalRegistryHostnames": null}`},
		{kinds.Ingress, `{"appsDomain": "%s.example"}`},
		{kinds.Ingress, `{"appsDomain": null}`},
	}
	rapid.Check(t, func(r *rapid.T) {
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(edits)-1), 1, 6).Draw(r, "edits") {
			patch(t, edits[i].kind, strings.ReplaceAll(edits[i].spec, "%s", rapid.StringMatching(`[a-z]{3}`).Draw(r, "name")))
		}
		awaitFreshObservation(t)
	})

	patch(t, kinds.Image, `{"allowedRegistriesForImport": [{"domainName": "last.example"}]}`)
	awaitObserved(t, "last.example", true)
	patch(t, kinds.Image, noImagePolicy)
	patch(t, kinds.Ingress, `{"appsDomain": null}`)
	awaitObserved(t, "allowedRegistriesForImport", false)
	awaitFreshObservation(t)

	// The last events may still be on their way. After those, a pass with nothing to do must write nothing.
	admin, round := cluster(t).Session(t), 0
	testcluster.Eventually(t, func() error {
		before := activity(t)
		round++
		admin.OC("annotate", "--overwrite", kinds.Image.String(), fmt.Sprint("poke=", round))
		time.Sleep(2 * time.Second)
		if after := activity(t); !cmp.Equal(before, after) {
			return fmt.Errorf("the versions went from %v to %v", before, after)
		}
		return nil
	})
	await(t, kinds.KubeAPIServer, reports("WriteLoopDegraded=False"))
	if kept := admin.OC("get", kinds.KubeAPIServer.String(), "-o", "jsonpath={.spec.fromALaterVersion.kept}"); kept != "true" {
		t.Errorf("a field that the operator does not know is now %q", kept)
	}
	if apiserverPID(t) != pid {
		t.Error("kube-apiserver was restarted for fields that it does not use")
	}
}

func TestAnUnreadableSourceKeepsItsLastValue(t *testing.T) {
	c := cluster(t)
	patch(t, kinds.Image, `{"allowedRegistriesForImport": [{"domainName": "before.example"}]}`)
	awaitObserved(t, "before.example", true)

	// The webhook would refuse such an object, but a restored backup need not have passed it.
	var webhook admissionv1.ValidatingWebhookConfiguration
	must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: "slipway-configuration"}, &webhook))
	must(t, c.Client.Delete(t.Context(), &webhook))
	patch(t, kinds.Image, `{"additionalTrustedCA": 5, "allowedRegistriesForImport": null}`)
	webhook.ResourceVersion = ""
	must(t, client.IgnoreAlreadyExists(c.Client.Create(t.Context(), &webhook)))

	await(t, kinds.KubeAPIServer, reports("\nDegraded=True ConfigObservation_Error", "imagePolicyConfig keeps its last value"))
	awaitObserved(t, "before.example", true)
	awaitOutput(t, c.Session(t), "kube-apiserver", "get", "clusterversion/version", "-o", `jsonpath={.status.conditions[?(@.type=="Failing")].message}`)

	patch(t, kinds.Image, `{"additionalTrustedCA": null}`)
	awaitObserved(t, "before.example", false)
	await(t, kinds.KubeAPIServer, settled)
}
