package templating_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	templatev1 "github.com/openshift/api/template/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-project/slipway/internal/domain/templating"
)

func template(p templatev1.Parameter, data string) *templatev1.Template {
	p.Name = "X"
	return &templatev1.Template{
		Parameters: []templatev1.Parameter{p},
		Objects:    []runtime.RawExtension{{Raw: []byte(`{"apiVersion":"v1","kind":"ConfigMap","data":` + data + `}`)}},
	}
}

func TestGeneratedValuesFitTheirExpressionAndDiffer(t *testing.T) {
	seen := map[string]bool{}
	for range 20 {
		tpl := template(templatev1.Parameter{Generate: "expression", From: `user[A-F0-9]{24}`}, `{"a":"${X}"}`)
		errs := templating.Template(tpl)
		raw := string(tpl.Objects[0].Raw)
		if len(errs) > 0 || seen[raw] || !regexp.MustCompile(`"a":"user[A-F\d]{24}"`).MatchString(raw) {
			t.Fatalf("got %s, %v", raw, errs)
		}
		seen[raw] = true
	}
}

func TestBadTemplatesAreRefused(t *testing.T) {
	for want, tpl := range map[string]*templatev1.Template{
		"X is required":       template(templatev1.Parameter{Required: true}, `{}`),
		`supported values`:    template(templatev1.Parameter{Generate: "uuid"}, `{}`),
		"[a-a]{3} is empty":   template(templatev1.Parameter{Generate: "expression", From: "[a-a]{3}"}, `{}`),
		"cannot be generated": template(templatev1.Parameter{Generate: "expression", From: "[a-z]{999}"}, `{}`),
		"cannot be null":      template(templatev1.Parameter{Value: "null"}, `["${{X}}"]`),
		"16 MiB":              template(templatev1.Parameter{Value: strings.Repeat("x", 1<<20)}, `"`+strings.Repeat("${X}", 17)+`"`),
		"objects[0].kind":     {Objects: []runtime.RawExtension{{}}},
		"parameters[0].name":  {Parameters: []templatev1.Parameter{{Name: "MY-NAME"}}},
	} {
		if _, err := templating.Objects(tpl); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheLimitsOnATemplate(t *testing.T) {
	object := runtime.RawExtension{Raw: []byte(`{"kind": "ConfigMap"}`)}
	full := &templatev1.Template{Objects: slices.Repeat([]runtime.RawExtension{object}, 1000), Parameters: slices.Repeat([]templatev1.Parameter{{Name: "X"}}, 1000)}
	if errs := templating.ValidateStored(full, nil); len(errs) > 0 {
		t.Errorf("at the limits: %v", errs)
	}
	for want, past := range map[string]*templatev1.Template{
		"objects: Too many: 1001":    {Objects: append(full.Objects, object)},
		"parameters: Too many: 1001": {Parameters: append(full.Parameters, full.Parameters[0])},
		"stored one is 1024 KiB":     {Message: strings.Repeat("x", 1<<20)},
	} {
		if got := templating.ValidateStored(past, nil).ToAggregate(); got == nil || !strings.Contains(got.Error(), want) {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}
