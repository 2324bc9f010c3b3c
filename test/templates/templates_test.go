package templates

import (
	"strings"
	"testing"
)

const shop = `apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: shop, annotations: {description: A shop.}}
message: Your ${NAME} is open.
labels: {template: shop}
parameters:
- {name: NAME, required: true}
- {name: REPLICAS, value: "0"}
- {name: PASSWORD, generate: expression, from: "[a-z]{12}"}
objects:
- {apiVersion: v1, kind: Secret, metadata: {name: "${NAME}"}, stringData: {password: "${PASSWORD}"}}
- {apiVersion: v1, kind: RoleBinding, metadata: {name: "${NAME}"}, roleRef: {name: view}, subjects: [{kind: ServiceAccount, name: default}]}
- apiVersion: v1
  kind: DeploymentConfig
  metadata: {name: "${NAME}", namespace: elsewhere}
  spec:
    replicas: ${{REPLICAS}}
    template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: web, image: "web:1"}]}}
`

func TestAStoredTemplateIsProcessed(t *testing.T) {
	p := newProject(t)
	p.shows(shop, "apply -f - --as=ed", "template.template.openshift.io/shop created")
	p.shows(strings.Replace(shop, "A shop.", "Our shop.", 1), "apply -f - --as=ed", "configured")
	p.shows("", "get templates", "NAME DESCRIPTION PARAMETERS OBJECTS shop Our shop. 3 (1 blank) 3")
	p.shows("", "describe template shop", "PASSWORD", "DeploymentConfig")
	p.refuses("", "process shop --as=ed", "parameter NAME is required")
	p.refuses(strings.Replace(shop, "name: NAME", "name: MY-NAME", 1), "replace -f -", "parameters[0].name")

	served := p.OC("process", p.Name+"//shop", "NAME=a", "PASSWORD=b", "-n", "default")
	if local := p.OCWithInput(shop, "process", "--local", "-f", "-", "NAME=a", "PASSWORD=b"); served != local {
		t.Errorf("the server gave %s, and oc itself %s", served, local)
	}
	p.shows(p.Slipway("process", "shop", "-p", "NAME=a"), "apply -f - --as=ada", "secret/a created", "rolebinding.authorization.openshift.io/a created")
	p.shows("", "get dc,rolebindings -l template=shop", "ClusterRole/view")
}

func TestNewAppOfATemplate(t *testing.T) {
	p := newProject(t)
	p.shows(shop, "new-app -f - -p NAME=corner --as=ada", "Your corner is open.", `deploymentconfig.apps.openshift.io "corner" created`)
	p.comesToShow("auth can-i list pods --as=system:serviceaccount:"+p.Name+":default", "yes")
}
