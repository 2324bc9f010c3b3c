package users

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

const (
	plainPod   = `"containers": [{"name": "c", "image": "x"}]`
	rootPod    = `"containers": [{"name": "c", "image": "x", "securityContext": {"runAsUser": 0}}]`
	admittedBy = `jsonpath={..annotations.openshift\.io/scc}`
	levels     = `jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce} {.metadata.labels.pod-security\.kubernetes\.io/audit}`
)

// admits waits until a pod would be admitted, with want in what jsonpath prints of it.
func admits(t *testing.T, p *testcluster.Project, spec, jsonpath, want string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		create := p.Command("oc", "create", "-n", p.Name, "--dry-run=server", "-o", jsonpath, "-f", "-")
		create.Stdin = pod("p", spec)
		if out, err := create.Run(t.Context()); out != want {
			return fmt.Errorf("got %q, %s; want %q", out, fmt.Sprint(err), want)
		}
		return nil
	})
}

func (u tenant) administrator() *testcluster.Project {
	admin := cluster(u.t).Session(u.t)
	admin.Name = u.Name
	admin.OC("project", u.Name)
	return admin
}

func TestAPodGetsTheConstraintOfItsCreatorOrItsAccount(t *testing.T) {
	u := newTenant(t)
	admin := u.administrator()
	first, _, _ := strings.Cut(u.OC("get", "project", u.Name, "-o", `jsonpath={.metadata.annotations.openshift\.io/sa\.scc\.uid-range}`), "/")
	admits(t, u.Project, plainPod, admittedBy+" {..runAsUser} {..fsGroup} {..sources[*].configMap.name}",
		fmt.Sprintf("restricted-v2 %[1]s %[1]s kube-root-ca.crt openshift-service-ca.crt", first))
	admits(t, admin, plainPod, admittedBy, "anyuid")

	// A controller's rights do not count, nor do those of whoever made its object.
	admin.OC("create", "deployment", "web", "--image=x")
	prints(t, admin, "restricted-v2", "get", "pods", "-o", admittedBy)

	u.isRefused("remove spec.containers[0].securityContext.runAsUser", pod("root", rootPod), "create", "-f", "-")
	u.isRefused("orbidden", "", "adm", "policy", "add-scc-to-user", "anyuid", "-z", "default")
	admin.OC("adm", "policy", "add-scc-to-user", "anyuid", "-z", "default")
	admits(t, u.Project, rootPod, admittedBy, "anyuid")
	u.isRefused(podSecurity, pod("root", rootPod+`, "serviceAccountName": "deployer"`), "create", "-f", "-")
}

func TestPodSecurityLabelsFollowTheGrants(t *testing.T) {
	t.Parallel()
	admin := cluster(t).Project(t)
	prints(t, admin, "baseline restricted", "get", "namespace", admin.Name, "-o", levels)

	admin.OC("adm", "policy", "add-scc-to-user", "privileged", "-z", "default")
	prints(t, admin, "privileged privileged", "get", "namespace", admin.Name, "-o", levels)
	admits(t, admin, forbiddenPods["privileged"], admittedBy, "privileged")

	admin.OC("adm", "policy", "remove-scc-from-user", "privileged", "-z", "default")
	prints(t, admin, "baseline restricted", "get", "namespace", admin.Name, "-o", levels)
}

func TestAUserCannotReachIntoAPodThatTheyCouldNotCreate(t *testing.T) {
	u := newTenant(t)
	admin := u.administrator()
	admin.OCWithInput(pod("root", rootPod), "create", "-f", "-")
	u.OCWithInput(pod("own", plainPod), "create", "-f", "-")

	u.isRefused("exec operation is not allowed", "", "exec", "root", "--", "id")
	u.isRefused("attach operation is not allowed", "", "create", "--raw", "/api/v1/namespaces/"+u.Name+"/pods/root/attach?stdout=true", "-f", "-")
	u.isRefused(podSecurity, "", "set", "image", "pod/root", "c=mine")
	debug := func(name, context string) []string {
		return []string{"patch", "pod", name, "--subresource=ephemeralcontainers", "-o", "jsonpath={..ephemeralContainers[*].securityContext.runAsNonRoot}",
			"-p", `{"spec": {"ephemeralContainers": [{"name": "debug", "image": "x", "securityContext": {` + context + `}}]}}`}
	}
	admin.OC("create", "role", "debug", "--verb=get,patch", "--resource=pods/ephemeralcontainers")
	admin.OC("policy", "add-role-to-group", "debug", "system:authenticated", "--role-namespace", u.Name)
	prints(t, u.Project, "yes", "auth", "can-i", "patch", "pods", "--subresource=ephemeralcontainers")
	u.isRefused(podSecurity, "", debug("root", "")...)
	u.isRefused(podSecurity, "", debug("own", `"runAsUser": 0`)...)

	// Their own pod is theirs to change, but for the record of what admitted it. It has no node to run a command on.
	prints(t, u.Project, "true", debug("own", "")...)
	u.OC("set", "image", "pod/own", "c=mine")
	u.OC("annotate", "--overwrite", "pod/own", "openshift.io/scc=privileged")
	prints(t, u.Project, "restricted-v2", "get", "pod/own", "-o", admittedBy)
	u.isRefused("does not have a host assigned", "", "exec", "own", "--", "id")
}

