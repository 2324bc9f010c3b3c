package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-project/slipway/test/browser"
	"github.com/slipway-project/slipway/test/testcluster"
)

const postgresqlClass = "localregistry-postgresql-apb"

var pushedBase sync.Once

// withBaseImages puts the images that `make images` assembled in the project openshift.
func withBaseImages(t *testing.T) *testcluster.Project {
	t.Helper()
	p := cluster(t).Project(t)
	pushedBase.Do(func() {
		for _, name := range []string{"apb-base", "postgresql"} {
			p.Slipway("image", "push", filepath.Join(testcluster.Root(), ".cache/images", name+".tar"), "openshift/"+name+":latest")
		}
	})
	return p
}

// database runs SQL from a pod of its own, with what a binding's Secret holds now.
func database(t *testing.T, p *testcluster.Project, binding string) func(sql string) (string, error) {
	t.Helper()
	args := []string{"exec", "client", "--", "env"}
	for variable, key := range map[string]string{"PGHOST": "DB_HOST", "PGPORT": "DB_PORT", "PGDATABASE": "DB_NAME", "PGUSER": "DB_USER", "PGPASSWORD": "DB_PASSWORD"} {
		value, _ := base64.StdEncoding.DecodeString(p.OC("get", "secret", binding, "-o", "jsonpath={.data."+key+"}"))
		args = append(args, variable+"="+string(value))
	}
	if _, err := p.TryOC("get", "pod/client"); err != nil {
		p.OC("run", "client", "--image=image-registry.openshift-image-registry.svc:5000/openshift/postgresql:latest", "--", "sleep", "3600")
		p.OC("wait", "--for=condition=Ready", "--timeout=3m", "pod/client")
	}
	return func(sql string) (string, error) {
		out, err := p.TryOC(append(args, "psql", "-qAtc", sql)...)
		return strings.TrimSpace(out), err
	}
}

func awaitAnswer(t *testing.T, query func(string) (string, error), sql, want string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if got, err := query(sql); err != nil || got != want {
			return fmt.Errorf("%s gives %q, %s; want %q", sql, got, fmt.Sprint(err), want)
		}
		return nil
	})
}

// guestbook is an app that is not ready until it has a database.
const guestbook = `
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: guestbook}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: guestbook}}
    spec:
      containers:
      - name: guestbook
        image: image-registry.openshift-image-registry.svc:5000/shop/guestbook:latest
        ports: [{containerPort: 8080}]
        readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 1}
`

