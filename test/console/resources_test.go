package console

import (
	"strings"
	"testing"
)

func TestMembersResourcesAndYAML(t *testing.T) {
	t.Parallel()
	b, admin := inNewProject(t, "meg", "things")

	b.Click(`.tabs [href$="/members"]`)
	b.Click("[data-member=meg] button")
	b.Sees("#refusal", "only admin")
	b.Fill("#member", "ned")
	b.Fill("#role", "edit")
	b.Click("#add")
	b.Sees("[data-member=ned]", "User", "edit")
	eventuallyPrints(t, admin, "yes\n", "auth", "can-i", "create", "pods", "--as=ned")
	b.LooksRight("members")
	b.Click("[data-member=ned] button")
	b.Until(`$("[data-member=meg]") && !$("[data-member=ned]")`)
	if bindings := admin.OC("get", "rolebindings", "-o", "wide"); strings.Contains(bindings, "ClusterRole/edit") {
		t.Errorf("a binding is left:\n%s", bindings)
	}

	admin.OC("create", "service", "clusterip", "api", "--tcp=80:8080")
	b.Click(`.tabs [href$="/resources"]`)
	for kind, fields := range map[string]map[string]string{
		"secret": {"#key": "token", "#value": "hush-hush"}, "configmap": {"#key": "motd", "#value": "\n" + markup},
		"claim": {"#size": "2Gi"}, "route": {"#target": "api:80", "#path": "/v1"},
	} {
		b.Click("#new-" + kind)
		b.Fill("#name", "mine")
		for selector, value := range fields {
			b.Fill(selector, value)
		}
		b.Click("#submit")
		b.Sees("#"+kind+"-mine", "mine")
	}
	b.Sees("main", "2Gi", "mine-things.apps.localhost", "/v1")
	b.LooksRight("resources")

	b.Click("#secret-mine a")
	b.Sees("#entries", "token")
	b.Lacks("hush")
	b.Fill("#key", "token")
	b.Fill("#value", "two\nlines")
	b.Click("#set")
	b.Sees("main", "Replace token?")
	b.Click("#confirm")
	b.Click("#reveal")
	b.Until(`$("#entry-token pre").textContent == "two\nlines"`)
	b.LooksRight("secret")
	b.Click("#delete")
	b.Sees("#gone", "Secret mine")
	b.Click("#confirm")
	b.Until(`$("#secrets") && !$("#secret-mine")`)

	// An edit keeps what someone else changed meanwhile, and is refused if that is the same field.
	edit := func(old, with string) { b.Fill("#text", strings.Replace(b.Read(`$("#text").value`), old, with, 1)) }
	b.Click("#configmap-mine a")
	b.Sees("#entries", markup)
	b.Click("#yaml")
	edit("data:\n", "data:\n  colour: blue\n")
	admin.OC("set", "data", "configmap/mine", "size=large")
	b.Click("#save")
	b.Sees("#entries", "blue", "large")
	eventuallyPrints(t, admin, "\n"+markup, "get", "configmap/mine", "-o", "jsonpath={.data.motd}")

	b.Click("#yaml")
	edit("blue", "green")
	admin.OC("set", "data", "configmap/mine", "colour=red")
	b.Click("#save")
	b.Sees("#refusal", "Nothing was saved", "data.colour")
	b.Sees("#current", "colour: red")
	b.Until(`$("#text").value.includes("colour: green")`)
	b.LooksRight("yaml-conflict")
	eventuallyPrints(t, admin, "red", "get", "configmap/mine", "-o", "jsonpath={.data.colour}")

	// Any object has its YAML, whatever its name.
	b.Click(`.tabs [href$="/resources"]`)
	b.Click("#all")
	b.LooksRight("objects")
	b.Click(`#kind-RoleBinding [href$="image-pullers"]`)
	b.Until(`$("#text").value.includes("kind: RoleBinding")`)
	b.Open("/projects/things/objects/routes.route.openshift.io/mine")
	edit("path: /v1", "path: /v2")
	b.LooksRight("yaml")
	b.Click("#save")
	b.Sees("#route-mine", "/v2")
}
