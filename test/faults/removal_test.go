package faults

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/operands"
	"github.com/slipway-project/slipway/internal/platform/install"
)

func catalogAPI(state, logLevel string) string {
	return fmt.Sprintf(`{apiVersion: operator.openshift.io/v1, kind: ServiceCatalogAPIServer, metadata: {name: cluster},
  spec: {managementState: %s, logLevel: %s}}`, state, logLevel)
}

// catalogRemoval turns the catalog's API off and on again, which takes a write for each of its kinds.
func catalogRemoval(r *run) script {
	r.emptyCatalog()
	r.forgetOperators(kinds.CatalogAPIServer)
	kept := &sc.ServiceBroker{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "kept"}}
	kept.Spec.URL = "https://broker.example"
	must(r.t, r.Client.Create(r.ctx, kept))
	managed := catalogAPI("Managed", "Normal")
	r.begin(step{apply: managed})

	finder := discovery.NewDiscoveryClientForConfigOrDie(r.Config)
	operator := operators.Operator{Name: "service-catalog-apiserver", Kind: kinds.CatalogAPIServer}
	on := []string{"ServiceCatalogAPIServer: AsExpected", "service-catalog-apiserver: AsExpected", "served: 8 kinds", "kept: true"}
	off := []string{"ServiceCatalogAPIServer: Removed", "service-catalog-apiserver: Removed", "served: 0 kinds", "kept: false"}
	return script{
		open:   []step{{name: "start", settled: on}},
		a:      step{name: "a", apply: catalogAPI("Removed", "Normal"), settled: off, tells: []string{"Removed"}},
		b:      step{name: "b", apply: catalogAPI("Removed", "Debug"), settled: off},
		remove: step{name: "remove", apply: managed, settled: on, tells: []string{"Restored"}},
		start: func(p *process) error {
			api := operator
			api.Operand = operands.NewCatalog(dynamic.NewForConfigOrDie(p.config), metadata.NewForConfigOrDie(p.config), install.HeldAnnotation).API()
			on := operators.Cluster{Client: p.live, Changes: p.manager.GetCache(), Events: p.events, Version: "1.0.0"}
			return p.manager.Add(manager.RunnableFunc(func(ctx context.Context) error { return on.Run(ctx, api) }))
		},
		describe: func(v *view) {
			describeOperator(v, operator)
			var served metav1.APIResourceList
			_ = finder.RESTClient().Get().AbsPath("/apis", sc.GroupVersion.String()).Do(v.ctx).Into(&served) // With none, it is not found.
			kinds := map[string]bool{}
			for _, resource := range served.APIResources {
				kinds[resource.Kind] = true
			}
			v.say("served: %d kinds", len(kinds))
			v.say("kept: %t", v.Client.Get(v.ctx, client.ObjectKeyFromObject(kept), &sc.ServiceBroker{}) == nil)
		},
	}
}
