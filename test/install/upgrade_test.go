package install_test

import (
	"strings"

	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/test/testcluster"
)

// What an earlier version might have left. The webhook, which nothing answers, would refuse these ConfigMaps for good.
const obsolete = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: obsolete, labels: {slipway.internal/installed: "true"}}
webhooks:
- name: obsolete.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: slipway-system, name: slipway, path: /webhooks/obsolete}}
  objectSelector: {matchLabels: {obsolete: "true"}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: obsolete, labels: {slipway.internal/installed: "true"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: someone-elses}
`

func (l *life) upgrade() {
	const own, broker = "--namespace=" + install.Namespace, "--namespace=openshift-ansible-service-broker"
	apply(l.project, obsolete)
	l.project.OC("patch", own, "configmap/slipway-config", "-p",
		`{"data": {"config.yaml": "{apiVersion: operator.openshift.io/v1, kind: GenericOperatorConfig, leaderElection: {leaseDuration: 17s}}"}}`)
	l.project.OC("patch", "clusterrolebinding.rbac/self-provisioners", "-p", `{"subjects": [{"kind": "Group", "name": "trusted"}]}`)
	settings := []string{"get", broker, "configmap/broker-config", "-o", "jsonpath={.data.broker-config}"}
	l.project.OC("set", "data", broker, "configmap/broker-config", "broker-config="+strings.Replace(l.project.OC(settings...), "sandbox_role: edit", "sandbox_role: view", 1))

	l.prints("web-3", "get", "pods", "-o", "jsonpath={.items[*].metadata.labels.deployment}") // The last rollout's old pod is gone.
	workload := []string{"get", "dc,rc,pods", "-o", "jsonpath={.items[*].metadata.uid} {.items[*].status.latestVersion} {..restartCount}"}
	authority := []string{"get", own, "secret/slipway-tls", "-o", `jsonpath={.data.ca\.crt}`}
	before, oldAuthority := strings.Join(strings.Fields(l.project.OC(workload...)), " "), l.project.OC(authority...)
	l.project.OC("delete", "clusterrole.rbac/slipway:platform:routes")
	l.project.OC("delete", own, "secret/slipway-tls")

	command := l.project.Command(testcluster.Binary("slipway"), "install", "--image", nextImage, "-f", "-", "--timeout=3m")
	command.Stdin = "{appsDomain: next.example.test, registry: {storage: {size: 1Gi}}, broker: {openshift: {keep_namespace_on_error: true}}}"
	_, err := command.Run(l.Context())
	must(l.T, err)

	l.prints(strings.TrimSpace(strings.Repeat(nextImage+" ", 4)), "get", own, "pods", "-o", "jsonpath={.items[*].spec.containers[0].image}")
	l.prints("someone-elses", "get", "clusterroles.rbac,validatingwebhookconfigurations", "obsolete", "someone-elses", "--ignore-not-found", "-o", "jsonpath={..metadata.name}")
	renewed := l.project.OC(authority...)
	if renewed == oldAuthority {
		l.Error("the deleted certificate authority is still in use")
	}
	l.prints(renewed, "get", "apiservice/v1.apps.openshift.io", "-o", "jsonpath={.spec.caBundle}")
	l.prints(renewed+" "+renewed, "get", "clusterservicebrokers", "ansible-service-broker", "template-service-broker", "-o", "jsonpath={.items[*].spec.caBundle}")

	// Admitting a route takes the role that was deleted.
	l.project.OC("expose", "service/web", "--name=next")
	l.prints("True", "get", "route/next", "-o", "jsonpath={.status.ingress[0].conditions[0].status}")
	l.reachesTheApp("next-" + l.project.Name + ".next.example.test")
	l.reachesTheApp("web-" + l.project.Name + ".apps.example.test")
	if text := l.project.OC(settings...); !strings.Contains(text, "keep_namespace_on_error: true") || !strings.Contains(text, "sandbox_role: view") {
		l.Errorf("the broker's settings must hold both the new value and the administrator's edit:\n%s", text)
	}
	l.prints("17", "get", own, "lease/slipway", "-o", "jsonpath={.spec.leaseDurationSeconds}")
	l.prints("trusted", "get", "clusterrolebinding.rbac/self-provisioners", "-o", "jsonpath={.subjects[*].name}")
	l.prints(before, workload...)
}
