package offering

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

func TestObjectName(t *testing.T) {
	for id, want := range map[string]string{
		"4f6e6cf6-ffdd.a":       "4f6e6cf6-ffdd.a",
		"Pizza_1":               "z50ziz7azz7azaz5fz1",
		"-a..b-.c.-":            "z2dza.z2ezb-z2ezc.z2dz",
		"é":                     "ze9z",
		strings.Repeat("a", 64): strings.Repeat("a", 30) + "-014842d480b571495a4a0363793f7367",
	} {
		if got := ObjectName(id); got != want {
			t.Errorf("%q: got %s, want %s", id, got, want)
		}
	}
}

func TestObjectNamesAreValidAndDistinct(t *testing.T) {
	id := rapid.StringOfN(rapid.RuneFrom([]rune("az7.-_Zé")), 1, 70, -1)
	rapid.Check(t, func(t *rapid.T) {
		a, b := id.Draw(t, "a"), id.Draw(t, "b")
		if problems := validation.IsDNS1123Subdomain(ObjectName(a)); len(problems) > 0 || (a != b && ObjectName(a) == ObjectName(b)) {
			t.Fatalf("%q and %q: %v", ObjectName(a), ObjectName(b), problems)
		}
	})
}

func TestRestrictions(t *testing.T) {
	plan := Cluster.newPlan("p1", "broker", "c1", sc.PlanSpec{OfferingSpec: sc.OfferingSpec{ExternalName: "Plan One", ExternalID: "P:1"}, Free: true})
	for text, want := range map[string]string{
		"name=p1":                                "allowed",
		"spec.externalID == P:1":                 "allowed",
		"spec.externalName in (Plan One, other)": "allowed",
		"spec.free!=false,name notin (a,b)":      "allowed",
		"spec.clusterServiceClass.name=c1":       "allowed",
		"spec.externalName=plan one":             "left out",
		"name in (p1), spec.free=false":          "left out",
		"name notin (p1)":                        "left out",
		"spec.serviceClass.name=c1":              "refused",
		"name":                                   "refused",
		"name > 1":                               "refused",
		"name in (p1":                            "refused",
	} {
		broker := Cluster.newBroker()
		broker.BrokerSpec().CatalogRestrictions = &sc.CatalogRestrictions{ServicePlan: []string{text}}
		got := "left out"
		if restrictions, err := ParseRestrictions(broker); err != nil {
			got = "refused"
		} else if restrictions.allow(plan) {
			got = "allowed"
		}
		if got != want {
			t.Errorf("%q: %s, want %s", text, got, want)
		}
	}
}
