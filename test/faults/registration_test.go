package faults

import (
	"errors"
	"fmt"

	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/brokers/registration"
	"github.com/slipway-project/slipway/internal/feature/brokers/template"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/osb"
)

func offer(description string) string {
	return fmt.Sprintf(`{apiVersion: template.openshift.io/v1, kind: Template, objects: [],
  metadata: {name: news, namespace: openshift, annotations: {description: %s}}}`, description)
}

// selfRegistration has a built-in broker enter itself in the catalog, and keep the catalog up with its offers.
func selfRegistration(r *run) script {
	r.makeLibrary()
	r.emptyCatalog()
	r.purge(&templatev1.TemplateList{})
	for _, home := range []string{template.Namespace, install.Namespace} { // The token, and the catalog's spare of it.
		must(r.t, r.Client.DeleteAllOf(r.ctx, &corev1.Secret{}, client.InNamespace(home)))
	}
	url := r.serveBroker()
	registered := []string{"token", "broker: Ready, and up to date"}
	return script{
		open:   []step{{name: "start", settled: registered}},
		a:      step{name: "a", apply: offer("old"), settled: with(registered, "class: old", "plan")},
		b:      step{name: "b", apply: offer("new"), settled: with(registered, "class: new", "plan")},
		remove: step{name: "remove", delete: offer("new"), settled: registered},
		children: []child{
			{corev1.SchemeGroupVersion.WithKind("Secret"), registration.SecretName}, {sc.GroupVersion.WithKind("ClusterServiceBroker"), template.Name},
		},
		start: func(p *process) error {
			broker := template.Broker{Client: p.live}
			listing := &registration.Registration{
				Client: p.live, Name: template.Name, Namespace: template.Namespace, URL: url, Version: broker.Version,
				CABundle: func() ([]byte, error) { return nil, nil },
			}
			p.broker = registration.Guard(p.live, template.Namespace, osb.NewHandler(broker))
			return errors.Join(listing.Setup(p.manager), template.Watch(p.manager, listing.Changed), startCatalog(p))
		},
		describe: describeRegistration,
	}
}

func describeRegistration(v *view) {
	for _, secret := range list(v, &corev1.SecretList{}, client.InNamespace(template.Namespace)).Items {
		if len(secret.Data["token"]) > 0 {
			v.say("token")
		}
	}
	anywhere := client.InNamespace(metav1.NamespaceAll)
	version, err := template.Broker{Client: v.Client}.Version(v.ctx)
	for _, broker := range list(v, &sc.ClusterServiceBrokerList{}, anywhere).Items {
		age := "behind"
		if err == nil && broker.DeletionTimestamp == nil && broker.Annotations["slipway.internal/catalog-version"] == version {
			age = "up to date"
		}
		v.say("broker: %s, and %s", standing(&broker, broker.Status.CommonStatus), age)
	}
	for _, class := range list(v, &sc.ClusterServiceClassList{}, anywhere).Items {
		v.say("class: %s", class.Spec.Description)
	}
	for range list(v, &sc.ClusterServicePlanList{}, anywhere).Items {
		v.say("plan")
	}
}
