package template

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/brokers/access"
	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

const greeter = `
apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: greeter, namespace: openshift}
parameters:
- {name: WHO, required: true}
- {name: PASSWORD, generate: expression, from: "x{4}", value: sesame}
objects:
- apiVersion: v1
  kind: Secret
  metadata:
    name: greeter
    annotations:
      template.openshift.io/expose-who: "{.data['who']}"
      template.openshift.io/base64-expose-password: "{.data['password']}"
  stringData: {who: "${WHO}", password: "${PASSWORD}"}
- apiVersion: v1
  kind: Service
  metadata:
    name: greeter
    annotations:
      template.openshift.io/expose-uri: 'http://{.metadata.name}:{.spec.ports[?(.name=="web")].port}'
  spec: {ports: [{name: web, port: 8080}]}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: greeter
    annotations: {template.alpha.openshift.io/wait-for-ready: "true"}
  spec:
    selector: {matchLabels: {app: greeter}}
    template:
      metadata: {labels: {app: greeter}}
      spec: {containers: [{name: web, image: web}]}
`

const ordered = `
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceInstance
metadata: {name: hello}
spec: {clusterServiceClassExternalName: greeter, clusterServicePlanExternalName: default, parameters: {WHO: world}}
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceBinding
metadata: {name: hello}
spec: {instanceRef: {name: hello}}
`

func TestATemplateIsOrderedBoundAndRemoved(t *testing.T) {
	c := cluster(t)
	p := c.Project(t)
	shows := func(want string, args ...string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			if out, err := p.TryOC(args...); err != nil || !strings.Contains(out, want) {
				return errors.Join(err, fmt.Errorf("%q is not in %q", want, out))
			}
			return nil
		})
	}
	if err := c.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: library}}); client.IgnoreAlreadyExists(err) != nil {
		t.Fatal(err)
	}
	p.OCWithInput(greeter, "create", "-n", library, "-f", "-")
	p.OCWithInput(ordered, "create", "-f", "-")
	shows("waiting for Deployment", "get", "serviceinstance", "hello", "-o", "jsonpath={.status.conditions}")
	p.OC("scale", "deployment/greeter", "--replicas=0")
	shows("world c2VzYW1l http://greeter:8080", "get", "secret", "hello", "-o",
		"go-template={{base64decode .data.who}} {{base64decode .data.password}} {{base64decode .data.uri}}")

	id := p.OC("get", "serviceinstance", "hello", "-o", "jsonpath={.spec.externalID}")
	stranger := osb.Target{InstanceID: id, BindingID: "b", User: &osb.User{Username: "stranger"}}
	if _, err := (Broker{c.Client}).Bind(t.Context(), &osb.BindRequest{Target: stranger}); !errors.Is(err, access.ErrForbidden) {
		t.Errorf("a stranger's bind gives %v", err)
	}

	p.OC("delete", "servicebinding/hello", "serviceinstance/hello")
	if left := p.OC("get", "templateinstances,services,deployments", "-o", "name"); left != "" {
		t.Errorf("left behind: %s", left)
	}
	if o, err := (Broker{c.Client}).load(t.Context(), id); err != nil || o.stored() {
		t.Errorf("the order is still there: %v", err)
	}
}

func TestBothBrokersNeedTheirToken(t *testing.T) {
	for _, name := range []string{Name, "ansible-service-broker"} {
		broker := &sc.ClusterServiceBroker{}
		testcluster.Eventually(t, func() error {
			err := cluster(t).Client.Get(t.Context(), client.ObjectKey{Name: name}, broker)
			if state := broker.Status.LastConditionState; err == nil && state != sc.ConditionReady {
				return fmt.Errorf("%s is %q", name, state)
			}
			return err
		})
		roots, err := cert.NewPoolFromBytes(broker.Spec.CABundle)
		if err != nil {
			t.Fatal(err)
		}
		for _, token := range []string{"", "wrong"} {
			caller := &osb.Client{URL: broker.Spec.URL, Token: token, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
			if _, err := caller.Catalog(t.Context(), &osb.CatalogRequest{}); !errors.Is(err, &osb.Error{Status: http.StatusUnauthorized}) {
				t.Errorf("%s with the token %q: %v", name, token, err)
			}
		}
	}
}

func TestWhatCannotBeExposed(t *testing.T) {
	for expression, want := range map[string]string{
		"{.spec.ports[*].port}": "gives 2 values", "{.spec.nothing}": "does not have", "{.spec}": "must give a string", "{": "unclosed",
	} {
		service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 1}, {Port: 2}}}}
		service.Annotations = map[string]string{"template.openshift.io/expose-port": expression}
		if err := expose(service, map[string]any{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", expression, err, want)
		}
		if err := expose(service, map[string]any{"port": "1"}); err == nil || !strings.Contains(err.Error(), "twice") {
			t.Errorf("a second key port gives %v", err)
		}
	}
}