func TestThePlatformLendsNoConstraint(t *testing.T) {
	u := newTenant(t)
	const build = `"ownerReferences": [{"apiVersion": "build.openshift.io/v1", "kind": "Build", "name": "b", "uid": "1", "controller": true}], "name": "p"`
	u.isRefused(podSecurity, strings.Replace(pod("p", rootPod), `"name": "p"`, build, 1), "create", "-f", "-")

	const hook = `{"type": "Recreate", %s "recreateParams": {"pre": {"failurePolicy": "Abort", "execNewPod": {"command": ["true"]}}}}`
	u.OCWithInput(config("root", fmt.Sprintf(hook, ""), rootPod), "create", "-f", "-")
	u.isTold(podSecurity, "dc/root")
	u.OCWithInput(config("pinned", fmt.Sprintf(hook, `"annotations": {"openshift.io/required-scc": "slipway-build"},`), rootPod), "create", "-f", "-")
	u.isTold("failed to retrieve the required SCC", "dc/pinned")
	u.hasNoPods()
}

func TestReviewsSayWhatWouldAdmitAPod(t *testing.T) {
	u := newTenant(t)
	u.administrator().OC("adm", "policy", "add-scc-to-user", "anyuid", "-z", "deployer")
	for _, c := range []struct{ spec, args, want string }{
		{plainPod, "scc-subject-review", "Pod/p restricted-v2"},
		{rootPod, "scc-subject-review", "Pod/p <none>"},
		{rootPod, "scc-subject-review -z deployer", "Pod/p anyuid"},
		{plainPod, "scc-subject-review -u someone", "Pod/p restricted-v2"},
		{rootPod, "scc-review -z default -z deployer", "Pod/p deployer anyuid"},
		{plainPod, "scc-review", "Pod/p default restricted-v2"},
	} {
		testcluster.Eventually(t, func() error {
			out := u.OCWithInput(pod("p", c.spec), strings.Fields("policy "+c.args+" --no-headers -f -")...)
			if got := strings.Join(strings.Fields(out), " "); got != c.want {
				return fmt.Errorf("%s prints %q, want %q", c.args, got, c.want)
			}
			return nil
		})
	}
}

func TestAConstraintOfOnesOwn(t *testing.T) {
	u := newTenant(t)
	admin := tenant{u.administrator(), t}
	const own = `{"apiVersion": "security.openshift.io/v1", "kind": "SecurityContextConstraints", "metadata": {"name": %q},
		"groups": ["system:serviceaccounts:%[1]s"], "seLinuxContext": {"type": "MustRunAs"}, "runAsUser": {%s}}`
	admin.isRefused("runAsUser.uid: Required", fmt.Sprintf(own, u.Name, `"type": "MustRunAs"`), "create", "-f", "-")
	admin.isRefused("built-in", fmt.Sprintf(own, "slipway-build", `"type": "RunAsAny"`), "create", "-f", "-")

	admin.OCWithInput(fmt.Sprintf(own, u.Name, `"type": "MustRunAs", "uid": 26`), "apply", "-f", "-")
	admits(t, u.Project, strings.Replace(rootPod, ": 0", ": 26", 1), admittedBy, u.Name)
	u.isRefused(podSecurity, pod("p", forbiddenPods["hostpath"]), "create", "-f", "-")
}

func TestEveryNamespaceGetsWhatItNeedsAndKeepsIt(t *testing.T) {
	t.Parallel()
	admin := cluster(t).Session(t)
	admin.Name = cluster(t).Namespace(t)
	needs := []string{"-n", admin.Name, "serviceaccount/builder", "rolebinding/system:image-pullers", "configmap/openshift-service-ca.crt"}
	prints(t, admin, "builder", append([]string{"get"}, needs...)...)
	admin.OC(append([]string{"delete", "--wait=false"}, needs...)...)
	prints(t, admin, "builder", append([]string{"get"}, needs...)...)

	admin.OC("annotate", "--overwrite", "namespace", admin.Name, "openshift.io/sa.scc.uid-range=2000/10", "openshift.io/node-selector=disk=fast")
	admits(t, admin, plainPod+`, "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}`, "jsonpath={..runAsUser} {..nodeSelector.disk}", "2000 fast")
}
