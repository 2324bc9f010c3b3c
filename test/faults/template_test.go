package faults

import (
	"encoding/json"
	"errors"

	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/templating"
	"github.com/slipway-project/slipway/internal/feature/brokers/template"
	"github.com/slipway-project/slipway/internal/feature/templates/instance"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/osb"
)

// Two of the template's objects share a generated value, and one has a generated name.
const greeter = `
apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: greeter, namespace: openshift}
parameters:
- {name: WHO, required: true}
- {name: PASSWORD, generate: expression, from: "[a-z]{20}"}
objects:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: server
    annotations: {template.openshift.io/expose-password: "{.data['password']}"}
  data: {who: "${WHO}", password: "${PASSWORD}"}
- apiVersion: v1
  kind: ConfigMap
  metadata: {generateName: client-}
  data: {who: "${WHO}", password: "${PASSWORD}"}
`

// templateBroker orders a template through the catalog. Its instance cannot change, so b changes the binding.
func templateBroker(r *run) script {
	r.makeLibrary()
	r.standInFor(install.Namespace)
	must(r.t, client.IgnoreAlreadyExists(r.Client.Create(r.ctx, r.objects(greeter)[0].Unstructured)))
	a := order("greeter", "default", "{WHO: world}", "secretTransforms: [{addKey: {key: tier, stringValue: test}}]")
	b := order("greeter", "default", "{WHO: world}", "")
	offered := []string{"broker: Ready, with 1 classes and 1 plans", "offered: 1 classes and 1 plans"}
	made := with(offered, bound, `instance: Ready, default {"WHO":"world"}`, "order: 1 bindings", "parameters",
		"template instance: Created, with 2 objects", "object: world, with the password: true", "object: world, with the password: true")
	return script{
		open:     []step{{name: "register", apply: r.registration(), settled: offered, tells: []string{"FetchedCatalog"}}},
		a:        step{name: "a", apply: a, tells: with(ordered, "Created"), settled: with(made, "secret: password tier, valid: true")},
		b:        step{name: "b", apply: b, tells: rotated, settled: with(made, "secret: password, valid: true")},
		remove:   step{name: "remove", delete: a, tells: removed, settled: offered},
		children: []child{bindingSecret},
		start: func(p *process) error {
			p.broker = osb.NewHandler(template.Broker{Client: p.live})
			return errors.Join(instance.AddController(p.manager, p.config, r.namespace, p.events.For("templateinstance-controller")), startCatalog(p))
		},
		describe: describeTemplates,
	}
}

func describeTemplates(v *view) {
	password := ""
	for _, made := range list(v, &corev1.ConfigMapList{}, client.InNamespace(v.namespace), client.HasLabels{templatev1.TemplateInstanceOwner}).Items {
		if password == "" {
			password = made.Data["password"]
		}
		v.say("object: %s, with the password: %t", made.Data["who"], made.Data["password"] == password)
	}
	describeCatalog(v, func(*sc.ServiceBinding) string { return password })
	for _, ti := range list(v, &templatev1.TemplateInstanceList{}).Items {
		v.say("template instance: %s, with %d objects", templating.Condition(&ti, templatev1.TemplateInstanceReady).Reason, len(ti.Status.Objects))
	}
	for _, secret := range list(v, &corev1.SecretList{}).Items {
		if secret.Data["WHO"] != nil {
			v.say("parameters")
		}
	}
	for _, secret := range list(v, &corev1.SecretList{}, client.InNamespace(template.Namespace)).Items {
		var order struct {
			Project  string
			Bindings []string
		}
		if json.Unmarshal(secret.Data["order.json"], &order) == nil && order.Project == v.namespace {
			v.say("order: %d bindings", len(order.Bindings))
		}
	}
}
