package offering

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/object"
)

const maxProblems = 50

// sync makes a broker's classes and plans match a listing, and counts them in its status. It
// writes only what differs.
func (c *controller) sync(ctx context.Context, broker sc.Broker, wanted *listing) error {
	problems, listed := slices.Clone(wanted.problems), map[string]bool{}
	for _, entry := range wanted.entries {
		err := c.put(ctx, broker, entry)
		if _, isProblem := errors.AsType[*status.Problem](err); isProblem || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) {
			problems = append(problems, fmt.Sprintf("%s %q is skipped: %v", noun(entry), entry.OfferingSpec().ExternalName, err))
		} else if err != nil {
			return fmt.Errorf("storing %s %q: %w", noun(entry), entry.OfferingSpec().ExternalName, err)
		} else {
			listed[noun(entry)+"/"+entry.GetName()] = true
		}
	}
	owned, err := c.owned(ctx, broker)
	if err != nil {
		return err
	}
	for _, entry := range owned {
		key := noun(entry) + "/" + entry.GetName()
		switch {
		case listed[key] || !offered(entry):
		case wanted.spares(entry):
			listed[key] = true
		default:
			if err := c.flag(ctx, entry.DeepCopyObject().(sc.Offering), true); err != nil {
				return err
			}
		}
	}

	st := broker.BrokerStatus()
	st.Classes, st.Plans, st.Problems = 0, 0, nil
	for key := range listed {
		if strings.HasPrefix(key, "class/") {
			st.Classes++
		} else {
			st.Plans++
		}
	}
	if len(problems) > maxProblems {
		problems = append(problems[:maxProblems], fmt.Sprintf("and %d more", len(problems)-maxProblems))
	}
	for _, problem := range problems {
		st.Problems = append(st.Problems, status.Shorten(problem, 1024))
	}
	return nil
}

// spares reports whether an entry, or its class, is in the catalog but could not be read.
func (l *listing) spares(entry sc.Offering) bool {
	if plan, ok := entry.(sc.Plan); ok && l.unreadableClasses.Has(plan.ClassName()) {
		return true
	}
	return l.unreadable.Has(entry.OfferingSpec().ExternalID)
}

func noun(entry sc.Offering) string {
	if _, ok := entry.(sc.Plan); ok {
		return "plan"
	}
	return "class"
}

// put creates or updates one class or plan.
func (c *controller) put(ctx context.Context, broker sc.Broker, entry sc.Offering) error {
	wanted := entry.DeepCopyObject().(sc.Offering)
	stored, err := get(ctx, c.Client, client.ObjectKeyFromObject(entry), reflect.New(reflect.TypeOf(entry).Elem()).Interface().(sc.Offering))
	if err != nil {
		return err
	}
	owner := metav1.NewControllerRef(broker, sc.GroupVersion.WithKind(Scope(broker.GetNamespace()).Kind("Broker")))
	owner.BlockOwnerDeletion = nil
	wanted.SetOwnerReferences([]metav1.OwnerReference{*owner})
	if plan, ok := entry.(sc.Plan); ok && stored == nil {
		if class, _ := Scope(plan.GetNamespace()).class(ctx, c.Client, plan.ClassName()); class != nil && class.BrokerName() != broker.GetName() {
			return takenBy(class)
		}
	}
	if stored == nil {
		wanted.SetLabels(LookupLabels(wanted))
		return c.Client.Create(ctx, wanted)
	}
	if stored.BrokerName() != broker.GetName() {
		return takenBy(stored)
	}

	// What an administrator added stays.
	wanted.OfferingSpec().DefaultProvisionParameters = stored.OfferingSpec().DefaultProvisionParameters
	wanted.SetLabels(labels.Merge(stored.GetLabels(), LookupLabels(wanted)))
	wanted.SetAnnotations(stored.GetAnnotations())
	wanted.SetFinalizers(stored.GetFinalizers())
	wanted.SetResourceVersion(stored.GetResourceVersion())
	if !metav1.IsControlledBy(stored, broker) || !labels.Equals(wanted.GetLabels(), stored.GetLabels()) || !reflect.DeepEqual(specOf(wanted), specOf(stored)) {
		if err := c.Client.Update(ctx, wanted); err != nil {
			return err
		}
		stored = wanted
	}
	if !offered(stored) {
		return c.flag(ctx, stored, false)
	}
	return nil
}

func takenBy(other sc.Offering) error {
	return status.Problemf(reasonSync, "broker %q already offers a %s with the id %q", other.BrokerName(), noun(other), other.OfferingSpec().ExternalID)
}

// specOf returns a spec in a form in which the spelling of its JSON does not count.
func specOf(entry sc.Offering) any {
	var generic struct{ Spec any }
	if data, err := json.Marshal(entry); err != nil || json.Unmarshal(data, &generic) != nil {
		return new(byte) // Like nothing else, so the API server gets to say what is wrong.
	}
	return generic.Spec
}

func (c *controller) flag(ctx context.Context, entry sc.Offering, removed bool) error {
	entry.OfferingStatus().RemovedFromBrokerCatalog = removed
	return client.IgnoreNotFound(c.Client.Status().Update(ctx, entry))
}

// owned returns the plans and then the classes that came from a broker's catalog. They are the
// cache's own objects.
func (c *controller) owned(ctx context.Context, broker sc.Broker) ([]sc.Offering, error) {
	s := Scope(broker.GetNamespace())
	plans, plansErr := object.List[sc.Offering](ctx, c.Client, s.planList(), client.InNamespace(s))
	classes, classesErr := object.List[sc.Offering](ctx, c.Client, s.classList(), client.InNamespace(s))

	foreign := func(entry sc.Offering) bool { return !metav1.IsControlledBy(entry, broker) }
	return slices.DeleteFunc(append(plans, classes...), foreign), errors.Join(plansErr, classesErr)
}

// prune deletes the withdrawn entries that no instance uses, and counts those on offer.
func (c *controller) prune(ctx context.Context, broker sc.Broker) (onOffer int, err error) {
	owned, err := c.owned(ctx, broker)
	if err != nil {
		return 0, err
	}
	for _, entry := range owned {
		if offered(entry) {
			onOffer++
			continue
		}
		users, err := c.instancesUsing(ctx, useOf(entry))
		if err == nil && len(users) == 0 {
			err = c.Client.Delete(ctx, entry, client.Preconditions{ResourceVersion: new(entry.GetResourceVersion())})
		}
		if client.IgnoreNotFound(err) != nil {
			return 0, err
		}
	}
	return onOffer, nil
}