func TestPostgreSQLIsOrderedInTheConsoleAndKeepsItsData(t *testing.T) {
	t.Parallel()
	c, p := cluster(t), withBaseImages(t)
	p.Slipway("bundle", "push", filepath.Join(testcluster.Root(), "bundles/postgresql-apb"))
	b := consoleProject(t, p, "ann", "shop")
	b.Click("#order")
	b.Click("[data-class=" + postgresqlClass + "]")
	b.Sees("#plans", "Development", "Production")
	b.LooksRight("postgresql-order")
	b.Fill("#name", "db")
	b.Fill("#p-postgresql_database", "visits")
	b.Click("#bind") // Not at creation.
	b.Click("#submit")
	p.Slipway("image", "push", filepath.Join(testcluster.Root(), ".cache/images/perl.tar"), "shop/perl:latest")
	p.OC("new-build", "--binary", "--name=guestbook", "--image-stream=perl", "--strategy=source")
	p.OC("start-build", "guestbook", "--wait", "--from-dir", filepath.Join(testcluster.Root(), "examples/guestbook"))
	p.OCWithInput(guestbook, "create", "-f", "-")
	p.OC("expose", "dc/guestbook")
	p.OC("expose", "service/guestbook")
	b.LooksRight("postgresql-ordered")
	b.Sees("#summary", "Ready", "Plan dev")

	b.Fill("#app", "configs/guestbook")
	b.Click("#bind")
	b.Sees("#bindings", "Ready", "Used by guestbook")
	binding, router := p.OC("get", "servicebindings", "-o", "jsonpath={.items[0].metadata.name}"), c.Status(t).Router
	testcluster.Eventually(t, func() error {
		if page, err := throughRouter(t.Context(), router, "guestbook-shop.apps.localhost"); !strings.Contains(page, "visit 1 at") {
			return fmt.Errorf("the app answers %q, %s", page, fmt.Sprint(err))
		}
		return nil
	})
	writer := database(t, p, binding)

	// On dev the binding's role outlives the pod. The app's table does not, which shows that the new server answers.
	p.OC("delete", "pods", "-l", "plan=dev")
	awaitAnswer(t, writer, "SELECT to_regclass('visits') IS NULL", "t")
	awaitAnswer(t, writer, "CREATE TABLE notes AS SELECT current_database()::text AS note; SELECT note FROM notes", "visits")

	p.OC("patch", "serviceinstance/db", "--type=merge", "-p", `{"spec": {"clusterServicePlanName": "absent"}}`)
	b.Sees("#summary", `"absent" does not exist`)
	b.Click("#change")
	b.Click("[data-plan=prod]")
	b.Fill("#p-postgresql_volume_size", "2Gi")
	b.LooksRight("postgresql-plan")
	b.Click("#submit")
	b.Sees("#summary", "Ready", "Plan prod")
	b.Sees("#history", "Provision", "Update")
	b.Sees("#events", "The instance was updated successfully")
	b.LooksRight("postgresql-instance")
	testcluster.Eventually(t, func() error {
		described := strings.TrimSpace(p.OC("describe", "serviceinstance/db"))
		if !strings.HasSuffix(described, "The instance was updated successfully") {
			return fmt.Errorf("describe does not end with the success:\n%s", described)
		}
		return nil
	})
	awaitOutput(t, p, "2Gi", "get", "pvc", "-o", "jsonpath={.items[*].spec.resources.requests.storage}")
	awaitAnswer(t, writer, "SELECT note FROM notes", "visits")
	b.Open("/projects/shop")
	b.Sees("#configs-guestbook", "guestbook-shop.apps.localhost", "Running", "2 pods", "db", "Ready")
	b.Until(`$("#instance-db") && !$("[id^=configs-postgresql]")`) // The database's server is not another app.
	b.LooksRight("overview")

	browser.AddUser(t, c, "bob")
	b.Click("#logout")
	b.LogIn("bob")
	b.Sees("main", "You have no projects yet")
	for _, path := range []string{"", "/catalog", "/instances/db", "/instances/db?reveal=" + binding, "/instances/db/delete", "/configs/guestbook"} {
		b.Open("/projects/shop" + path)
		b.Sees("h1", "You do not have access")
	}
	if log := b.Read(`(window.log ??= fetch("/projects/shop/configs/guestbook/log", {headers: {"Slipway-Session": localStorage["Slipway-Session"]}})
		.then((answer) => answer.text()).then((text) => window.log = text))`); !strings.Contains(log, "forbidden") {
		t.Errorf("another user is given the log: %s", log)
	}
	b.LogIn("ann")

	// On prod the data outlives the pod, and the binding that wrote it.
	p.OC("delete", "pods", "-l", "plan=prod")
	awaitAnswer(t, writer, "UPDATE notes SET note = 'changed' RETURNING note", "changed")
	p.OCWithInput(`{"apiVersion": "servicecatalog.k8s.io/v1beta1", "kind": "ServiceBinding", "metadata": {"name": "second"}, "spec": {"instanceRef": {"name": "db"}}}`, "create", "-f", "-")
	p.OC("wait", "--for=condition=Ready", "--timeout=5m", "servicebinding/second")
	b.Open("/projects/shop/instances/db")
	b.Click("#unbind-" + binding)
	b.Sees("main", "are taken from guestbook")
	b.Click("#confirm")
	b.Until(`$("#binding-second") && !$("#binding-%s")`, binding)
	if _, err := writer("SELECT 1"); err == nil || !strings.Contains(err.Error(), "password authentication failed") {
		t.Errorf("after unbind, the old password gives %v", err)
	}
	awaitAnswer(t, database(t, p, "second"), "SELECT note FROM notes", "changed")

	// A service whose server is gone can still be unbound and deleted.
	p.OC("delete", "pod/client", "dc/guestbook", "--now")
	p.OC("scale", "dc", "-l", "slipway.io/service-instance", "--replicas=0")
	testcluster.Eventually(t, func() error {
		if left := p.OC("get", "pods", "-l", "plan=prod", "-o", "name"); left != "" {
			return fmt.Errorf("the server is still there: %s", left)
		}
		return nil
	})
	b.Click("#delete")
	b.Sees("main", "ServiceInstance db", "ServiceBinding second", "with all its data")
	b.LooksRight("postgresql-delete")
	b.Click("#confirm")
	b.Sees("main", "No services yet", "No apps yet")
	testcluster.Eventually(t, func() error {
		left := p.OC("get", "dc,rc,pods,svc,pvc,secrets,namespaces,rolebindings", "-o", "name")
		left = strings.ReplaceAll(left, "namespace/bundle-test-", "namespace/trial-") // Those are of TestBundleAuthorsLoop.
		if strings.Contains(left, "postgresql") || strings.Contains(left, "/bundle-") || strings.Contains(left, "secret/db") || strings.Contains(left, "secret/second") {
			return fmt.Errorf("this is left:\n%s", left)
		}
		return nil
	})
}

