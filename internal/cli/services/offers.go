package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/offers"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
)

type offer = offers.Offer

func nameOf[T sc.Offering](o T) string { return o.OfferingSpec().ExternalName }

func withdrawn[T sc.Offering](o T) bool { return o.OfferingStatus().RemovedFromBrokerCatalog }

// catalog returns the cluster's classes and the project's, withdrawn ones included, by name.
func (s *session) catalog(ctx context.Context) ([]offer, error) {
	lists := offers.Lists()
	for _, list := range lists {
		// Whoever has no project yet may still browse the cluster's.
		if err := s.List(ctx, list, client.InNamespace(s.Namespace)); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	return offers.Join(lists), nil
}

// onOffer returns what can be ordered, from one broker if it is named.
func (s *session) onOffer(ctx context.Context, broker string) ([]offer, error) {
	offers, err := s.catalog(ctx)
	offers = slices.DeleteFunc(offers, func(o offer) bool { return withdrawn(o.Class) || broker != "" && o.Class.BrokerName() != broker })
	if err == nil && broker != "" && len(offers) == 0 {
		err = fmt.Errorf(`no broker named %q offers anything; "slipway marketplace" shows each class's broker`, broker)
	}
	for i := range offers {
		offers[i].Plans = slices.DeleteFunc(offers[i].Plans, withdrawn)
	}
	return offers, err
}

// ordered returns an instance's class and plan, or nil for what is not resolved.
func (s *session) ordered(ctx context.Context, instance *sc.ServiceInstance) (offer, sc.Plan, error) {
	offers, err := s.catalog(ctx)
	o, plan := offerOf(offers, instance)
	return o, plan, err
}

func offerOf(offers []offer, instance *sc.ServiceInstance) (offer, sc.Plan) {
	className, planName := offering.Refs(instance)
	for _, o := range offers {
		if o.Class.GetName() == className && o.Class.GetNamespace() == string(offering.ScopeOf(instance)) {
			return o, planNamed(o, planName)
		}
	}
	return offer{}, nil
}

// planNamed returns the plan whose object has this name, or nil.
func planNamed(o offer, name string) sc.Plan {
	if i := slices.IndexFunc(o.Plans, func(plan sc.Plan) bool { return plan.GetName() == name }); i >= 0 {
		return o.Plans[i]
	}
	return nil
}

// canChange says why an instance cannot go to one of its class's plans, if it cannot.
func canChange(o offer, instance *sc.ServiceInstance, to sc.Plan) error {
	if instance.Status.ProvisionStatus != sc.Provisioned {
		return nil
	}
	return planschema.CanChange(o.Class, planNamed(o, offering.ObjectName(offering.HeldPlanID(instance))), to)
}

var errNoClasses = errors.New(`no service is on offer; "slipway broker register" adds a broker`)

func findClass(offers []offer, name string) (offer, error) {
	var found []offer
	var names, brokers []string
	for _, o := range offers {
		if names = append(names, nameOf(o.Class)); nameOf(o.Class) == name {
			found, brokers = append(found, o), append(brokers, o.Class.BrokerName())
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return offer{}, fmt.Errorf("the brokers %s all offer class %q; choose one with --broker", strings.Join(brokers, ", "), name)
	case len(offers) == 0:
		return offer{}, errNoClasses
	case name == "":
		return offer{}, fmt.Errorf("name a class with --class; the classes are %s", strings.Join(slices.Compact(names), ", "))
	}
	return offer{}, fmt.Errorf("class %q does not exist; the classes are %s", name, strings.Join(slices.Compact(names), ", "))
}

// findPlan finds a plan that is on offer. An empty name will do if there is only one.
func findPlan(o offer, name string) (sc.Plan, error) {
	plans := slices.DeleteFunc(slices.Clone(o.Plans), withdrawn)
	for _, plan := range plans {
		if nameOf(plan) == name || name == "" && len(plans) == 1 {
			return plan, nil
		}
	}
	if name == "" {
		return nil, fmt.Errorf("name a plan of class %q with --plan; its plans are %s", nameOf(o.Class), planNames(plans))
	}
	return nil, fmt.Errorf("plan %q does not exist in class %q; its plans are %s", name, nameOf(o.Class), planNames(plans))
}

func planNames(plans []sc.Plan) string {
	var names []string
	for _, plan := range plans {
		names = append(names, nameOf(plan))
	}
	return cmp.Or(strings.Join(names, ", "), "all withdrawn")
}
