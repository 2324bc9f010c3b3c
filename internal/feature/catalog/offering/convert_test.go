package offering

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
)

var shop = &sc.ClusterServiceBroker{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}

func withSchema(schema string) string {
	return `{"services": [{"id": "a", "name": "a", "plans": [{"id": "b", "name": "b", "schemas": {"service_instance": {"create": {"parameters": ` + schema + `}}}}]}]}`
}

func FuzzConvert(f *testing.F) {
	f.Add(`{"services": [{"id": "A_1", "name": "a", "metadata": {"n": 1.50}, "plans": [{"id": "b", "name": "b", "maximum_polling_duration": 9223372036854775807}, {"id": "b", "name": "c"}, 7]}, {"id": "c", "name": "a"}]}`)
	f.Add(withSchema(`{"properties": {"size": {"type": "integer", "minimum": 1, "multipleOf": 2}, "tags": {"uniqueItems": true, "items": {"$ref": "#"}}}, "required": ["size"]}`))
	f.Add(withSchema(`{"$schema": "http://json-schema.org/draft-07/schema#", "if": {"$ref": "#"}, "patternProperties": {"(?!x)": {"enum": [1, "a"]}}}`))
	f.Add(withSchema(`{"properties": {"size": {"multipleOf": 1e9999999}}}`))
	f.Add(withSchema(`{"properties": {"size": {"enum": [1e9999999, 2], "maxLength": 1e999999}}}`))
	f.Add(`{"services": [{"id": "a", "name": "a", "metadata": {"n": 1e400}, "plans": [{"id": "b", "name": "b"}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var catalog osb.Catalog
		if json.Unmarshal([]byte(text), &catalog) != nil {
			return
		}
		l, err := convert(shop, &catalog)
		if err != nil {
			t.Fatal(err)
		}
		names, orphans := sets.New[string](), sets.New[string]()
		for _, entry := range l.entries {
			name := noun(entry) + " " + entry.GetName()
			if names.Has(name) || len(validation.IsDNS1123Subdomain(entry.GetName())) > 0 {
				t.Errorf("the name of %s is taken or invalid", name)
			}
			names.Insert(name)
			for key, value := range LookupLabels(entry) {
				if len(validation.IsValidLabelValue(value)) > 0 {
					t.Errorf("%s has the label %s=%q", name, key, value)
				}
			}
			if data, err := json.Marshal(entry); err != nil || kubejson.Unmarshal(data, new(map[string]any)) != nil {
				t.Errorf("the API server cannot read %s: %s, %v", name, data, err)
			}
			if plan, ok := entry.(sc.Plan); ok {
				checkPlan(t, plan.PlanSpec())
				orphans.Insert(plan.ClassName())
			} else if !orphans.Has(entry.GetName()) {
				t.Errorf("%s does not follow its plans", name)
			} else {
				orphans.Delete(entry.GetName())
			}
		}
		given := len(catalog.Unreadable) + len(catalog.Services)
		for _, service := range catalog.Services {
			given += len(service.Plans)
		}
		if len(orphans) > 0 || len(l.entries) < given && len(l.problems) == 0 {
			t.Errorf("%d of %d entries are offered, with the problems %q and plans of the missing classes %v", len(l.entries), given, l.problems, orphans)
		}
	})
}

func checkPlan(t *testing.T, spec *sc.PlanSpec) {
	if limit := spec.MaximumPollingDuration; limit != nil && limit.Duration <= 0 {
		t.Errorf("operations may take %v", limit)
	}
	for _, size := range []json.Number{"3", "1e9999999"} {
		given := &parameters.Set{Values: map[string]any{"size": size, "tags": []any{"a", map[string]any{}}}}
		first, second := given.Check(spec.InstanceCreateParameterSchema), given.Check(spec.InstanceCreateParameterSchema)
		if fmt.Sprint(first) != fmt.Sprint(second) {
			t.Errorf("the same parameters give %v, and then %v", first, second)
		}
	}
}

func TestTheLimitsOnACatalog(t *testing.T) {
	var catalog osb.Catalog
	if err := json.Unmarshal([]byte(withSchema(`{"title": "`+strings.Repeat("x", planschema.MaxSchema)+`"}`)), &catalog); err != nil {
		t.Fatal(err)
	}
	if l, err := convert(shop, &catalog); err != nil || len(l.entries) != 2 || !strings.Contains(fmt.Sprint(l.problems), "larger than 64 KiB") {
		t.Errorf("a large schema gives %v and %v", l, err)
	}
	catalog.Services = nil
	for n := range maxEntries / 2 {
		catalog.Services = append(catalog.Services, osbtest.Service(fmt.Sprint("s", n), "only"))
	}
	if _, err := convert(shop, &catalog); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	catalog.Services[0] = osbtest.Service("s0", "only", "another")
	if _, err := convert(shop, &catalog); err == nil || !strings.Contains(err.Error(), "more than 10000 classes and plans") {
		t.Errorf("past the limit: %v", err)
	}
}
