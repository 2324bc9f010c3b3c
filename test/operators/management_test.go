package operators

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/testcluster"
)

func count(t *testing.T, resource, namespace string) (int, error) {
	all, err := dynamic.NewForConfigOrDie(cluster(t).Config).Resource(sc.GroupVersion.WithResource(resource)).Namespace(namespace).List(t.Context(), metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	return len(all.Items), nil
}

func catalogIsOff(t *testing.T) error {
	for _, resource := range []string{"clusterservicebrokers", "servicebrokers", "serviceinstances"} {
		if _, err := count(t, resource, ""); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s are still served: %s", resource, fmt.Sprint(err))
		}
	}
	return nil
}

func TestTheCatalogIsRemovedAndReturns(t *testing.T) {
	c := cluster(t)
	broker := httptest.NewServer(osbtest.New(osbtest.Service("db", "small")))
	defer broker.Close()
	kept, doomed := c.Project(t), c.Project(t)
	kept.OC("create", "-n", "slipway-system", "configmap", "tenant-egress", "--from-literal=allow=loopback")
	for _, p := range []*testcluster.Project{kept, doomed} {
		p.OCWithInput(fmt.Sprintf(`{"apiVersion": "servicecatalog.k8s.io/v1beta1", "kind": "ServiceBroker", "metadata": {"name": "own"}, "spec": {"url": %q}}`, broker.URL), "create", "-f", "-")
		p.OC("wait", "--for=condition=Ready", "--timeout=2m", "servicebroker/own")
	}
	order := func() {
		kept.OCWithInput(`{"apiVersion": "servicecatalog.k8s.io/v1beta1", "kind": "ServiceInstance", "metadata": {"name": "db"},
			"spec": {"serviceClassExternalName": "db", "servicePlanExternalName": "small"}}`, "create", "-f", "-")
		kept.OC("wait", "--for=condition=Ready", "--timeout=2m", "serviceinstance/db")
	}
	order()
	stored := func() string {
		return kept.OC("get", "servicebrokers,serviceclasses,serviceplans", "-o", "jsonpath={.items[*].metadata.uid}")
	}
	before := stored()

	patch(t, kinds.CatalogAPIServer, `{"managementState": "Removed"}`)
	await(t, kinds.CatalogAPIServer, reports("\nAvailable=True AsExpected", "\nProgressing=True Operand_InstancesRemain", kept.Name+"/db"))
	kept.OC("delete", "serviceinstance/db")
	await(t, kinds.CatalogAPIServer, removed)
	await(t, kinds.CatalogControllers, removed)
	testcluster.Eventually(t, func() error { return catalogIsOff(t) })

	patch(t, kinds.CatalogAPIServer, `{"managementState": "Unmanaged"}`)
	await(t, kinds.CatalogAPIServer, reports("\nAvailable=Unknown Unmanaged", "\nDegraded=Unknown Unmanaged"))
	must(t, catalogIsOff(t))

	kept.OC("delete", "namespace", doomed.Name)
	kept.OC("create", "namespace", doomed.Name)
	patch(t, kinds.CatalogAPIServer, `{"managementState": "Managed"}`)
	for _, resource := range []string{"servicebrokers", "serviceclasses", "serviceplans"} {
		testcluster.Eventually(t, func() error {
			n, err := count(t, resource, doomed.Name)
			if n > 0 {
				t.Fatalf("the new project has the %s of the old one", resource)
			}
			return err
		})
	}
	await(t, kinds.CatalogAPIServer, settled)
	await(t, kinds.CatalogControllers, settled)
	for reason, message := range map[string]string{"Removed": "no longer served", "Restored": "served again"} {
		awaitOutput(t, kept, message, "get", "events", "-n", "default", "--field-selector=reason="+reason)
	}
	if after := stored(); after != before {
		t.Errorf("the project held %s, and now holds %s", before, after)
	}
	order()
	kept.OC("delete", "serviceinstance/db")
}

func TestABrokerIsRemovedAndReturns(t *testing.T) {
	admin := cluster(t).Session(t)
	const registration = "clusterservicebroker/template-service-broker"
	awaitOutput(t, admin, "template", "get", registration)
	patch(t, kinds.TemplateBroker, `{"managementState": "Removed"}`)
	await(t, kinds.TemplateBroker, removed)
	admin.OC("wait", "--for=delete", "--timeout=2m", registration)
	patch(t, kinds.TemplateBroker, `{"managementState": "Managed"}`)
	await(t, kinds.TemplateBroker, settled)
	awaitOutput(t, admin, "template", "get", registration)
}

func TestTheRegistryIsRemovedAndReturns(t *testing.T) {
	c := cluster(t)
	config, err := rest.TLSConfigFor(c.Config)
	must(t, err)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: config.RootCAs}, DisableKeepAlives: true}
	answers := func(want int) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+c.Status(t).Registry+"/v2/", nil)
		testcluster.Eventually(t, func() error {
			response, err := transport.RoundTrip(request)
			if err != nil {
				return err
			}
			if _ = response.Body.Close(); response.StatusCode != want {
				return fmt.Errorf("the registry answers %s; want %d", response.Status, want)
			}
			return nil
		})
	}
	patch(t, kinds.ImageRegistry, `{"managementState": "Removed"}`)
	await(t, kinds.ImageRegistry, removed)
	answers(http.StatusServiceUnavailable)
	awaitObserved(t, "internalRegistryHostname", false)
	patch(t, kinds.ImageRegistry, `{"managementState": "Managed"}`)
	await(t, kinds.ImageRegistry, settled)
	answers(http.StatusUnauthorized)
	awaitObserved(t, "internalRegistryHostname", true)
}
