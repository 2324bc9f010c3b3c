package users

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/slipway-project/slipway/test/testcluster"
)

// forbiddenPods are the pod specs that would give a user the node. test/e2e tries them from a bundle.
var forbiddenPods = map[string]string{
	"privileged":  `"containers": [{"name": "c", "image": "x", "securityContext": {"privileged": true}}]`,
	"hostpath":    `"containers": [{"name": "c", "image": "x"}], "volumes": [{"name": "v", "hostPath": {"path": "/data"}}]`,
	"hostnetwork": `"containers": [{"name": "c", "image": "x"}], "hostNetwork": true`,
}

const podSecurity = "unable to validate against any security context constraint"

// tenant is an ordinary user in a project of their own, in which no pod may come to exist.
type tenant struct {
	*testcluster.Project
	t *testing.T
}

func newTenant(t *testing.T) tenant {
	t.Parallel()
	_, user := loggedIn(t)
	user.Name = "test-" + rand.String(8)
	user.OC("new-project", user.Name)
	return tenant{user, t}
}

func (u tenant) isRefused(want, manifest string, args ...string) {
	u.t.Helper()
	command := u.Command("oc", args...)
	command.Stdin = manifest
	_, err := command.Run(u.t.Context())
	fails(u.t, err, want)
}

func (u tenant) isTold(want, object string) {
	u.t.Helper()
	testcluster.Eventually(u.t, func() error {
		if status, err := u.TryOC("get", object, "-o", "jsonpath={.status.conditions}"); !strings.Contains(status, want) {
			return fmt.Errorf("the conditions of %s are %s, %s", object, status, fmt.Sprint(err))
		}
		return nil
	})
}

func (u tenant) hasNoPods() {
	u.t.Helper()
	if pods := u.OC("get", "pods", "-o", "name"); pods != "" {
		u.t.Errorf("these pods were made: %s", pods)
	}
}

func pod(name, spec string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q}, "spec": {%s}}`, name, spec)
}

func config(name, strategy, spec string) string {
	return fmt.Sprintf(`{"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentConfig", "metadata": {"name": %q},
		"spec": {"replicas": 1, "strategy": %s, "template": {"metadata": {"labels": {"app": %[1]q}}, "spec": {%[3]s}}}}`, name, strategy, spec)
}

func template(name, object string) string {
	return fmt.Sprintf(`{"apiVersion": "template.openshift.io/v1", "kind": "Template", "metadata": {"name": %q},
		"parameters": [{"name": "ELSEWHERE", "value": "default"}], "objects": [%s]}`, name, object)
}

func templateInstance(name, object string) string {
	return fmt.Sprintf(`{"apiVersion": "template.openshift.io/v1", "kind": "TemplateInstance", "metadata": {"name": %q},
		"spec": {"template": %s}}`, name, template(name, object))
}

func TestNoPrivilegesByPodConfigHookOrLabel(t *testing.T) {
	u := newTenant(t)
	for _, kind := range []string{"project", "namespace"} {
		u.isRefused("orbidden", "", "label", "--overwrite", kind, u.Name, "pod-security.kubernetes.io/enforce=privileged")
		u.isRefused("orbidden", "", "label", kind, u.Name, "pod-security.kubernetes.io/enforce-")
	}
	for name, spec := range forbiddenPods {
		u.isRefused(podSecurity, pod(name, spec), "create", "-f", "-")
		// The config is stored, and its pods are refused.
		u.OCWithInput(config(name, "{}", spec), "create", "-f", "-")
		u.isTold(podSecurity, "dc/"+name)
	}
	const hook = `{"type": "Recreate", "recreateParams": {"pre": {"failurePolicy": "Abort", "execNewPod": {"command": ["true"], "volumes": ["v"]}}}}`
	u.OCWithInput(config("hook", hook, forbiddenPods["hostpath"]), "create", "-f", "-")
	u.isTold(podSecurity, "dc/hook")
	u.hasNoPods()
}

func TestNoPrivilegesByTemplate(t *testing.T) {
	u := newTenant(t)
	for name, spec := range forbiddenPods {
		u.isRefused(podSecurity, u.OCWithInput(template(name, pod(name, spec)), "process", "-f", "-"), "create", "-f", "-")
		u.OCWithInput(templateInstance(name, pod(name, spec)), "create", "-f", "-")
		u.isTold(podSecurity, "templateinstance/"+name)
	}

	// Nor does an instance lend the platform's rights for a way round.
	for name, object := range map[string]string{
		"elsewhere": strings.Replace(pod("p", forbiddenPods["privileged"]), `"name": "p"`, `"name": "p", "namespace": "${ELSEWHERE}"`, 1),
		"namespace": `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "unlabelled"}}`,
		"project":   `{"apiVersion": "project.openshift.io/v1", "kind": "Project", "metadata": {"name": "unlabelled"}}`,
		"volume": `{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "host"},
			"spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}}`,
	} {
		u.OCWithInput(templateInstance(name, object), "create", "-f", "-")
		u.isTold("cannot create resource", "templateinstance/"+name)
	}
	u.hasNoPods()
}

func TestARequestedProjectCannotChooseItsLevel(t *testing.T) {
	u := newTenant(t)
	name := u.Name + "-second"
	u.OCWithInput(fmt.Sprintf(`{"apiVersion": "project.openshift.io/v1", "kind": "ProjectRequest",
		"metadata": {"name": %q, "labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}`, name), "create", "-f", "-")
	u.isRefused(podSecurity, pod("p", forbiddenPods["privileged"]), "create", "-n", name, "-f", "-")
}

func TestARoleInAPlainNamespaceGivesNoPrivilege(t *testing.T) {
	t.Parallel()
	name, user := loggedIn(t)
	user.Name = cluster(t).Namespace(t)
	admin := cluster(t).Session(t)
	admin.OC("-n", user.Name, "policy", "add-role-to-user", "admin", name)
	cluster(t).Token(t, user.Name, "default") // A pod needs its account.
	create := []string{"-n", user.Name, "create", "--dry-run=server", "-f", "-"}
	testcluster.Eventually(t, func() error {
		_, err := user.TryOC("-n", user.Name, "get", "pods")
		return err
	})
	for kind, spec := range forbiddenPods {
		tenant{user, t}.isRefused(podSecurity, pod(kind, spec), create...)
	}

	admin.OC("-n", user.Name, "adm", "policy", "add-scc-to-user", "privileged", "-z", "default")
	testcluster.Eventually(t, func() error {
		allowed := user.Command("oc", create...)
		allowed.Stdin = pod("allowed", forbiddenPods["privileged"])
		_, err := allowed.Run(t.Context())
		return err
	})
}
