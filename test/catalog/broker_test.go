package catalog_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/testcluster"
)

func TestARelistFollowsTheCatalog(t *testing.T) {
	t.Parallel()
	s := open(t, func(service *osb.Service) {
		service.Plans[0].Metadata = map[string]any{"cost": json.Number("1.0"), "note": nil}
	})
	class, small, large := s.class(), s.plan("small"), s.plan("large")
	s.exists(small)
	equal(t, "label", small.Labels["servicecatalog.k8s.io/spec.externalName"], fmt.Sprintf("%x", sha256.Sum224([]byte("small"))))
	version := small.ResourceVersion
	s.relist()
	s.exists(small)
	equal(t, "version after an unchanged relist", small.ResourceVersion, version)
	if s.Requests(osbtest.Catalog)[1].Header.Get("If-None-Match") == "" {
		t.Error("the relist did not send the ETag")
	}

	s.edit(class, `"defaultProvisionParameters": {"region": "north"}`)
	db := s.provisioned()
	s.service.Name, s.service.Plans[0].Name = s.name+"-renamed", "tiny"
	s.relist()
	s.until(class, "renamed", func() bool { return class.Spec.ExternalName == s.service.Name })
	equal(t, "defaults", text(class.Spec.DefaultProvisionParameters), `{"region":"north"}`)
	s.edit(db, `"updateRequests": 1`)
	s.ready(db)

	s.delete(large)
	s.exists(large)

	s.service.Plans = []osb.Plan{{ID: s.name + "-new", Name: "new"}}
	s.relist()
	s.gone(large)
	s.until(small, "flagged", func() bool { return small.Status.RemovedFromBrokerCatalog })
	s.relist() // By its end the controllers have seen the flag too.
	late := s.instance("late")
	late.Spec.PlanReference = sc.PlanReference{ClusterServiceClassName: class.Name, ClusterServicePlanName: small.Name}
	s.heldUp(made(s, late), "ReferencesDeletedServicePlan")
	s.edit(db, `"clusterServicePlanExternalName": "new"`)
	s.ready(db)
	s.gone(small)
}

func TestACatalogIsRelistedPeriodically(t *testing.T) {
	t.Parallel()
	s := unregistered(t)
	s.registration.BrokerSpec().RelistDuration = &metav1.Duration{Duration: time.Second}
	s.register().Offer(osbtest.Service(s.name, "small", "new"))
	s.exists(s.plan("new"))
	s.delete(s.registration)
	s.gone(s.registration)
	s.gone(s.plan("new"))
	s.gone(s.class())
}

func TestABadEntrySpoilsNothingElse(t *testing.T) {
	t.Parallel()
	first := open(t)
	s := open(t)
	s.Script(osbtest.Catalog, forever(polled(strings.NewReplacer("NAME", s.name, "OTHER", first.name).Replace(`{"services": [
		{"id": "NAME-bad", "name": "bad", "bindable": "yes", "plans": []},
		{"id": "OTHER", "name": "taken", "plans": [{"id": "OTHER-small", "name": "small"}, {"id": "NAME-cuckoo", "name": "cuckoo"}]},
		{"id": "NAME", "name": "NAME", "plans": [
			{"id": "NAME-small", "name": "small", "schemas": {"service_instance": {"create": {"parameters": {"type": "banana"}}}}},
			{"id": "NAME-large", "name": "large", "free": "maybe"},
			{"id": "NAME-small", "name": "twin"},
			{"name": "nameless"}]}]}`))))
	s.relist()
	problems := strings.Join(s.registration.BrokerStatus().Problems, "\n")
	if !containsAll(problems, []string{`class "bad"`, `"bindable"`, "already offers", "broken provision schema", `plan "large"`, `plan "twin"`, `plan "cuckoo"`, `plan "nameless"`}) {
		t.Errorf("problems:\n%s", problems)
	}
	s.provisioned()
	first.provisioned()
	large := s.plan("large")
	s.exists(large)
	equal(t, "an unreadable plan is withdrawn", large.Status.RemovedFromBrokerCatalog, false)

	s.Script(osbtest.Catalog, forever(polled(`{}`)))
	s.edit(s.registration, `"relistRequests": 2`)
	s.heldUp(s.registration, "ErrorFetchingCatalog", `no list of "services"`)
	s.exists(large)
	s.Script(osbtest.Catalog)
	s.ready(s.registration)
	equal(t, "problems once mended", len(s.registration.BrokerStatus().Problems), 0)
}

