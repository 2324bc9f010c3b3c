package offering

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// The rules look like label selectors, but their values are a broker's names and ids, which need
// not be valid label values.
var ruleSyntax = regexp.MustCompile(`^\s*([\w.]+)\s*(?:(==?|!=)\s*([^,()=]*?)|\s(in|notin)\s*\(([^()]*)\))\s*(?:,|$)`)

// A rule holds if a field has one of the values or, when negated, none of them.
type rule struct {
	field   string
	values  []string
	negated bool
}

// Restrictions say which entries of a catalog are offered.
type Restrictions struct {
	class, plan []rule
}

// ParseRestrictions reads a broker's spec.catalogRestrictions.
func ParseRestrictions(broker sc.Broker) (parsed Restrictions, err error) {
	given, s := broker.BrokerSpec().CatalogRestrictions, Scope(broker.GetNamespace())
	if given == nil {
		return parsed, nil
	}
	if parsed.class, err = parseRules(given.ServiceClass, s.newClass("", "", sc.ClassSpec{})); err != nil {
		return parsed, fmt.Errorf("spec.catalogRestrictions.serviceClass: %w", err)
	}
	if parsed.plan, err = parseRules(given.ServicePlan, s.newPlan("", "", "", sc.PlanSpec{})); err != nil {
		return parsed, fmt.Errorf("spec.catalogRestrictions.servicePlan: %w", err)
	}
	return parsed, nil
}

func parseRules(texts []string, example sc.Offering) ([]rule, error) {
	var rules []rule
	fields := slices.Sorted(maps.Keys(testable(example)))
	for _, text := range texts {
		for rest := text; rest != ""; {
			match := ruleSyntax.FindStringSubmatch(rest)
			if match == nil {
				return nil, fmt.Errorf(`%q is not a rule such as "spec.externalName in (a, b)"; the operators are ==, !=, in and notin`, text)
			}
			if !slices.Contains(fields, match[1]) {
				return nil, fmt.Errorf("%q tests an unknown field; the fields are %s", text, strings.Join(fields, ", "))
			}
			r := rule{field: match[1], negated: match[2] == "!=" || match[4] == "notin"}
			for value := range strings.SplitSeq(match[3]+match[5], ",") {
				r.values = append(r.values, strings.TrimSpace(value))
			}
			rules, rest = append(rules, r), rest[len(match[0]):]
		}
	}
	return rules, nil
}

// testable returns the fields of an entry that rules can test.
func testable(o sc.Offering) map[string]string {
	fields := map[string]string{"name": o.GetName(), "spec.externalName": o.OfferingSpec().ExternalName, "spec.externalID": o.OfferingSpec().ExternalID}
	if plan, ok := o.(sc.Plan); ok {
		fields["spec.free"] = strconv.FormatBool(plan.PlanSpec().Free)
		fields[Scope(o.GetNamespace()).field()+"Class.name"] = plan.ClassName()
	}
	return fields
}

func (r Restrictions) allow(o sc.Offering) bool {
	rules := r.class
	if _, ok := o.(sc.Plan); ok {
		rules = r.plan
	}
	fields := testable(o)
	return !slices.ContainsFunc(rules, func(r rule) bool { return slices.Contains(r.values, fields[r.field]) == r.negated })
}
