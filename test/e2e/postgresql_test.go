package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-project/slipway/internal/testcluster"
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

func TestPostgreSQLBundleKeepsItsDataAcrossAPlanChange(t *testing.T) {
	t.Parallel()
	p := withBaseImages(t)
	p.Slipway("bundle", "push", filepath.Join(testcluster.Root(), "bundles/postgresql-apb"))
	awaitOutput(t, p, postgresqlClass, "get", "clusterserviceclasses")
	p.Slipway("provision", "db", "--class", postgresqlClass, "--plan", "dev", "--wait")
	p.Slipway("bind", "db", "--wait")
	writer := database(t, p, "db")
	awaitAnswer(t, writer, "CREATE TABLE notes AS SELECT 'kept' AS note; SELECT note FROM notes", "kept")

	setPlan := func(plan string) {
		p.OC("patch", "serviceinstance/db", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"clusterServicePlanExternalName": %q}}`, plan))
	}
	setPlan("absent")
	awaitOutput(t, p, "its plans are dev, prod", "describe", "serviceinstance/db")
	setPlan("prod")
	p.OC("wait", "--for=condition=Ready", "--for=jsonpath={.status.externalProperties.clusterServicePlanExternalName}=prod", "--timeout=5m", "serviceinstance/db")
	testcluster.Eventually(t, func() error {
		described := strings.TrimSpace(p.OC("describe", "serviceinstance/db"))
		if !strings.HasSuffix(described, "The instance was updated successfully") {
			return fmt.Errorf("describe does not end with the success:\n%s", described)
		}
		return nil
	})
	awaitAnswer(t, writer, "SELECT note FROM notes", "kept")

	// On prod the data outlives the pod, and the binding that wrote it.
	p.OC("delete", "pods", "-l", "plan=prod")
	awaitAnswer(t, writer, "UPDATE notes SET note = 'changed' RETURNING note", "changed")
	p.OCWithInput(`{"apiVersion": "servicecatalog.k8s.io/v1beta1", "kind": "ServiceBinding", "metadata": {"name": "second"}, "spec": {"instanceRef": {"name": "db"}}}`, "create", "-f", "-")
	p.OC("wait", "--for=condition=Ready", "--timeout=5m", "servicebinding/second")
	p.OC("delete", "--timeout=5m", "servicebinding/db")
	if _, err := writer("SELECT 1"); err == nil || !strings.Contains(err.Error(), "password authentication failed") {
		t.Errorf("after unbind, the old password gives %v", err)
	}
	awaitAnswer(t, database(t, p, "second"), "SELECT note FROM notes", "changed")

	p.OC("delete", "--timeout=5m", "servicebinding/second", "serviceinstance/db")
	p.OC("delete", "pod/client", "--now")
	testcluster.Eventually(t, func() error {
		left := p.OC("get", "dc,rc,pods,svc,pvc,secrets,namespaces,rolebindings", "-o", "name")
		if strings.Contains(left, "postgresql") || strings.Contains(left, "/bundle-") || strings.Contains(left, "secret/db") {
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