func TestRestrictionsNarrowTheCatalog(t *testing.T) {
	t.Parallel()
	s := unregistered(t, func(service *osb.Service) { service.Plans[1].Free = new(false) })
	s.registration.BrokerSpec().CatalogRestrictions = &sc.CatalogRestrictions{ServicePlan: []string{"spec.price=low"}}
	refused(t, s.api.Create(t.Context(), s.registration), "unknown field", "spec.free")
	s.registration.BrokerSpec().CatalogRestrictions.ServicePlan = []string{"spec.free=true"}
	s.register()
	equal(t, "plans", s.registration.BrokerStatus().Plans, 1)
	s.edit(s.registration, `"catalogRestrictions": {"serviceClass": ["spec.externalName notin (`+s.name+`)"]}`)
	s.gone(s.class())
	s.gone(s.plan("small"))
}

func TestAnOlderBrokerIsSpokenToInItsVersion(t *testing.T) {
	t.Parallel()
	s := unregistered(t)
	s.registration.BrokerSpec().URL = serve(t, "127.0.0.1", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Broker-API-Version") > "2.13" {
			w.WriteHeader(http.StatusPreconditionFailed)
			return
		}
		s.ServeHTTP(w, r)
	})).URL
	s.register().provisioned()
	equal(t, "version", s.registration.BrokerStatus().OSBVersion, "2.13")
}

func TestAuthenticationAndTLS(t *testing.T) {
	t.Parallel()
	s := unregistered(t)
	server := httptest.NewUnstartedServer(s)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	broker := s.registration.(*sc.ClusterServiceBroker)
	broker.Spec.URL = server.URL
	broker.Spec.AuthInfo = &sc.ClusterAuthInfo{Basic: &sc.SecretSource{SecretRef: sc.ObjectReference{Namespace: s.name, Name: "auth"}}}
	s.heldUp(made(s, broker), "ErrorGettingAuthCredentials", "does not exist")
	secret := made(s, s.secret("auth", "username", "ann", "password", "first", "token", "t0ken\n"))
	s.heldUp(broker, "ErrorFetchingCatalog", "certificate")
	s.edit(broker, `"caBundle": `+text(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	s.ready(broker)

	presents := func(authorization string) {
		t.Helper()
		s.until(broker, "presenting "+authorization, func() bool {
			requests := s.Requests(osbtest.Catalog)
			return requests[len(requests)-1].Header.Get("Authorization") == authorization
		})
	}
	presents("Basic " + base64.StdEncoding.EncodeToString([]byte("ann:first")))
	must(t, s.tryPatch(secret, `{"stringData": {"password": "second"}}`))
	presents("Basic " + base64.StdEncoding.EncodeToString([]byte("ann:second")))
	s.edit(broker, `"caBundle": null, "insecureSkipTLSVerify": true, "authInfo": {"basic": null, "bearer": {"secretRef": {"namespace": "`+s.name+`", "name": "auth"}}}`)
	presents("Bearer t0ken")
}

func TestANamespacedBrokerGoesThroughTheGuard(t *testing.T) {
	t.Parallel()
	s := unregistered(t)
	denied := s.registration.BrokerSpec().URL
	s.namespaced(nil)
	allowed := s.registration.BrokerSpec().URL
	s.registration.BrokerSpec().URL = denied
	s.heldUp(made(s, s.registration), "ErrorFetchingCatalog", "may not connect", "tenant-egress")

	detour := serve(t, allowedHost, http.RedirectHandler(denied+"/v2/catalog", http.StatusTemporaryRedirect))
	s.edit(s.registration, `"url": "`+detour.URL+`"`)
	s.until(s.registration, "observed", func() bool { return statusOf(s.registration).ObservedGeneration == s.registration.GetGeneration() })
	s.heldUp(s.registration, "ErrorFetchingCatalog", "may not connect")
	equal(t, "requests that got through", len(s.Requests(osbtest.Catalog)), 0)

	s.edit(s.registration, `"url": "`+allowed+`"`)
	s.ready(s.registration)
}

func TestADeletedBrokerWaitsForItsInstances(t *testing.T) {
	t.Parallel()
	s := open(t)
	db := s.provisioned()
	s.delete(s.registration)
	s.heldUp(s.registration, "DeletionBlockedByExistingInstances", s.name+"/db", sc.AbandonAnnotation)
	s.heldUp(made(s, s.instance("late")), "ReferencesNonexistentBroker", "being deleted")
	s.delete(db)
	s.gone(s.registration)
	s.holds(0, 0)
}

func TestAnAbandonedBrokerCanBeRegisteredAgain(t *testing.T) {
	t.Parallel()
	s := unregistered(t)
	again := s.registration.DeepCopyObject().(sc.Broker)
	db := s.register().provisioned()
	s.abandon(s.registration)
	s.delete(s.registration)
	s.gone(s.registration)
	s.delete(db)
	s.heldUp(db, "ReferencesNonexistentBroker", "register it again", sc.AbandonAnnotation)
	s.create(again)
	s.gone(db)
	s.holds(0, 0)
}

func TestDeletingANamespaceCleansUpAtItsOwnBroker(t *testing.T) {
	t.Parallel()
	s := unregistered(t).namespaced(&sc.AuthInfo{Bearer: &sc.LocalSecretSource{SecretRef: sc.LocalObjectReference{Name: "auth"}}})
	auth := made(s, s.secret("auth", "token", "s3cret-"+s.name))
	s.register().provisioned()
	working(s, s.binding("app"))
	// The broker is away until the namespace has lost all that nothing holds.
	s.Script(osbtest.Unbind, forever(reply{Status: 503}))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	s.delete(namespace)
	s.gone(auth)
	s.gone(&sc.ServicePlan{ObjectMeta: s.meta(s.plan("small").Name)})
	s.Script(osbtest.Unbind)
	s.gone(s.registration)
	s.holds(0, 0)
	equal(t, "authorization", s.Requests(osbtest.Deprovision)[0].Header.Get("Authorization"), "Bearer s3cret-"+s.name)

	var spares corev1.SecretList
	must(t, s.api.List(t.Context(), &spares, client.InNamespace(install.Namespace)))
	if strings.Contains(text(spares), s.name) {
		t.Error("the spare of the broker's Secret outlives the broker")
	}
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.provisioned()
	families, err := metrics.Registry.Gather()
	must(t, err)
	got := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if labels := fmt.Sprint(metric.GetLabel()); strings.Contains(labels, s.name) && !strings.Contains(labels, "GetCatalog") {
				got[family.GetName()] += metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + float64(min(metric.GetHistogram().GetSampleCount(), 1))
			}
		}
	}
	equal(t, "metrics", got, map[string]float64{
		"servicecatalog_broker_service_class_count": 1, "servicecatalog_broker_service_plan_count": 2,
		"servicecatalog_osb_request_count": 1, "servicecatalog_osb_request_duration_seconds": 1,
	})
}

