package console

import (
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/browser"
)

// The selector of wide also matches the pods of narrow.
const everyKind = `
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: wide}
  spec:
    selector: {matchLabels: {app: shop}}
    template:
      metadata: {labels: {app: shop}}
      spec:
        containers: [{name: c, image: "c:1", env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: keys, key: token}}}]}]
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: narrow}
  spec:
    replicas: 2
    selector: {matchLabels: {app: shop, tier: narrow}}
    template: {metadata: {labels: {app: shop, tier: narrow}}, spec: &pod {containers: [{name: c, image: "c:1"}]}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: crash}
  spec:
    selector: {matchLabels: {app: crash}}
    template: {metadata: {labels: {app: crash}}, spec: {<<: *pod, schedulerName: crash}}
- apiVersion: apps.openshift.io/v1
  kind: DeploymentConfig
  metadata: {name: manual}
  spec: {replicas: 1, triggers: [], template: {metadata: {labels: {app: manual}}, spec: *pod}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: store}
  spec: {selector: {matchLabels: {app: store}}, template: {metadata: {labels: {app: store}}, spec: *pod}}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent}
  spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}}, spec: *pod}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: &job {template: {spec: {<<: *pod, restartPolicy: Never}}}}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: leap}, spec: {schedule: "0 0 29 2 *", suspend: true, jobTemplate: {spec: *job}}}
- {apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: *pod}
- {apiVersion: v1, kind: Service, metadata: {name: store}, spec: {selector: {app: store}, ports: [{port: 6379}]}}
- {apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {token: hush}}
`

