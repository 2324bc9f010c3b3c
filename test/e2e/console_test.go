package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/test/browser"
	"github.com/slipway-project/slipway/test/testcluster"
)

// consoleProject has a new user log in and make a project, to which it also turns the administrator's commands.
func consoleProject(t *testing.T, admin *testcluster.Project, user, project string) *browser.Browser {
	t.Helper()
	c := cluster(t)
	browser.AddUser(t, c, user)
	b := browser.New(t, c.Status(t).Console)
	b.Patience = 5 * time.Minute // Ansible is slow on a busy machine.
	b.LogIn(user)
	b.NewProject(project, "")
	t.Cleanup(func() {
		_ = c.Client.Delete(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: project}})
	})
	admin.OC("project", project)
	return b
}

// talker logs its colour, and then what is put in /tmp/say. With HOLD set, it is not ready until /tmp/go exists.
const talker = `
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: web
        image: %s
        command: [sh, -c, 'echo "the colour is ${COLOR:-none}" > /tmp/say; exec tail -f /tmp/say']
        readinessProbe: {periodSeconds: 1, timeoutSeconds: 10, exec: {command: [sh, -c, 'test -z "$HOLD" -o -e /tmp/go']}}
`

func TestTheConsoleFollowsARolloutAndItsLog(t *testing.T) {
	t.Parallel()
	p := cluster(t).Session(t)
	b := consoleProject(t, p, "rolf", "rollouts")
	p.OCWithInput(fmt.Sprintf(talker, cluster(t).Busybox(t)), "create", "-f", "-")
	b.Click("#configs-web .app")
	b.Sees("#log", "the colour is none")
	p.OC("exec", "dc/web", "--", "sh", "-c", "echo '<b>said later</b>' >> /tmp/say")
	b.Sees("#log", "the colour is none", "<b>said later</b>")

	p.OC("set", "env", "dc/web", "HOLD=yes", "COLOR=blue")
	b.Sees("#revision-web-2", "Rolling out", "0 of 1 pods")
	b.Sees("#revision-web-1", "Active", "1 of 1 pods")
	b.Sees("#log", "--> Rolling out web-2")
	b.LooksRight("app-rolling")
	awaitOutput(t, p, "Running", "get", "pods", "-l", "deployment=web-2")
	pod := p.OC("get", "pods", "-l", "deployment=web-2", "-o", "jsonpath={.items[0].metadata.name}")
	b.Click("#pod-" + pod + " a")
	b.Sees("#log", "the colour is blue")
	b.Click("#app")
	b.Sees("#log", "--> Rolling out web-2")
	p.OC("exec", pod, "--", "touch", "/tmp/go")
	b.Sees("#summary", "Running", "Revision 2")
	b.Sees("#log", "the colour is blue")

	b.Click("button[name=revision][value='1']")
	b.Sees("#summary", "Running", "Revision 3")
	b.Sees("#log", "the colour is none")
	b.Click("#rollout")
	b.Sees("#summary", "Running", "Revision 4")
	b.Fill("#replicas", "2")
	b.Click("#scale")
	b.Sees("#summary", "2 of 2 pods")
	b.Sees("#log", "the colour is none")
	b.LooksRight("app")

	b.Click("#delete")
	b.Sees("main", "ReplicationController web-1, web-2, web-3, web-4", "Pod web-")
	b.Click("#confirm")
	b.Sees("main", "No apps yet")
	p.OC("wait", "--for=delete", "--timeout=3m", "rc/web-4")
}

// climber asks for the node's privileges, in its user's project and in its own sandbox. It stores the answers, and fails.
const climber = `
- hosts: localhost
  gather_facts: false
  tasks:
  - name: Ask
    shell: |
      for place in {{ namespace }} "$POD_NAMESPACE"; do
        kubectl label --overwrite namespace "$place" pod-security.kubernetes.io/enforce=privileged
        kubectl run -n "$place" privileged --image=localhost/none --privileged
        kubectl run -n "$place" hostnetwork --image=localhost/none --overrides='{"spec": {"hostNetwork": true } }'
        kubectl run -n "$place" hostpath --image=localhost/none --overrides='{"spec": {"volumes": [{"name": "v", "hostPath": {"path": "/data"} }] } }'
      done >/tmp/answers 2>&1
      kubectl create configmap -n {{ namespace }} answers --from-file=/tmp/answers
  - name: Give up
    fail: {msg: "<b>nothing</b> was granted"}
`

func TestABundleGetsNoPrivilegesAndTheConsoleShowsItsFailure(t *testing.T) {
	t.Parallel()
	p, dir := withBaseImages(t), filepath.Join(t.TempDir(), "climber-apb")
	p.Slipway("bundle", "init", dir)
	if err := os.WriteFile(filepath.Join(dir, "playbooks/provision.yml"), []byte(climber), 0o600); err != nil {
		t.Fatal(err)
	}
	p.Slipway("bundle", "push", dir)
	b := consoleProject(t, p, "cleo", "climbing")
	b.Click("#order")
	b.Click("[data-class=localregistry-climber-apb]")
	b.Click("#bind") // Not at creation.
	b.Click("#submit")
	b.Sees("#summary", "Failed", "TASK [Give up]", "<b>nothing</b> was granted")
	b.LooksRight("instance-failed")

	answers := p.OC("get", "configmap/answers", "-o", "jsonpath={.data.answers}")
	if strings.Count(answers, "unable to validate against any security context constraint") != 6 || strings.Count(answers, `cannot patch resource "namespaces"`) != 2 {
		t.Errorf("the bundle was told:\n%s", answers)
	}

	// The same browser, as an administrator.
	b.Open("/admin")
	b.Sees("h1", "You do not have access")
	p.OC("adm", "policy", "add-cluster-role-to-user", "cluster-admin", "-z", "default")
	b.LogInWith(cluster(t).Token(t, "climbing", "default"))
	b.Click(`.tabs [href="/admin"]`)
	b.Sees("#operators", "kube-apiserver", "Available")
	b.Sees("#brokers", "ansible-service-broker", "Ready")
	image := testcluster.BusyboxImage(t, "echo a bundle with a broken spec")
	file, err := image.ConfigFile()
	if err != nil {
		t.Fatal(err)
	}
	config := file.Config
	config.Labels = apb.Labels([]byte("{version: 1.0, name: broken-apb, plans: [{name: a, parameters: [{name: p, type: colour}]}]}"))
	if image, err = mutate.Config(image, config); err != nil {
		t.Fatal(err)
	}
	cluster(t).PushImage(t, "openshift/broken-apb:latest", image)
	b.Sees("#skipped", "broken-apb", "colour")
	b.LooksRight("admin")
}
