// Package users tests accounts, logging in, and the walls between projects.
package users

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/slipway-project/slipway/internal/feature/auth/htpasswd"
	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

const password = "a long password"

func userCommand(t *testing.T, stdin string, args ...string) (string, error) {
	args = append(append([]string{"user"}, args...), "--data-dir", cluster(t).Dir)
	return testcluster.Command{Program: testcluster.Binary("slipway"), Args: args, Stdin: stdin}.Run(t.Context())
}

func addUser(t *testing.T) string {
	t.Helper()
	name := "user-" + rand.String(6)
	if _, err := userCommand(t, password+"\n", "add", name, "--password-stdin"); err != nil {
		t.Fatal(err)
	}
	return name
}

func loggedIn(t *testing.T) (string, *testcluster.Project) {
	t.Helper()
	name, session := addUser(t), cluster(t).Session(t)
	session.OC("login", "-u", name, "-p", password)
	return name, session
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func awaitEnd(t *testing.T, session *testcluster.Project, token string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if _, err := session.TryOC("--token", token, "whoami"); err == nil || !strings.Contains(err.Error(), "Unauthorized") {
			return fmt.Errorf("the token gives %s", fmt.Sprint(err))
		}
		return nil
	})
}

func TestLoginAndLogout(t *testing.T) {
	for name, program := range map[string]string{"oc": "oc", "slipway": testcluster.Binary("slipway")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user, session := addUser(t), cluster(t).Session(t)
			run := func(args ...string) string {
				t.Helper()
				out, err := session.Command(program, args...).Run(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				return strings.TrimSpace(out)
			}
			if _, err := session.Command(program, "login", "-u", user, "-p", "wrong").Run(t.Context()); err == nil {
				t.Error("a wrong password was accepted")
			}
			run("login", "-u", user, "-p", password)
			token := run("whoami", "-t")
			if err := os.Remove(session.Kubeconfig); err != nil {
				t.Fatal(err)
			}
			run("login", cluster(t).Config.Host, "--certificate-authority", filepath.Join(cluster(t).Dir, "pki/admin/ca.crt"), "--token", token)
			if got := run("whoami"); got != user {
				t.Errorf("whoami says %q", got)
			}
			stored := cluster(t).Session(t).OC("get", "oauthaccesstokens", "--field-selector=userName="+user, "-o", "yaml")
			if !strings.Contains(stored, user) || strings.Contains(stored, strings.TrimPrefix(token, "sha256~")) {
				t.Errorf("the token must be stored, as a hash alone:\n%s", stored)
			}
			run("logout")
			awaitEnd(t, session, token)
		})
	}
}

func TestChangingAnAccountEndsItsTokens(t *testing.T) {
	for _, change := range [][]string{{"remove"}, {"passwd", "--password-stdin"}} {
		t.Run(change[0], func(t *testing.T) {
			t.Parallel()
			user, session := loggedIn(t)
			token := strings.TrimSpace(session.OC("whoami", "-t"))
			if _, err := userCommand(t, "another password", append(change, user)...); err != nil {
				t.Fatal(err)
			}
			awaitEnd(t, session, token)
			if _, err := session.TryOC("login", "-u", user, "-p", "another password"); (err == nil) != (change[0] == "passwd") {
				t.Errorf("logging in afterwards: %v", err)
			}
		})
	}
}

func TestGuessingLocksNobodyOut(t *testing.T) {
	t.Parallel()
	user, session := addUser(t), cluster(t).Session(t)
	for range 7 {
		_, err := session.Command(testcluster.Binary("slipway"), "login", "-u", user, "-p", "a guess").Run(t.Context())
		fails(t, err, "password is wrong")
	}
	session.OC("login", "-u", user, "-p", password)
}

