package operators

import (
	"testing"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
)

// The webhook warns that such a field has no effect, and the schema does not check it.
func TestAFieldInTheWrongCaseIsNotObserved(t *testing.T) {
	observer := Observing(kinds.Ingress, "domain", func(ingress *configv1.Ingress) (string, error) { return ingress.Spec.AppsDomain, nil })

	for key, want := range map[string]string{"appsDomain": "a.example", "appsdomain": ""} {
		source := kinds.Ingress.Empty()
		source.Object["spec"] = map[string]any{key: "a.example"}

		if got, err := observer.derive(source); err != nil || got != want {
			t.Errorf("%s gives %q, %v; want %q", key, got, err, want)
		}
	}
}
