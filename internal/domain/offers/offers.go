// Package offers joins the catalog's classes with their plans, for the CLI and the console. It does no I/O.
package offers

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// An Offer is a class with its plans.
type Offer struct {
	Class sc.Class
	Plans []sc.Plan
}

// Lists returns the lists for the caller to fill: a project's classes and plans, and then the cluster's.
func Lists() []client.ObjectList {
	return []client.ObjectList{&sc.ServiceClassList{}, &sc.ServicePlanList{}, &sc.ClusterServiceClassList{}, &sc.ClusterServicePlanList{}}
}

// Join returns the offers in the Lists, withdrawn ones included. Classes and plans are sorted by name.
func Join(lists []client.ObjectList) []Offer {
	var classes []sc.Class
	plans := map[client.ObjectKey][]sc.Plan{}
	for _, list := range lists {
		_ = meta.EachListItem(list, func(item runtime.Object) error { // They are lists, and this returns no error.
			switch item := item.(type) {
			case sc.Class:
				classes = append(classes, item)
			case sc.Plan:
				class := client.ObjectKey{Namespace: item.GetNamespace(), Name: item.ClassName()}
				plans[class] = append(plans[class], item)
			}
			return nil
		})
	}

	var offers []Offer
	for _, class := range sorted(classes) {
		offers = append(offers, Offer{class, sorted(plans[client.ObjectKeyFromObject(class)])})
	}
	return offers
}

// sorted puts the cluster's before a project's of the same name.
func sorted[T sc.Offering](all []T) []T {
	slices.SortStableFunc(all, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.OfferingSpec().ExternalName, b.OfferingSpec().ExternalName), cmp.Compare(a.GetNamespace(), b.GetNamespace()))
	})
	return all
}