func TestEveryKindOfWorkloadIsShownTruthfully(t *testing.T) {
	t.Parallel()
	b, admin := inNewProject(t, "wes", "kinds")
	admin.OCWithInput(everyKind, "create", "-f", "-")
	for id, texts := range map[string][]string{
		"deployments-wide": {"Running", "1 pod"}, "deployments-narrow": {"Running", "2 pods"},
		"deployments-crash":  {"Crashing", `container "c" is in a crash loop (exit code 137, OOMKilled)`},
		"statefulsets-store": {"Running", "store:6379"}, "daemonsets-agent": {"Daemon set"}, "jobs-once": {"Running", "1 pod"},
		"cronjobs-leap": {"Suspended"}, "pods-bare": {"Ready"}, "configs-manual": {"not rolled out"},
	} {
		b.Sees("#"+id, texts...)
	}
	b.Sees("main", "9 apps", "1 app in trouble")
	b.LooksRight("overview-kinds")
	b.Press("/")
	b.Focuses("#q")
	b.Fill("#q", "crashing")
	b.Until(`$("#deployments-crash") && !$("#pods-bare")`)
	b.Click("#deployments-crash .app")
	b.Sees("#summary", "Crashing", "exit code 137")
	b.Click("#pods a")
	b.Sees("#containers", "Restarts: 3", "OOMKilled")
	b.Click("#app")
	b.LooksRight("app-crashing")

	// A config with no trigger says that a change waits, and offers to roll it out.
	b.Open("/projects/kinds/configs/manual")
	b.Click("#notice-rollout button")
	b.Sees("#summary", "Revision 1", "Running")
	b.Until(`!$("#notice-rollout")`)
	b.Fill("input[name=variable]", "NOT=VALID")
	b.Fill("input[name=value]", markup)
	b.Click(".set")
	b.Sees("#refusal", "NOT=VALID")
	b.Sees("#live", "Live")
	b.Fill("input[name=variable]", "COLOR")
	b.Click(".set")
	b.Sees("main", "COLOR="+markup, "Revision 1", "changes that are not rolled out")
	b.LooksRight("app-untriggered")
	b.Click("#notice-rollout button")
	b.Sees("#summary", "Revision 2", "Running")
	b.Until(`!$("#notice-rollout")`)

	b.Open("/projects/kinds/cronjobs/leap")
	b.Click("#rollout")
	b.Sees("main", "Runs", "leap-")
	b.Sees("#pods", "leap-", "Ready")

	// A reference to a Secret is replaced only after a question.
	b.Open("/projects/kinds/deployments/wide")
	replace := func() {
		b.Fill("input[name=variable]", "TOKEN")
		b.Fill("input[name=value]", "typed")
		b.Click(".set")
		b.Sees("main", "Replace TOKEN?", "key token of Secret keys")
	}
	replace()
	b.Click("#cancel")
	b.Sees("main", "TOKEN=from key token of Secret keys", "Revision 1")
	replace()
	b.Click("#confirm")
	b.Sees("main", "TOKEN=typed", "Revision 2", "Running")
	b.Click("#rollout")
	b.Sees("#summary", "Revision 3", "Running")
	b.Click("button[name=unset]")
	b.Sees("main", "Revision 4", "No variables are set")
	b.Fill("#replicas", "0")
	b.Click("#scale")
	b.Sees("#summary", "Scaled to zero")
	b.Sees("#pods", "None is running")

	// The list has all that goes, and none of the pods that the selector merely matches.
	admin.OCWithInput(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owned", "ownerReferences": [{"apiVersion": "apps/v1",
		"kind": "Deployment", "name": "wide", "uid": "`+admin.OC("get", "deployment/wide", "-o", "jsonpath={.metadata.uid}")+`"}]}}`, "create", "-f", "-")
	b.Click("#delete")
	b.Sees("#gone", "Deployment wide", "ConfigMap owned", "ReplicaSet wide-")
	b.Until(`$("#gone").children.length == 3`)
	b.LooksRight("delete-app")
	b.Click("#confirm")
	b.Sees("main", "8 apps")

	viewerIsOfferedNothing(t, b, admin.OC)

	b.LogIn("wes")
	b.Open("/projects/kinds/delete")
	b.Sees("#gone", "Deployment", "narrow", "StatefulSet store", "CronJob leap", "keys", "Service store", "bare", "ServiceAccount")
	b.LooksRight("delete-project")
	b.Click("#confirm")
	b.Sees("#projects", "You have no projects yet")
}

// crawl follows every link of a project, but into only one object of each kind. It gives what is amiss.
const crawl = `(window.amiss ??= (async () => {
	const [queue, seen, amiss] = [[location.href], new Set(), []];
	for (const address of queue) {
		const response = await fetch(address, {headers: {"Slipway-Session": localStorage["Slipway-Session"]}});
		const page = new DOMParser().parseFromString(await response.text(), "text/html");
		if (!response.ok && response.status != 404) amiss.push(address + " gives " + response.status);
		for (const button of page.querySelectorAll("main button, main .danger")) amiss.push(address + " offers " + button.textContent);
		for (const link of page.querySelectorAll("a[href]")) {
			const next = new URL(link.getAttribute("href"), address);
			const kind = next.pathname.replace(/(\/(objects|data)\/[^/]+)\/.*/, "$1");
			if (next.pathname.startsWith(location.pathname) && !seen.has(kind)) seen.add(kind), queue.push(next.href);
		}
	}
	window.amiss = queue.length + " pages " + amiss.join("\n");
})())`

func viewerIsOfferedNothing(t *testing.T, b *browser.Browser, oc func(...string) string) {
	t.Helper()
	browser.AddUser(t, cluster(t), "vic")
	oc("policy", "add-role-to-user", "view", "vic")
	oc("create", "-f", "testdata/for-viewers.yaml")
	b.LogIn("vic")
	b.Click("#project-kinds")
	b.Sees("main", "8 apps")
	if count, amiss, _ := strings.Cut(b.Read(crawl), " pages "); len(count) < 2 || amiss != "" {
		t.Errorf("among %s pages of a viewer:\n%s", count, amiss)
	}

	b.Open("/projects/kinds/add/yaml")
	b.Sees("h1", "You do not have access")
}