func TestAccountCommands(t *testing.T) {
	t.Parallel()
	user := addUser(t)
	_, err := userCommand(t, password, "add", user, "--password-stdin")
	fails(t, err, "already exists")
	_, err = userCommand(t, password, "add", "system:admin", "--password-stdin")
	fails(t, err, "not a user name")
	_, err = userCommand(t, password, "add", strings.Repeat("n", 129), "--password-stdin")
	fails(t, err, "not a user name")
	_, err = userCommand(t, "short", "add", "shorty", "--password-stdin")
	fails(t, err, "8 to 72")
	_, err = userCommand(t, "", "remove", "nobody")
	fails(t, err, "does not exist")

	hash, _ := htpasswd.Hash(password)
	hash = "$2y" + hash[3:] // As htpasswd -B writes it.
	importing := func(content string) error {
		file := filepath.Join(t.TempDir(), "users")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := userCommand(t, "", "import", file)
		return err
	}
	fails(t, importing("left-out:"+hash+"\nold:$apr1$salt$digest\n"), "line 2: the hash of old is not bcrypt")
	fails(t, importing("left-out:"+hash+"\n"+user+":"+hash), "--overwrite")
	if err := importing("\ufeff# the team\r\nimported:" + hash + "\r\n"); err != nil {
		t.Fatal(err)
	}
	cluster(t).Session(t).OC("login", "-u", "imported", "-p", password)
	if list, err := userCommand(t, "", "list"); !strings.Contains(list, "developer\nimported\n") || strings.Contains(list, "left-out") {
		t.Errorf("the users are %q, %v", list, err)
	}
}

func TestFirstPasswordIsShownOnce(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	shown := regexp.MustCompile(`developer with the password (\w+)`)
	first := shown.FindStringSubmatch(c.Greeting)
	if first == nil {
		t.Fatalf("up says:\n%s", c.Greeting)
	}
	if _, err := c.Run("down"); err != nil {
		t.Fatal(err)
	}
	if c.Up(t); shown.MatchString(c.Greeting) {
		t.Errorf("the second up says:\n%s", c.Greeting)
	}
	c.Session(t).OC("login", "-u", "developer", "-p", first[1])
}

func TestWallsBetweenProjects(t *testing.T) {
	t.Parallel()
	_, owner := loggedIn(t)
	guestName, guest := loggedIn(t)
	project := "test-" + rand.String(8)
	owner.OC("new-project", project)
	if strings.Contains(guest.OC("get", "projects"), project) {
		t.Error("a stranger sees the project")
	}
	_, err := guest.TryOC("-n", project, "get", "dc")
	fails(t, err, "Forbidden")
	_, err = guest.TryOC("get", "oauthaccesstokens")
	fails(t, err, "Forbidden")

	owner.OC("policy", "add-role-to-user", "view", guestName)
	testcluster.Eventually(t, func() error {
		if listed, err := guest.TryOC("get", "projects"); !strings.Contains(listed, project) {
			return fmt.Errorf("the guest sees %q, %s", listed, fmt.Sprint(err))
		}
		return nil
	})

	// Every kind that the platform serves in a project has its place in the three roles.
	admin := cluster(t).Session(t)
	var ours []string
	for resource := range strings.FieldsSeq(admin.OC("api-resources", "--namespaced", "--verbs=list,delete", "-o", "name")) {
		if strings.HasSuffix(resource, ".openshift.io") && !strings.Contains(resource, ".operator.") || strings.HasSuffix(resource, ".servicecatalog.k8s.io") {
			ours = append(ours, resource)
		}
	}
	owner.OC("get", strings.Join(ours, ","))
	for _, resource := range ours {
		if _, err := guest.TryOC("-n", project, "auth", "can-i", "list", resource); err != nil && !strings.Contains(resource, ".authorization.") {
			t.Errorf("view cannot list %s", resource)
		}
		if _, err := guest.TryOC("-n", project, "auth", "can-i", "delete", resource); err == nil {
			t.Errorf("view can delete %s", resource)
		}
	}
}

func TestTokensExpire(t *testing.T) {
	t.Parallel()
	user, session := loggedIn(t)
	if groups := session.OC("auth", "whoami"); !strings.Contains(groups, "system:authenticated:oauth") {
		t.Errorf("the user is:\n%s", groups)
	}
	token, admin := strings.TrimSpace(session.OC("whoami", "-t")), cluster(t).Session(t)
	stored := admin.OC("get", "oauthaccesstokens", "--field-selector=userName="+user, "-o", "jsonpath={.items[0].metadata.name} {.items[0].expiresIn}")
	name, lifetime, _ := strings.Cut(stored, " ")
	if lifetime != "86400" {
		t.Errorf("a token lasts %s s", lifetime)
	}
	admin.OC("patch", "oauthaccesstoken", name, "-p", `{"expiresIn": 1}`)
	awaitEnd(t, session, token)
}
