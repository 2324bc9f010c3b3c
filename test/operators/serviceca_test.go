package operators

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/serviceca"
	"github.com/slipway-project/slipway/test/testcluster"
)

const askingForCertificates = `
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Service
  metadata: {name: web, annotations: {service.beta.openshift.io/serving-cert-secret-name: web-tls}}
  spec: {ports: [{port: 443}]}
- apiVersion: v1
  kind: Service
  metadata: {name: db, annotations: {service.alpha.openshift.io/serving-cert-secret-name: db-tls}}
  spec: {clusterIP: None}
- {apiVersion: v1, kind: Secret, metadata: {name: mine}, stringData: {key: value}}
- apiVersion: v1
  kind: Service
  metadata: {name: greedy, annotations: {service.beta.openshift.io/serving-cert-secret-name: mine}}
  spec: {clusterIP: None}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: trust, annotations: {service.beta.openshift.io/inject-cabundle: "true"}}}
`

// verified returns the authority of a Secret's certificate, once the injected bundle accepts that for host.
func verified(t *testing.T, p *testcluster.Project, name, host, otherThan string) (bundle string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		var secret corev1.Secret
		var trust corev1.ConfigMap
		c := cluster(t).Client
		err := errors.Join(
			c.Get(t.Context(), client.ObjectKey{Namespace: p.Name, Name: name}, &secret),
			c.Get(t.Context(), client.ObjectKey{Namespace: p.Name, Name: "trust"}, &trust))
		if bundle = trust.Data["service-ca.crt"]; err != nil || bundle == otherThan {
			return errors.Join(err, errors.New("there is no new bundle"))
		}

		pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
		if err != nil {
			return err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(bundle))
		_, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots})
		return err
	})
	return bundle
}

func TestServicesGetCertificatesThatTheInjectedBundleVerifies(t *testing.T) {
	p := cluster(t).Project(t)
	p.OCWithInput(askingForCertificates, "create", "-f", "-")
	web := "web." + p.Name + ".svc"
	first := verified(t, p, "web-tls", web, "")
	verified(t, p, "db-tls", "db-0.db."+p.Name+".svc.cluster.local", "")

	awaitOutput(t, p, `the Secret "mine" was not made for this Service`, "get", "events")
	if keys := p.OC("get", "secret/mine", "-o", "jsonpath={.data}"); keys != `{"key":"dmFsdWU="}` {
		t.Errorf("a Secret of the user's became %s", keys)
	}

	p.OC("delete", "secret/web-tls")
	verified(t, p, "web-tls", web, "")
	p.OC("patch", "secret/web-tls", "-p", `{"stringData":{"tls.key":"spoilt"}}`)
	verified(t, p, "web-tls", web, "")

	p.OC("delete", "-n", "slipway-system", "secret", serviceca.AuthoritySecret)
	verified(t, p, "web-tls", web, first)
}

const askingForBundles = `
apiVersion: v1
kind: List
items:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: injected, annotations: &inject {service.beta.openshift.io/inject-cabundle: "true"}}
  webhooks: &hooks [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: a, name: a}}}]
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: injected, annotations: *inject}, webhooks: *hooks}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: ships.example.com, annotations: *inject}
  spec:
    group: example.com
    scope: Cluster
    names: {kind: Ship, plural: ships}
    versions: [{name: v1, served: false, storage: true, schema: {openAPIV3Schema: {type: object}}}]
    conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}}
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata: {name: v1.injected.example.com, annotations: *inject}
  spec: {group: injected.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: a, name: a}}
`

func TestEveryKindGetsTheBundle(t *testing.T) {
	p := cluster(t).Session(t)
	p.OCWithInput(askingForBundles, "create", "-f", "-")
	defer p.OCWithInput(askingForBundles, "delete", "-f", "-")

	want := strings.TrimRight(base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE--")), "=")
	for _, name := range []string{"validatingwebhookconfiguration/injected", "mutatingwebhookconfiguration/injected", "crd/ships.example.com", "apiservice/v1.injected.example.com"} {
		awaitOutput(t, p, want, "get", name, "-o", "jsonpath={..caBundle}")
	}
}

func TestTheTrustedBundleFollowsTheProxy(t *testing.T) {
	p := cluster(t).Project(t)
	p.OC("create", "configmap", "trusted")
	p.OC("label", "configmap/trusted", "config.openshift.io/inject-trusted-cabundle=true")
	awaitOutput(t, p, "BEGIN CERTIFICATE", "get", "configmap/trusted", "-o", "yaml")

	p.OC("create", "-n", kinds.ConfigNamespace, "configmap", "company", "--from-literal=ca-bundle.crt=the company's own")
	patch(t, kinds.Proxy, `{"trustedCA":{"name":"company"}}`)
	defer patch(t, kinds.Proxy, `{"trustedCA":null}`)
	awaitOutput(t, p, "the company's own", "get", "configmap/trusted", "-o", "jsonpath={.data}")
}

func TestTheClusterDescribesItself(t *testing.T) {
	c := cluster(t)
	p := c.Session(t)
	awaitOutput(t, p, c.Status(t).Console, "whoami", "--show-console")

	for _, tc := range []struct{ kind, path, want string }{
		{"infrastructure", ".status.apiServerURL", c.Config.Host},
		{"infrastructure", ".status.controlPlaneTopology", "SingleReplica"},
		{"dns", ".spec.baseDomain", "localhost"},
		{"authentication", ".spec.type", "IntegratedOAuth"},
		{"oauth", ".spec.identityProviders[*].type", "HTPasswd"},
		{"console", ".status.consoleURL", c.Status(t).Console},
		{"featuregate", ".status.featureGates[*].version", "."},
	} {
		awaitOutput(t, p, tc.want, "get", tc.kind+".config.openshift.io/cluster", "-o", fmt.Sprintf("jsonpath={%s}", tc.path))
	}

	_, warnings, err := p.Command("oc", "patch", "proxy/cluster", "--type=merge", "--dry-run=server", "-p", `{"spec":{"httpProxy":"http://a"}}`).Outputs(t.Context())
	if err != nil || !strings.Contains(warnings, "spec.httpProxy is stored, but") {
		t.Errorf("a field that does nothing gives %q, %v", warnings, err)
	}
}
