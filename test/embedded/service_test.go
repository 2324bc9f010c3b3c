//go:build linux

package embedded

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-project/slipway/test/testcluster"
)

func TestAServiceKeepsItsFirstPasswordsOutOfTheJournal(t *testing.T) {
	besideOneOtherCluster(t)
	c := &testcluster.Cluster{Dir: filepath.Join(t.TempDir(), "data")}
	c.Kubeconfig = filepath.Join(c.Dir, "kubeconfig")
	t.Cleanup(func() { _, _ = c.Run("down", "--purge") })

	// systemd names the journal by the device and inode of the service's output.
	journal, err := os.Create(filepath.Join(t.TempDir(), "journal"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = journal.Close() }()
	var stream syscall.Stat_t
	if err := syscall.Stat(journal.Name(), &stream); err != nil {
		t.Fatal(err)
	}
	cmd := up(c.Dir, "--no-node", "--openshift-version=4.17.3")
	cmd.Stdout, cmd.Stderr, cmd.Env = journal, journal, append(os.Environ(), fmt.Sprintf("JOURNAL_STREAM=%d:%d", stream.Dev, stream.Ino))
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v: %s", err, read(t, journal.Name()))
	}

	file, logged := filepath.Join(c.Dir, "first-passwords"), read(t, journal.Name())
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(logged, file) {
		t.Fatalf("the file of passwords is %v (%v), and the journal says:\n%s", info, err, logged)
	}
	for user, administers := range map[string]string{"developer": "no", "kubeadmin": "yes"} {
		password := regexp.MustCompile(user + ` with the password (\S+)`).FindStringSubmatch(read(t, file))
		if password == nil || strings.Contains(logged, password[1]) {
			t.Fatalf("%s's password is %v, and the journal says:\n%s", user, password, logged)
		}
		p := c.Session(t)
		awaitOutput(t, p, "Login successful", "login", "-u", user, "-p", password[1])
		awaitOutput(t, p, administers, "auth", "can-i", "*", "*", "--all-namespaces")
	}

	awaitOutput(t, c.Session(t), "4.17.3", "get", "clusterversion/version", "-o", "jsonpath={.status.desired.version}")
}

func TestASlowCommandPrintsNoStackTrace(t *testing.T) {
	t.Parallel()
	const group = `{"groupVersion": "project.openshift.io/v1", "version": "v1"}`
	answers := map[string]string{
		"/api":  `{"kind": "APIVersions", "versions": []}`,
		"/apis": `{"kind": "APIGroupList", "groups": [{"name": "project.openshift.io", "versions": [` + group + `], "preferredVersion": ` + group + `}]}`,
		"/apis/project.openshift.io/v1": `{"kind": "APIResourceList", "groupVersion": "project.openshift.io/v1",
			"resources": [{"name": "projects", "kind": "Project", "verbs": ["list"]}]}`,
		"/apis/project.openshift.io/v1/projects": `{"apiVersion": "project.openshift.io/v1", "kind": "ProjectList", "items": [{"metadata": {"name": "patience"}}]}`,
	}
	stall := sync.OnceFunc(func() { <-time.After(31 * time.Second) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stall()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, answers[r.URL.Path])
	}))
	defer server.Close()

	stdout, stderr, err := testcluster.Command{
		Program: testcluster.Binary("slipway"), Args: []string{"projects", "--server=" + server.URL, "--request-timeout=5m"},
		Env: []string{"KUBECONFIG=" + os.DevNull, "KUBECACHEDIR=" + t.TempDir()},
	}.Outputs(t.Context())
	if err != nil || stderr != "" || !strings.Contains(stdout, "patience") {
		t.Errorf("the command gives %v, prints %q, and complains %q", err, stdout, stderr)
	}
}
