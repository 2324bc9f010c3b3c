package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/dialer"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/osb/osbtest"
)

const (
	// brokerHost is the one loopback address that the test cluster allows its namespaced brokers.
	brokerHost = "127.0.0.2"
	// provisions is the kind of thing that a broker makes for an instance.
	provisions = "provisions"
)

var (
	catalogWrites = regexp.MustCompile(`^\w+-(service(instance|binding|broker|classe|plan)s|events)`)
	timing        = status.Timing{FirstRetry: 200 * time.Millisecond, LastRetry: time.Second, Call: 5 * time.Minute, Operation: time.Hour}
	bindingSecret = child{corev1.SchemeGroupVersion.WithKind("Secret"), "app"}
)

func startCatalog(p *process) error {
	return catalog.Setup(p.ctx, p.manager, catalog.Options{
		Namespace: install.Namespace, Guard: dialer.ForCluster(p.live, install.Namespace), Events: p.events.For("service-catalog"), Timing: timing,
	})
}

// registration returns the manifest of the run's broker.
func (r *run) registration() string {
	must(r.t, client.IgnoreAlreadyExists(r.Client.Create(r.ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: dialer.ConfigMapName}, Data: map[string]string{"allow": brokerHost},
	})))
	return fmt.Sprintf(`{apiVersion: servicecatalog.k8s.io/v1beta1, kind: ServiceBroker, metadata: {name: shop}, spec: {url: %q}}`, r.serveBroker())
}

// order returns the manifest of the instance db and its binding app.
func order(class, plan, parameters, binding string) string {
	return fmt.Sprintf(`
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceInstance
metadata: {name: db}
spec: {serviceClassExternalName: %s, servicePlanExternalName: %s, parameters: %s}
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceBinding
metadata: {name: app}
spec: {instanceRef: {name: db}, rotationOverlap: 0s, %s}
`, class, plan, parameters, binding)
}

var (
	ordered = []string{"ProvisionedSuccessfully", "InjectedBindResult"}
	rotated = []string{"InjectedBindResult", "RevokedOldCredentials"}
	updated = append([]string{"InstanceUpdatedSuccessfully"}, rotated...)
	removed = []string{"UnboundSuccessfully", "DeprovisionedSuccessfully"}
)

func with(lines []string, more ...string) []string { return slices.Concat(lines, more) }

// describeCatalog tells of the catalog's objects. password returns the one that the broker has for a binding.
func describeCatalog(v *view, password func(*sc.ServiceBinding) string) {
	for _, broker := range list(v, &sc.ServiceBrokerList{}).Items {
		v.say("broker: %s, with %d classes and %d plans", standing(&broker, broker.Status.CommonStatus), broker.Status.Classes, broker.Status.Plans)
		v.say("offered: %d classes and %d plans", len(list(v, &sc.ServiceClassList{}).Items), len(list(v, &sc.ServicePlanList{}).Items))
	}
	for _, inst := range list(v, &sc.ServiceInstanceList{}).Items {
		describeOperations(v, inst.Status.OperationStatus)
		if has := inst.Status.ExternalProperties; has != nil && has.Parameters != nil {
			v.say("instance: %s, %s %s", standing(&inst, inst.Status.CommonStatus), has.ServicePlanExternalName, has.Parameters.Raw)
		} else {
			v.say("instance: not provisioned: %+v", inst.Status.Conditions)
		}
	}
	want := ""
	for _, binding := range list(v, &sc.ServiceBindingList{}).Items {
		describeOperations(v, binding.Status.OperationStatus)
		v.say("binding: %s, with %d retired", standing(&binding, binding.Status.CommonStatus), len(binding.Status.Retired))
		want = password(&binding)
	}
	for _, secret := range list(v, &corev1.SecretList{}).Items {
		if secret.Name == bindingSecret.prefix {
			v.say("secret: %s, valid: %t", strings.Join(slices.Sorted(maps.Keys(secret.Data)), " "), want != "" && string(secret.Data["password"]) == want)
		}
	}
}

const bound = "binding: Ready, with 0 retired"

func standing(obj client.Object, st sc.CommonStatus) string {
	amiss := slices.ContainsFunc(st.Conditions, func(c metav1.Condition) bool { return c.Status != metav1.ConditionTrue })
	if amiss || st.Retry != nil || st.ReconciledGeneration != obj.GetGeneration() || st.ObservedGeneration != obj.GetGeneration() {
		return fmt.Sprintf("%+v at generation %d", st, obj.GetGeneration())
	}
	return st.LastConditionState
}

func describeOperations(v *view, st sc.OperationStatus) {
	if st.CurrentOperation != "" || st.InProgressProperties != nil || st.OrphanMitigationInProgress {
		v.say("under way: %+v", st)
	}
}

// scriptedBroker orders from a broker that is outside the process, and so outlives a crash.
func scriptedBroker(async bool) func(*run) script {
	return func(r *run) script {
		broker := osbtest.New(osbtest.Service("sql", "small", "large"))
		if async {
			for _, kind := range []osbtest.Kind{osbtest.Provision, osbtest.Update, osbtest.Deprovision, osbtest.Bind, osbtest.Unbind} {
				broker.Script(kind, osbtest.Reply{Status: http.StatusAccepted, Body: `{"operation": "job"}`, Act: true, Forever: true})
			}
		}
		var oneByOne sync.Mutex
		counted := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			oneByOne.Lock()
			defer oneByOne.Unlock()
			instances, bindings := len(broker.Instances()), len(broker.Bindings())
			broker.ServeHTTP(w, req)
			if len(broker.Instances()) > instances {
				r.created(provisions)
			}
			if len(broker.Bindings()) > bindings {
				r.created("credentials")
			}
		})
		a := order("sql", "small", `{size: 1, colour: red}`, `secretTransforms: [{renameKey: {from: username, to: user}}]`)
		b := order("sql", "large", `{size: 2}`, `parameters: {role: reader}`)
		offered := []string{"broker: Ready, with 1 classes and 2 plans", "offered: 1 classes and 2 plans"}
		return script{
			open: []step{{name: "register", apply: r.registration(), settled: offered, tells: []string{"FetchedCatalog"}}},
			a: step{name: "a", apply: a, tells: ordered, settled: with(offered, bound, "secret: password user, valid: true",
				`instance: Ready, small {"colour":"red","size":1}`, `held: sql-small {"colour":"red","size":1}`, "held: credentials")},
			b: step{name: "b", apply: b, tells: updated, settled: with(offered, bound, "secret: password username, valid: true",
				`instance: Ready, large {"size":2}`, `held: sql-large {"size":2}`, "held: credentials")},
			remove:   step{name: "remove", delete: a, tells: removed, settled: offered},
			children: []child{bindingSecret, {sc.GroupVersion.WithKind("ServiceClass"), "sql"}, {sc.GroupVersion.WithKind("ServicePlan"), "sql-large"}},
			start: func(p *process) error {
				p.broker = counted
				return startCatalog(p)
			},
			describe: func(v *view) {
				describeCatalog(v, func(binding *sc.ServiceBinding) string {
					password, _ := broker.Bindings()[binding.Status.ExternalID].Credentials["password"].(string)
					return password
				})
				for _, inst := range broker.Instances() {
					v.say("held: %s %s", inst.PlanID, compact(inst.Parameters))
				}
				for range broker.Bindings() {
					v.say("held: credentials")
				}
			},
		}
	}
}

func compact(value any) []byte {
	data, _ := json.Marshal(value) // It came from JSON.
	return data
}