func corpus(t *testing.T, pattern string) []string {
	files, _ := filepath.Glob(filepath.Join(testcluster.Root(), "../shared/corpus", pattern))
	if len(files) == 0 {
		t.Skip("../shared/corpus is absent")
	}
	return files
}

func TestPublishedCatalogsSyncWhole(t *testing.T) {
	t.Parallel()
	for _, file := range corpus(t, "catalogs/*.json") {
		content, err := os.ReadFile(file)
		must(t, err)
		if !strings.HasPrefix(filepath.Base(file), "catalog-") {
			content = fmt.Appendf(nil, `{"services": [%s]}`, content)
		}
		var listed struct{ Services []struct{ Plans []any } }
		must(t, json.Unmarshal(content, &listed))
		plans := 0
		for _, service := range listed.Services {
			plans += len(service.Plans)
		}
		s := unregistered(t).namespaced(nil)
		s.Script(osbtest.Catalog, forever(polled(string(content))))
		st := s.register().registration.BrokerStatus()
		equal(t, file, []int{st.Classes, st.Plans}, []int{len(listed.Services), plans})
		t.Log(filepath.Base(file), st.Problems)
	}
}

func TestPublishedManifestsAreAccepted(t *testing.T) {
	t.Parallel()
	files := corpus(t, "catalog-manifests/*.yaml")
	oc := cluster(t).Session(t)
	for _, namespace := range []string{"bigquery", "cloud-mysql"} {
		oc.OC("create", "namespace", namespace)
	}
	for _, file := range files {
		oc.OC("apply", "--validate=strict", "-f", file)
	}
}
