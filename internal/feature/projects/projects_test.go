package projects_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	projectv1 "github.com/openshift/api/project/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/scheme"
	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

// user is an ordinary user's oc.
type user struct {
	*testcluster.Project

	t    *testing.T
	name string
}

const loggedIn = "system:authenticated:oauth"

func newUser(t *testing.T, groups ...string) user {
	t.Helper()
	u := user{Project: cluster(t).Session(t), t: t, name: unique()}
	config, err := clientcmd.LoadFromFile(u.Kubeconfig)
	must(t, err)
	for _, auth := range config.AuthInfos {
		auth.Impersonate, auth.ImpersonateGroups = u.name, groups
	}
	must(t, clientcmd.WriteToFile(*config, u.Kubeconfig))
	return u
}

func unique() string { return "p-" + rand.String(8) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newProject leaves the user's kubeconfig alone, which oc would rewrite without the impersonation.
func (u user) newProject(args ...string) string {
	name := unique()
	u.OC(append([]string{"new-project", name, "--skip-config-write"}, args...)...)
	return name
}

func (u user) refused(want string, args ...string) {
	u.t.Helper()
	if out, err := u.TryOC(args...); err == nil || !strings.Contains(err.Error(), want) {
		u.t.Errorf("oc %v gave %q and %v, want an error with %q", args, out, err, want)
	}
}

func (u user) awaitProjects(want string) {
	u.t.Helper()
	testcluster.Eventually(u.t, func() error {
		if got := u.OC("get", "projects", "-o", "jsonpath={.items[*].metadata.name}"); got != want {
			return fmt.Errorf("sees %q, want %q", got, want)
		}
		return nil
	})
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got = strings.Join(strings.Fields(got), " "); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOCCreatesSwitchesAndListsProjects(t *testing.T) {
	t.Parallel()
	oc, first, second := cluster(t).Session(t), unique(), unique()
	oc.OC("new-project", first, "--display-name=The Shop")
	oc.OC("new-project", second)
	expect(t, oc.OC("project", "-q"), second)
	oc.OC("project", first)
	if out := oc.OC("projects"); !strings.Contains(out, "* "+first+" - The Shop") || !strings.Contains(out, second) {
		t.Errorf("oc projects prints %s", out)
	}
	expect(t, oc.OC("get", "project", first), "NAME DISPLAY NAME STATUS "+first+" The Shop Active")
	user{Project: oc, t: t}.refused("does not exist", "project", unique())
}

func TestANewProjectIsReadyForItsAdminAndHiddenFromOthers(t *testing.T) {
	t.Parallel()
	owner, stranger := newUser(t, loggedIn), newUser(t, loggedIn)
	name := owner.newProject("--description=Sells things")
	expect(t, owner.OC("projects", "-q"), name)
	expect(t, owner.OC("get", "sa", "-n", name, "-o", "jsonpath={.items[*].metadata.name}"), "builder default deployer")
	expect(t, owner.OC("get", "project", name, "-o", `jsonpath={.metadata.annotations.openshift\.io/requester} {.metadata.annotations.openshift\.io/description}`),
		owner.name+" Sells things")
	owner.refused("Privileged containers are not allowed", "run", "root", "-n", name, "--image=none", "--privileged")

	expect(t, stranger.OC("get", "projects", "-o", "name"), "")
	stranger.refused("Forbidden", "get", "project", name)
	stranger.refused("Forbidden", "get", "project", unique())
	stranger.refused("Forbidden", "delete", "project", name)
	stranger.refused("Forbidden", "patch", "project", name, "-p", `{"metadata":{"annotations":{"openshift.io/description":"mine"}}}`)
	stranger.refused("already exists", "new-project", name)

	owner.OC("delete", "project", name, "--dry-run=server")
	expect(t, owner.OC("get", "project", name, "-o", "jsonpath={.status.phase}"), "Active")
	owner.OC("delete", "project", name)
	owner.awaitProjects("")
	cluster(t).Session(t).OC("wait", "--for=delete", "--timeout=3m", "namespace/"+name)
}

func TestRolesDecideWhatAMemberMayDo(t *testing.T) {
	t.Parallel()
	team := unique()
	owner, member := newUser(t, loggedIn), newUser(t, team)
	name := owner.newProject()
	owner.OC("policy", "add-role-to-group", "edit", team, "-n", name)
	member.awaitProjects(name)
	member.refused("only its admins can", "delete", "project", name)
	member.refused("only its admins can", "annotate", "--overwrite", "project", name, "openshift.io/display-name=Mine")

	owner.OC("annotate", "--overwrite", "project", name, "openshift.io/display-name=Ours")
	expect(t, member.OC("get", "projects", "--no-headers"), name+" Ours Active")
	const policy = "a cluster administrator can edit its namespace"
	owner.refused(policy, "label", "--overwrite", "project", name, "pod-security.kubernetes.io/enforce=privileged")
	owner.refused(policy, "label", "project", name, "pod-security.kubernetes.io/enforce-")
	owner.refused(policy, "annotate", "project", name, "scheduler.alpha.kubernetes.io/node-selector=")

	owner.OC("policy", "remove-role-from-group", "edit", team, "-n", name)
	member.awaitProjects("")
}

func TestBadRequestsAreRefusedClearly(t *testing.T) {
	t.Parallel()
	u := newUser(t, loggedIn)
	for _, name := range []string{"openshift", "openshift-x", "kube-x", "slipway-x"} {
		u.refused("reserved for the cluster", "new-project", name)
	}
	u.refused("lowercase RFC 1123 label", "new-project", "My_Project")
	u.refused("must be one line", "new-project", unique(), "--display-name=a\nb")
	newUser(t).refused("may not request a project", "new-project", unique())
	u.OCWithInput(`{"apiVersion":"project.openshift.io/v1","kind":"ProjectRequest","metadata":{"name":"kubernetes"}}`, "create", "--dry-run=server", "-f", "-")
	expect(t, u.OC("get", "projects", "-o", "name"), "")
}

func TestAnAdministratorAppliesAProject(t *testing.T) {
	t.Parallel()
	const manifest = `{"apiVersion":"project.openshift.io/v1","kind":"Project","metadata":{"name":%q,"labels":{"team":"a"},"annotations":{"openshift.io/display-name":%q}}}`
	oc := cluster(t).Session(t)
	for _, mode := range [][]string{nil, {"--server-side", "--force-conflicts"}} {
		name := unique()
		for _, title := range []string{"One", "Two"} {
			oc.OCWithInput(fmt.Sprintf(manifest, name, title), append([]string{"apply", "-f", "-"}, mode...)...)
			expect(t, oc.OC("get", "projects", "--no-headers", "-l", "team=a", "--field-selector=metadata.name="+name), name+" "+title+" Active")
		}
	}
	command := newUser(t, loggedIn).Command("oc", "create", "-f", "-")
	command.Stdin = fmt.Sprintf(manifest, unique(), "Mine")
	if _, err := command.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "Forbidden") {
		t.Errorf("an ordinary user's create gave %v", err)
	}
}

func TestAWatchFollowsMembership(t *testing.T) {
	t.Parallel()
	owner, guest := newUser(t, loggedIn), newUser(t)
	early, late := owner.newProject(), owner.newProject()
	config, err := clientcmd.BuildConfigFromFlags("", guest.Kubeconfig)
	must(t, err)
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme.All()})
	must(t, err)
	var list projectv1.ProjectList
	must(t, c.List(t.Context(), &list))
	owner.OC("policy", "add-role-to-user", "view", guest.name, "-n", early)
	w, err := c.Watch(t.Context(), &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion, TimeoutSeconds: new(int64(180))}})
	must(t, err)
	defer w.Stop()
	await := func(want watch.EventType, name string) {
		t.Helper()
		for event := range w.ResultChan() {
			project, ok := event.Object.(*projectv1.Project)
			if !ok || project.Name != early && project.Name != late {
				t.Fatalf("the guest was sent %v", event)
			}
			if event.Type == want && project.Name == name {
				return
			}
		}
		t.Fatalf("the watch ended before %s %s", want, name)
	}
	await(watch.Added, early)
	owner.newProject()
	owner.OC("policy", "add-role-to-user", "view", guest.name, "-n", late)
	await(watch.Added, late)
	owner.OC("annotate", "--overwrite", "project", late, "openshift.io/description=changed")
	await(watch.Modified, late)
	owner.OC("policy", "remove-role-from-user", "view", guest.name, "-n", late)
	await(watch.Deleted, late)
	owner.OC("delete", "project", early, "--wait=false")
	await(watch.Deleted, early)
}