func TestPostgreSQLTemplateIsOfferedAndRuns(t *testing.T) {
	t.Parallel()
	p := withBaseImages(t)
	awaitOutput(t, p, "postgresql-persistent", "get", "clusterserviceclasses")
	p.Slipway("provision", "db", "--class", "postgresql-persistent", "--plan", "default", "-p", "POSTGRESQL_VERSION=latest", "--wait")
	p.Slipway("bind", "db", "--wait")
	awaitAnswer(t, database(t, p, "db"), "SELECT current_user", "app")
}

func TestBundleAuthorsLoop(t *testing.T) {
	t.Parallel()
	p := withBaseImages(t)
	dir := filepath.Join(t.TempDir(), "greeter-apb")
	p.Slipway("bundle", "init", dir)
	if out := p.Slipway("bundle", "test", dir, "-p", "greeting={{ lookup('pipe', 'false') }}"); !strings.Contains(out, "deprovision succeeded") {
		t.Errorf("the scaffold's test says:\n%s", out)
	}

	write := func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	refused := func(verb, want string) {
		t.Helper()
		if _, err := p.Command(testcluster.Binary("slipway"), "bundle", verb, dir).Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("bundle %s gives %v; want %q", verb, err, want)
		}
	}
	write("playbooks/test.yml", `
- hosts: localhost
  gather_facts: false
  roles: [ansibleplaybookbundle.asb-modules]
  tasks:
  - asb_dashboard_url: {dashboard_url: "https://dashboard.test"}
  - asb_set_state: {fields: {a: 1}}
  - asb_set_state: {fields: {b: two}}
  - name: Look
    vars:
      pod: "{{ lookup('openshift', kind='Pod', namespace=namespace, resource_name='test') }}"
      state: "{{ lookup('k8s', kind='ConfigMap', namespace=namespace, resource_name='test').data }}"
    fail: {msg: "{{ pod.metadata.annotations.apb_dashboard_url }} {{ state.a }} {{ state.b }} [{{ lookup('asb_state', 'unset') }}]"}
`)
	refused("test", "Look: https://dashboard.test 1 two []")
	write("apb.yml", "version: 1.0\nname: greeter-apb\nplans:\n- name: a\n  parameters:\n  - {name: p, type: colour}\n")
	refused("validate", "apb.yml:6: ")
}
