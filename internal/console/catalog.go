package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/console/form"
	"github.com/slipway-project/slipway/internal/domain/offers"
)

// display is what brokers customarily put in the metadata of a class or a plan.
type display struct {
	DisplayName, LongDescription, ProviderDisplayName string
	DocumentationURL, SupportURL                      string
	Bullets                                           []string
	// Cost is a bundle's way to give a price.
	Cost    string
	Schemas struct {
		Instance layouts `json:"service_instance"`
		Binding  layouts `json:"service_binding"`
	}
}

type layouts struct {
	Create, Update struct {
		Items []any `json:"openshift_form_definition"`
	}
}

func displayOf(o *sc.OfferingSpec) (d display) {
	if o.ExternalMetadata != nil {
		_ = json.Unmarshal(o.ExternalMetadata.Raw, &d) // Metadata has no fixed form, and all of it is optional.
	}
	d.DisplayName = cmp.Or(d.DisplayName, o.ExternalName)
	return d
}

type service struct {
	sc.Class
	display
	Plans []plan
}

type plan struct {
	sc.Plan
	display
}

// formFor generates one of a plan's forms. The visitor may ask for plain JSON instead, with ?json=PREFIX.
func (v *visit) formFor(prefix string, schema *runtime.RawExtension, layout []any) *form.Form {
	if slices.Contains(v.r.Form["json"], prefix) {
		return form.RawFor(prefix, schema)
	}
	return form.ForSchema(prefix, schema, layout)
}

func (v *visit) createForm(p plan) *form.Form {
	return v.formFor("p", p.PlanSpec().InstanceCreateParameterSchema, p.Schemas.Instance.Create.Items)
}

func (v *visit) updateForm(p plan) *form.Form {
	return v.formFor("p", p.PlanSpec().InstanceUpdateParameterSchema, slices.Concat(p.Schemas.Instance.Update.Items, p.Schemas.Instance.Create.Items))
}

func (v *visit) bindForm(p plan) *form.Form {
	return v.formFor("b", p.PlanSpec().ServiceBindingCreateParameterSchema, p.Schemas.Binding.Create.Items)
}

// Icon names the picture that stands for the service. A broker's own would be loaded from its site.
func (s *service) Icon() string {
	if s != nil && slices.Contains(s.ClassSpec().Tags, "database") {
		return "database"
	}
	return "service"
}

// planNamed finds a plan by its object's name. If there is none, the result's Plan is nil.
func planNamed(plans []plan, name string) plan {
	if i := slices.IndexFunc(plans, func(p plan) bool { return p.GetName() == name }); i >= 0 {
		return plans[i]
	}
	return plan{}
}

// services returns what the project can order, from the cluster's brokers and its own.
func (v *visit) services() ([]*service, error) {
	lists := offers.Lists()
	if err := v.list(lists...); err != nil {
		return nil, err
	}

	var services []*service
	for _, offer := range offers.Join(lists) {
		s := &service{Class: offer.Class, display: displayOf(offer.Class.OfferingSpec())}
		for _, p := range offer.Plans {
			if !p.OfferingStatus().RemovedFromBrokerCatalog {
				s.Plans = append(s.Plans, plan{p, displayOf(p.OfferingSpec())})
			}
		}
		if !s.OfferingStatus().RemovedFromBrokerCatalog && len(s.Plans) > 0 {
			services = append(services, s)
		}
	}

	slices.SortFunc(services, func(a, b *service) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.DisplayName), strings.ToLower(b.DisplayName)), cmp.Compare(a.GetUID(), b.GetUID()))
	})
	return services, nil
}

func (v *visit) catalog() error {
	services, err := v.services()
	if err != nil {
		return err
	}
	query, category := v.r.FormValue("q"), v.r.FormValue("category")
	counts := map[string]int{}
	services = slices.DeleteFunc(services, func(s *service) bool {
		spec := s.ClassSpec()
		for _, tag := range spec.Tags {
			counts[tag]++
		}
		texts := append([]string{s.DisplayName, spec.ExternalName, spec.Description}, spec.Tags...)
		return category != "" && !slices.Contains(spec.Tags, category) || !matches(query, texts...)
	})
	categories := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	return v.show("catalog", "Catalog", struct {
		Services        []*service
		Categories      []string
		Query, Category string
	}{services, categories[:min(len(categories), 12)], query, category})
}

// matches reports whether each word of a search is in one of the texts.
func matches(query string, texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(query)), func(word string) bool { return !strings.Contains(all, word) })
}
