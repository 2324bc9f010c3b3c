package templates

import (
	"fmt"
	"strings"
	"testing"
)

// instance returns a TemplateInstance named one. Its spec has the extra lines, and a template with the objects.
func instance(extra string, objects ...string) string {
	return fmt.Sprintf(`apiVersion: template.openshift.io/v1
kind: TemplateInstance
metadata: {name: one}
spec:
  %s
  template:
    metadata: {name: parts}
    parameters: [{name: COLOR, value: red}, {name: KEY, generate: expression, from: "[a-z]{20}"}]
    objects: [%s]
`, extra, strings.Join(objects, ", "))
}

func configMap(name, namespace string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %q}, data: {color: "${COLOR}", key: "${KEY}"}}`, name, namespace)
}

// elsewhere names a namespace in the one way that processing does not strip.
func elsewhere(manifest, namespace string) string {
	return strings.Replace(manifest, "parameters: [", "parameters: [{name: THERE, value: "+namespace+"}, ", 1)
}

const conditions = "get templateinstance one -o go-template={{range.status.conditions}}{{.type}}={{.status}}:{{.message}};{{end}}"

func TestAnInstanceMakesAndRemovesItsObjects(t *testing.T) {
	p := newProject(t)
	other := cluster(t).Namespace(t)
	p.OC("create", "rolebinding", "ed", "--clusterrole=edit", "--user=ed", "-n", other)
	manifest := elsewhere(instance("secret: {name: values}", configMap("near", ""), configMap("far", "${THERE}")), other)
	p.shows(manifest, "create -f - --as=ed")
	p.comesToShow(conditions, `waiting for the Secret "values"`)
	p.OC("create", "secret", "generic", "values", "--from-literal=COLOR=blue", "--from-literal=no-parameter=ignored")
	p.comesToShow(conditions, "Ready=True")
	p.shows("", "get cm far -o jsonpath={.data.color} -n "+other, "blue")
	p.shows("", "get templateinstance one -o jsonpath={.spec.requester.username}:{.status.objects[*].ref.name}", "ed:near far")
	p.shows(manifest, "replace -f - --as=ed")

	p.shows("", "delete templateinstance one --as=ed")
	p.refuses("", "get cm near", "NotFound")
	p.refuses("", "get cm far -n "+other, "NotFound")
}

func TestAnInstanceHasOnlyItsRequestersRights(t *testing.T) {
	p := newProject(t)
	grant := `{apiVersion: v1, kind: RoleBinding, metadata: {name: more}, roleRef: {name: cluster-admin}, userNames: [ada]}`
	p.refuses(instance("requester: {username: ada}"), "create -f - --as=ed", "spec.requester: Forbidden")
	p.refuses(instance(`requester: {username: ada, groups: ["system:masters"]}`), "create -f - --as=ada", "spec.requester: Forbidden")

	// The cluster's administrator may name a requester, and lends no rights by it.
	p.shows(instance("requester: {username: ada}", configMap("first", ""), grant), "create -f -")
	p.comesToShow(conditions, `InstantiateFailure=True:creating RoleBinding "more"`)
	p.shows("", conditions, "Ready=False", "not currently held")
	p.refuses("", "get rolebinding more", "NotFound")
	p.refuses("", `patch templateinstance one --as=ada -p {"spec":{"requester":{"username":"root"}}}`, "cannot be changed")
	p.refuses("", `patch templateinstance one --as=ada --subresource=status -p {"status":null}`, "Forbidden")

	// What it made goes with it, even once its requester may delete nothing.
	p.OC("delete", "rolebinding", "ada")
	p.OC("delete", "templateinstance", "one")
	p.comesToShow("get cm first", "NotFound")
}

func TestAnInstanceLeavesWhatIsNotItsOwn(t *testing.T) {
	p := newProject(t)
	p.OC("create", "configmap", "taken")
	p.shows(instance("", configMap("taken", "")), "create -f - --as=ed")
	p.comesToShow(conditions, "already exists")
	p.OC("delete", "templateinstance", "one")

	p.shows(instance("", configMap("kept", "")), "create -f - --as=ed")
	p.comesToShow(conditions, "Ready=True")
	p.OC("delete", "templateinstance", "one", "--cascade=orphan")
	p.shows("", "get cm taken kept")
}

func TestAnObjectThatIsThereTwiceIsRefused(t *testing.T) {
	p := newProject(t)
	p.shows(instance("", configMap("twin", ""), configMap("twin", "")), "create -f - --as=ed")
	p.comesToShow(conditions, `InstantiateFailure=True:creating ConfigMap "twin"`)
}

func TestATemplatePastTheLimitIsRefused(t *testing.T) {
	p := newProject(t)
	large := `{apiVersion: v1, kind: ConfigMap, metadata: {name: large}, data: {text: ` + strings.Repeat("x", 1<<20) + `}}`
	p.refuses(instance("", large), "create -f -", "the limit for a stored one is 1024 KiB")
	p.refuses(`{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: large}, objects: [`+large+`]}`, "create -f -", "1024 KiB")
}

func TestAnInstanceWaitsForReady(t *testing.T) {
	p := newProject(t)
	p.shows(instance("", `{apiVersion: batch/v1, kind: Job,
      metadata: {name: setup, annotations: {template.alpha.openshift.io/wait-for-ready: "true"}},
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "c:1"}]}}}}`), "create -f - --as=ed")
	p.comesToShow(conditions, `Ready=False:waiting for Job "setup"`)
	p.comesToShow("get pods", "setup-")
	pod := strings.TrimSpace(p.OC("get", "pods", "-o", "name"))
	p.OC("patch", pod, "--subresource=status", "-p", `{"status":{"phase":"Succeeded"}}`)
	p.comesToShow(conditions, "Ready=True")
}

func TestAnInterruptedAttemptIsStartedAgain(t *testing.T) {
	p := newProject(t)
	p.shows(instance("secret: {name: values}", configMap("a", ""), configMap("b", "")), "create -f - --as=ed")
	p.comesToShow(conditions, "waiting for the Secret")
	// This is what a crash after the first object leaves.
	uid := p.OC("get", "templateinstance", "one", "-o", "jsonpath={.metadata.uid}")
	p.OC("create", "configmap", "a", "--from-literal=key=stale")
	p.OC("label", "configmap", "a", "template.openshift.io/template-instance-owner="+uid)
	p.OC("patch", "templateinstance", "one", "--subresource=status", "--type=merge", "-p",
		`{"status":{"objects":[{"ref":{"apiVersion":"v1","kind":"ConfigMap","name":"a","namespace":"`+p.Name+`"}}]}}`)
	p.OC("create", "secret", "generic", "values")
	p.comesToShow(conditions, "Ready=True")
	if keys := strings.Fields(p.OC("get", "cm", "a", "b", "-o", "jsonpath={.items[*].data.key}")); len(keys) != 2 || keys[0] != keys[1] {
		t.Errorf("the objects have different generated values: %v", keys)
	}
}

func TestTheClustersWarningsAndRefusalsAreToldWithoutSecrets(t *testing.T) {
	p := newProject(t)
	odd := `{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, colour: red, shape: round}`
	wrong := `{apiVersion: v1, kind: ConfigMap, metadata: {name: wrong, labels: {key: "${COLOR}"}}}`
	p.OC("create", "secret", "generic", "values", "--from-literal=COLOR=hunter22!")
	p.shows(instance("secret: {name: values}", odd, wrong), "create -f - --as=ed")

	p.comesToShow("get events", `ConfigMap "odd": unknown field "colour"`)
	p.comesToShow("get events", `ConfigMap "odd": unknown field "shape"`)
	p.comesToShow(conditions, `Invalid value: "<redacted>"`)
}
