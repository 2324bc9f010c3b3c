package users

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	userv1 "github.com/openshift/api/user/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway-project/slipway/internal/feature/auth/htpasswd"
	"github.com/slipway-project/slipway/test/testcluster"
)

// prints waits until oc succeeds, with want in its output.
func prints(t *testing.T, p *testcluster.Project, want string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if out, err := p.TryOC(args...); err != nil || !strings.Contains(out, want) {
			return fmt.Errorf("oc %v gives %q, %s; want %q", args, out, fmt.Sprint(err), want)
		}
		return nil
	})
}

// isForbidden waits until oc is refused.
func isForbidden(t *testing.T, p *testcluster.Project, args ...string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if out, err := p.TryOC(args...); err == nil || !strings.Contains(err.Error(), "orbidden") {
			return fmt.Errorf("oc %v gives %q, %s", args, out, fmt.Sprint(err))
		}
		return nil
	})
}

func TestAGroupsRoleReachesItsMembersUntilTheyLeave(t *testing.T) {
	t.Parallel()
	name, admin, team := addUser(t), cluster(t).Project(t), "team-"+rand.String(6)
	admin.OC("adm", "groups", "new", team)
	admin.OC("adm", "groups", "add-users", team, name)
	admin.OC("policy", "add-role-to-group", "view", team)

	member := cluster(t).Session(t)
	member.OC("login", "-u", name, "-p", password)
	prints(t, member, admin.Name, "get", "projects")
	prints(t, admin, team, "policy", "who-can", "list", "pods")
	prints(t, admin, team, "get", "user", name)
	if out := admin.OC("policy", "who-can", "delete", "pods"); strings.Contains(out, team) || !strings.Contains(out, "system:masters") {
		t.Errorf("who may delete pods:\n%s", out)
	}
	isForbidden(t, member, "-n", admin.Name, "policy", "who-can", "list", "pods")

	admin.OC("adm", "groups", "remove-users", team, name)
	isForbidden(t, member, "-n", admin.Name, "get", "pods")

	_, err := admin.TryOC("adm", "groups", "new", "system:masters", name)
	fails(t, err, `may not contain ":"`)
}

func TestAProjectsAdminAsksWhoCanAndGivesTheRegistrysRoles(t *testing.T) {
	u := newTenant(t)
	for _, role := range []string{"registry-viewer", "registry-editor", "registry-admin"} {
		u.OC("policy", "add-role-to-user", role, role+"-user")
	}
	prints(t, u.Project, "registry-editor-user", "policy", "who-can", "update", "imagestreams", "--subresource=layers")
	isForbidden(t, u.Project, "policy", "who-can", "list", "pods", "--all-namespaces")

	const review = `{"apiVersion": "authorization.openshift.io/v1", "kind": "SubjectRulesReview", "spec": {"user": "registry-viewer-user"}}`
	testcluster.Eventually(t, func() error {
		rules := u.OCWithInput(review, "create", "--raw", "/apis/authorization.openshift.io/v1/namespaces/"+u.Name+"/subjectrulesreviews", "-f", "-")
		if !strings.Contains(rules, "imagestreams/layers") || strings.Contains(rules, "secrets") {
			return fmt.Errorf("the viewer's rules are %s", rules)
		}
		return nil
	})
}

func TestAClusterReaderReadsAllButSecrets(t *testing.T) {
	t.Parallel()
	admin, as := cluster(t).Session(t), "reader-"+rand.String(6)
	admin.OC("create", "clusterrolebinding", as, "--clusterrole=cluster-reader", "--user", as)
	prints(t, admin, "restricted-v2", "--as", as, "get", "scc,nodes,projects,dc,groups,clusterroles", "-A", "-o", "name")
	isForbidden(t, admin, "--as", as, "get", "secrets", "-A")
	isForbidden(t, admin, "--as", as, "get", "oauthaccesstokens")
	isForbidden(t, admin, "--as", as, "create", "namespace", as)
}

func TestAnAdministratorMakesAProjectForSomeoneWhoComesLater(t *testing.T) {
	t.Parallel()
	name, session := "later-"+rand.String(6), cluster(t).Session(t)
	session.OC("adm", "new-project", name, "--admin", name)
	if _, err := userCommand(t, password, "add", name, "--password-stdin"); err != nil {
		t.Fatal(err)
	}

	session.OC("login", "-u", name, "-p", password)
	prints(t, session, "", "-n", name, "get", "secrets")
}

