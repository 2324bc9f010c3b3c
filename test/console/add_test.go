package console

import (
	"testing"

	"github.com/slipway-project/slipway/test/browser"
	"github.com/slipway-project/slipway/test/testcluster"
)

const greeter = `
apiVersion: v1
kind: Template
metadata: {name: greeter, annotations: {description: Says hello}}
message: The greeting is ${GREETING}.
parameters:
- {name: GREETING, required: true}
- {name: KEY, generate: expression, from: "[a-z]{8}"}
objects:
- apiVersion: v1
  kind: DeploymentConfig
  metadata: {name: greeter}
  spec:
    replicas: 1
    template:
      metadata: {labels: {app: greeter}}
      spec: {containers: [{name: c, image: "c:1", env: [{name: GREETING, value: "${GREETING}"}, {name: KEY, value: "${KEY}"}]}]}
`

func TestAppsAreAddedInFourWays(t *testing.T) {
	t.Parallel()
	b, admin := inNewProject(t, "ada", "adding")
	b.Until(`["git", "image", "template", "yaml"].every((way) => $("#apps #add-" + way))`)
	cluster(t).PushImage(t, "adding/site:1", testcluster.BusyboxImage(t, "echo first"))

	// From an image, with the keyboard alone at first.
	b.TabTo("#add-image")
	b.Press(browser.Enter)
	b.TabTo("#image")
	b.Press("Not An Image" + browser.Enter)
	b.Sees("#field-image", "is not the name of an image")
	b.Focuses("#image")
	b.LooksRight("add-image")
	b.Fill("#source", "adding/site:1")
	b.Fill("#port", "8080")
	b.Fill("#env", "MODE=a=b\n")
	b.Click("#submit")
	b.Sees("main", "Running", "site-adding.apps.localhost", "MODE=a=b", "adding/site@")

	// A rollback holds, although the tag has moved on.
	first := b.Read(`$("#revisions code").title`)
	cluster(t).PushImage(t, "adding/site:1", testcluster.BusyboxImage(t, "echo second"))
	b.Click("button[name=revision]")
	b.Sees("#notice-follow", "do not roll out by themselves")
	eventuallyPrints(t, admin, first, "get", "deployment/site", "-o", "jsonpath={.spec.template.spec.containers[0].image}")
	b.Click("#notice-follow button")
	b.Until(`!$("#notice-follow") && $("#revisions code").title != %q`, first)

	// A name that is taken adds nothing. The same image is then added by its name in the registry.
	b.Open("/projects/adding/add/image")
	b.Fill("#source", "node")
	b.Fill("#loaded", "localhost/site:1")
	b.Fill("#port", "8080")
	b.Click("#submit")
	b.Sees("#field-name", "nother name")
	b.Fill("#source", "registry")
	b.Fill("#image", "image-registry.openshift-image-registry.svc:5000/adding/site:1")
	b.Fill("#name", "twin")
	b.Click("#submit")
	b.Sees("main", "Running", "twin-adding.apps.localhost")
	b.Click("#delete")
	b.Sees("#gone", "Deployment twin", "ImageStream twin", "Route twin", "Service twin")
	b.Click("#other")
	b.Until(`!$("#gone").innerText.includes("Route")`)
	b.Click("#other")
	b.Click("#confirm")
	b.Sees("main", "1 app")
	eventuallyPrints(t, admin, "site site site", "get", "imagestreams,routes,services", "-o", "jsonpath={.items[*].metadata.name}")

	// From YAML: all of it, or nothing.
	b.Click("#add")
	b.LooksRight("add")
	b.Click("#add-yaml")
	b.Fill("#yaml", "kind: ConfigMap\nmetadata: {name: first}")
	b.Click("#submit")
	b.Sees("#field-yaml", "needs an apiVersion")
	b.Fill("#yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: second}, dtaa: {}}")
	b.Click("#submit")
	b.Sees("#refusal", "nothing was added", "dtaa")
	b.LooksRight("add-yaml")
	b.Fill("#yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}")
	b.Upload("#file", "greeter.yaml", greeter)
	b.Click("#submit")
	b.Sees("main", "ConfigMap first", "Template greeter", "outdated apiVersion")

	// From a template.
	b.Click("#done")
	b.Click("#add")
	b.Click("#add-template")
	b.Sees("#templates", "Says hello")
	b.LooksRight("templates")
	b.Click("#template-adding-greeter")
	b.Click("#submit")
	b.Sees("#field-p-GREETING", "required")
	b.Fill("#p-GREETING", markup)
	b.Click("#submit")
	b.Sees("main", "The greeting is "+markup, "DeploymentConfig greeter")
	b.LooksRight("added")
	b.Click(".gone a")
	b.Sees("main", "Running", "GREETING="+markup)
	b.Until(`/KEY=[a-z]{8}/.test($("main").innerText)`)

	// From Git, with a builder image. With no node, nothing is cloned; test/builds goes on from here.
	admin.OC("patch", "imagestream/site", "--type=merge", "-p",
		`{"spec": {"tags": [{"name": "builder", "annotations": {"tags": "builder"}, "from": {"kind": "ImageStreamTag", "name": "1"}}]}}`)
	b.Open("/projects/adding/add/git")
	b.Fill("#url", "http://127.0.0.1:1/My_Shop.git")
	b.Fill("#builder", "adding/site:builder")
	b.Fill("#ref", "stable")
	b.Click("#submit")
	b.Click(`#connections [href$="/buildconfigs/my-shop"]`)
	b.Sees("#summary", "My_Shop.git at stable", "Built with site:builder", "Pushes to my-shop:latest")
	b.Sees("#history", "my-shop-1")
}
