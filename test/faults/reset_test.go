package faults

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
)

func (r *run) makeLibrary() {
	must(r.t, client.IgnoreAlreadyExists(r.Client.Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "openshift"}})))
}

func (r *run) emptyCatalog() {
	r.purge(&sc.ServiceBindingList{}, &sc.ServiceInstanceList{}, &sc.ServiceBrokerList{},
		&sc.ClusterServiceBrokerList{}, &sc.ClusterServiceClassList{}, &sc.ClusterServicePlanList{})
}

// purge deletes what earlier runs left of some kinds, whose controllers have stopped.
func (r *run) purge(kinds ...client.ObjectList) {
	for _, kind := range kinds {
		gvk, err := r.Client.GroupVersionKindFor(kind)
		must(r.t, err)
		all := &metav1.PartialObjectMetadataList{}
		all.SetGroupVersionKind(gvk)
		must(r.t, r.Client.List(r.ctx, all))
		for _, obj := range all.Items {
			release := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
			must(r.t, client.IgnoreNotFound(r.Client.Patch(r.ctx, &obj, release)))
			must(r.t, client.IgnoreNotFound(r.Client.Delete(r.ctx, &obj)))
		}
	}
}

// forgetOperators leaves the cluster as if the operators of some kinds had never run.
func (r *run) forgetOperators(operated ...*kinds.Kind) {
	for _, kind := range append(operated, kinds.ClusterOperator, kinds.ClusterVersion) {
		must(r.t, r.Client.DeleteAllOf(r.ctx, kind.Empty()))
	}
	must(r.t, r.Client.DeleteAllOf(r.ctx, &corev1.Event{}, client.InNamespace(metav1.NamespaceDefault)))
}