func TestARemovedUsersNameInheritsNothing(t *testing.T) {
	for how, remove := range map[string]func(*testing.T, string) error{
		"by the command": func(t *testing.T, name string) error {
			_, err := userCommand(t, "", "remove", name)
			return err
		},
		"by hand": func(t *testing.T, name string) error {
			return accountStore(t).Change(t.Context(), func(accounts htpasswd.Accounts) error {
				delete(accounts, name)
				return nil
			})
		},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			name, session := loggedIn(t)
			admin := cluster(t).Session(t)
			session.OC("new-project", name)
			admin.OC("adm", "groups", "new", name, name, "colleague")
			admin.OC("create", "clusterrolebinding", name, "--clusterrole=view", "--user", name, "--user=colleague")

			if err := remove(t, name); err != nil {
				t.Fatal(err)
			}
			if _, err := userCommand(t, "another password", "add", name, "--password-stdin"); err != nil {
				t.Fatal(err)
			}

			left := admin.OC("get", "group/"+name, "clusterrolebinding/"+name, "rolebinding/admin", "-n", name, "-o", "jsonpath={..users[*]} {..subjects[*].name}")
			if left != "colleague colleague" {
				t.Errorf("these keep their rights: %q", left)
			}
			session.OC("login", "-u", name, "-p", "another password")
			isForbidden(t, session, "-n", name, "get", "pods")
		})
	}
}

func TestADeletedProjectsAccountsLoseTheirRolesElsewhere(t *testing.T) {
	t.Parallel()
	gone, other := cluster(t).Project(t), cluster(t).Project(t)
	account, namesake := gone.Name+":default", gone.Name+"-2:default"
	other.OC("create", "rolebinding", "lent", "--clusterrole=edit", "--serviceaccount", account, "--serviceaccount", namesake,
		"--user", "system:serviceaccount:"+account, "--group", "system:serviceaccounts:"+gone.Name)
	other.OC("create", "clusterrolebinding", gone.Name, "--clusterrole=cluster-admin", "--serviceaccount", account, "--user=kept-"+gone.Name)
	other.OCWithInput(fmt.Sprintf(`{"apiVersion": "security.openshift.io/v1", "kind": "SecurityContextConstraints", "metadata": {"name": %q},
		"runAsUser": {"type": "MustRunAs", "uid": 7}, "seLinuxContext": {"type": "MustRunAs"}, "users": ["system:serviceaccount:%s", "kept"]}`, gone.Name, account), "create", "-f", "-")

	other.OC("delete", "project", gone.Name, "--wait=false")
	prints(t, other, fmt.Sprintf("<default kept-%[1]s|%[1]s-2|kept>", gone.Name), "get", "rolebinding/lent", "clusterrolebinding/"+gone.Name, "scc/"+gone.Name,
		"-o", "jsonpath=<{..subjects[*].name}|{..subjects[*].namespace}|{..users[*]}>")
}

func TestUserCommandsMakeAdministratorsPrintJSONAndComplete(t *testing.T) {
	t.Parallel()
	name, session := "root-"+rand.String(6), cluster(t).Session(t)
	var added userv1.User
	out, err := userCommand(t, password, "add", name, "--admin", "--password-stdin", "-o", "json")
	if err != nil || json.Unmarshal([]byte(out), &added) != nil || added.Kind != "User" || added.Name != name {
		t.Fatalf("add prints %q, %v", out, err)
	}
	session.OC("login", "-u", name, "-p", password)
	prints(t, session, "htpasswd", "get", "secrets", "-n", "slipway-system")

	var all userv1.UserList
	out, err = userCommand(t, "", "list", "-o", "json")
	if err != nil || json.Unmarshal([]byte(out), &all) != nil || !slices.ContainsFunc(all.Items, func(u userv1.User) bool { return u.Name == name }) {
		t.Errorf("list prints %q, %v", out, err)
	}

	out, err = session.Command(testcluster.Binary("slipway"), "__complete", "user", "remove", "--data-dir", cluster(t).Dir, "root-").Run(t.Context())
	if !strings.Contains(out, name+"\n") || strings.Contains(out, "developer") {
		t.Errorf("completion offers %q, %v", out, err)
	}

	_, err = userCommand(t, "", "remove", name, "-o", "table")
	fails(t, err, "allowed formats are")
}

func TestATokenThatCannotBeCheckedGets503(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	answers := func(token string, want int) error {
		config := rest.AnonymousClientConfig(c.Config)
		config.BearerToken = token
		var code int
		kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath("/api").MaxRetries(0).Do(t.Context()).StatusCode(&code)
		if code == http.StatusUnauthorized && want != code {
			t.Fatal("a valid token gets 401")
		}
		if code != want {
			return fmt.Errorf("the token gets %d, want %d", code, want)
		}
		return nil
	}

	add := testcluster.Command{Program: testcluster.Binary("slipway"), Args: []string{"user", "add", "alice", "--password-stdin", "--data-dir", c.Dir}, Stdin: password}
	if _, err := add.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	session := c.Session(t)
	session.OC("login", "-u", "alice", "-p", password)
	token := strings.TrimSpace(session.OC("whoami", "-t"))
	testcluster.Eventually(t, func() error { return answers("sha256~unknown", http.StatusUnauthorized) })

	// Without this role the platform cannot read the token's record, as when its reads time out.
	c.Session(t).OC("delete", "clusterrolebinding", "slipway:platform:core")
	testcluster.Eventually(t, func() error { return answers(token, http.StatusServiceUnavailable) })
}

func accountStore(t *testing.T) htpasswd.Store {
	return htpasswd.Store{Kube: kubernetes.NewForConfigOrDie(cluster(t).Config)}
}
