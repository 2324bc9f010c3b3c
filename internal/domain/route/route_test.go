package route_test

import (
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/domain/route"
)

func TestWhatARouteSays(t *testing.T) {
	const (
		admitted = "{host: a, conditions: [{type: Admitted, status: 'True'}]}"
		refused  = "{host: a, conditions: [{type: Admitted, status: 'False', reason: Taken}]}"
	)
	for manifest, want := range map[string]struct {
		admitted    bool
		reason, url string
	}{
		"{}": {},
		"{spec: {host: a, path: '/x y', tls: {}}}":                                 {url: "https://a/x%20y"},
		"{status: {ingress: [" + admitted + "]}}":                                  {admitted: true, url: "http://a:8080"},
		"{spec: {host: a}, status: {ingress: [" + refused + "]}}":                  {reason: "Taken", url: "http://a:8080"},
		"{spec: {host: b}, status: {ingress: [" + admitted + "]}}":                 {url: "http://b:8080"},
		"{spec: {host: a}, status: {ingress: [" + refused + "," + admitted + "]}}": {admitted: true, url: "http://a:8080"},
	} {
		var r routev1.Route
		if err := yaml.UnmarshalStrict([]byte(manifest), &r); err != nil {
			t.Fatal(err)
		}

		reason, _ := route.Refusal(&r)
		url := route.URL(&r, route.Ports{HTTP: "8080", HTTPS: "443"})
		if route.Admitted(&r) != want.admitted || reason != want.reason || url != want.url {
			t.Errorf("%s: got %v, %q, %q; want %+v", manifest, route.Admitted(&r), reason, url, want)
		}
	}
}
