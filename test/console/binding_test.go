package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/browser"
	"github.com/slipway-project/slipway/test/testcluster"
)

func TestTheConsoleAndTheCLIShareTheirBindings(t *testing.T) {
	t.Parallel()
	b, admin := inNewProject(t, "dan", "blog")
	admin.OC("create", "deployment", "web", "--image=blog/web:1", "--port=8080", "--replicas=2")
	admin.OC("expose", "deployment/web")
	admin.OC("expose", "service/web")
	b.Sees("#deployments-web", "web-blog.apps.localhost", "Running", "2 pods")
	cache := osbtest.Service("cache", "big", "medium", "small")
	cache.Plans[0].Metadata = map[string]any{"updatesTo": []string{"medium"}}
	broker := offer(t, admin.OCWithInput, "ServiceBroker", cache)
	takes := func(secret string) {
		t.Helper()
		eventuallyPrints(t, admin, secret, "get", "deployment/web", "-o", "jsonpath={.spec.template.spec.containers[0].envFrom[*].secretRef.name}")
	}
	rollsOut := func(cause func()) {
		t.Helper()
		annotations := []string{"get", "deployment/web", "-o", "jsonpath={.spec.template.metadata.annotations}"}
		before := admin.OC(annotations...)
		cause()
		testcluster.Eventually(t, func() error {
			if admin.OC(annotations...) == before {
				return fmt.Errorf("the pod template still has %s", before)
			}
			return nil
		})
	}

	b.Click("#order")
	b.Sees("[data-class=cache]", "This project only")
	b.Click("[data-class=cache]")
	b.Fill("#app", "deployments/web")
	b.Click("#submit")
	b.Sees("#binding-cache-web", "Ready", "Used by web") // Its name says what is bound.
	takes("cache-web")

	// Only the plan that the present one can become is offered.
	b.Click("#change")
	b.Until(`$("[data-plan=medium]") && !$("[data-plan=small]")`)
	b.Click("[data-plan=medium]")
	b.Sees("#submit", "Change to medium")
	b.Click("#submit")
	b.Sees("#summary", "Ready", "Plan medium")

	// What the broker made for the service is shown with it, and not as an app.
	admin.OC("create", "deployment", "cache-server", "--image=cache:1")
	admin.OC("label", "deployment/cache-server", "slipway.io/service-instance="+admin.OC("get", "serviceinstance/cache", "-o", "jsonpath={.spec.externalID}"))
	b.Sees("#servers", "cache-server", "Running")
	b.Open("/projects/blog")
	b.Sees("main", "1 app · 1 service")
	b.Lacks("cache-server")

	// A variable that the binding supplies is not replaced without a question.
	b.Click("#deployments-web .app")
	b.Fill("input[name=variable]", "DB_PASSWORD")
	b.Click(".set")
	b.Sees("main", "Replace DB_PASSWORD?", "key DB_PASSWORD of Secret cache-web")
	b.Press(browser.Escape)

	// Revision 1 is from before the binding, which a rollback to it keeps.
	admin.OC("set", "env", "deployment/web", "LATER=yes")
	b.Sees("main", "LATER=yes")
	b.Click("button[name=revision][value='1']")
	b.Until(`$("#environment-web") && !$("#variable-web-LATER")`)
	b.Sees("main", "All of Secret cache-web")
	b.Sees("#connections", "cache", "Ready")
	takes("cache-web")

	rollsOut(func() { admin.Slipway("rotate", "cache-web", "--wait") })
	b.Open("/projects/blog/instances/cache?reveal=cache-web")
	b.Sees("#bindings", "s3cret-of-the-binding-2")
	admin.Slipway("unbind", "cache-web", "--wait")
	b.Sees("#bindings", "None yet")
	takes("")

	admin.Slipway("bind", "cache", "--name=by-cli", "--to=deployment/web")
	b.Sees("#binding-by-cli", "Ready", "Used by web")
	rollsOut(func() { b.Click("#rotate-by-cli") })
	b.Click("#reveal-by-cli")
	b.Sees("#bindings", "s3cret-of-the-binding-4")
	b.Click(".unbind")
	b.Sees("main", "ServiceBinding by-cli", "Secret by-cli", "are taken from web")
	b.Focuses("#cancel")
	b.Press(browser.Escape)
	b.Sees("#bindings", "Used by web")
	b.Click(".unbind")
	b.Click("#confirm")
	b.Sees("#bindings", "None yet")
	takes("")
	if held := broker.Bindings(); len(held) != 0 {
		t.Errorf("the broker holds %v", held)
	}
}

const intricate = `{"type": "object", "required": ["store"], "definitions": {"share": {"type": "number", "maximum": 1}}, "properties": {
	"share": {"$ref": "#/definitions/share"},
	"level": {"enum": [1, "1", true, null]},
	"limits": {"type": "object", "title": "Limits", "properties": {"rows": {"type": "integer"}, "note": {"type": "string"}}},
	"store": {"title": "Storage", "oneOf": [
		{"title": "Disk", "required": ["size"], "additionalProperties": false, "properties": {"size": {"type": "integer"}}},
		{"title": "Bucket", "required": ["url"], "additionalProperties": false, "properties": {"url": {"type": "string"}}}]}}}`

func TestOddSchemasAndFailuresCanBeMended(t *testing.T) {
	t.Parallel()
	b, admin := inNewProject(t, "fay", "mend")
	queue := osbtest.Service("queue", "broken", "rich")
	queue.Plans[0].Schemas.Instance.Create.Parameters = json.RawMessage(`{"$ref": "#/definitions/missing"}`)
	queue.Plans[1].Schemas.Instance.Create.Parameters = json.RawMessage(intricate)
	queue.Plans[1].Schemas.Binding.Create.Parameters = json.RawMessage(`{"properties": {"topic": {"type": "string"}}}`)
	broker := offer(t, admin.OCWithInput, "ServiceBroker", queue)
	sent := func(kind osbtest.Kind, want string) {
		t.Helper()
		var body struct{ Parameters json.RawMessage }
		requests := broker.Requests(kind)
		if err := json.Unmarshal(requests[len(requests)-1].Body, &body); err != nil || string(body.Parameters) != want {
			t.Errorf("the broker was sent %s, %v; want %s", body.Parameters, err, want)
		}
	}
	refusing := func(why string) osbtest.Reply {
		return osbtest.Reply{Status: http.StatusBadRequest, Body: fmt.Sprintf(`{"description": %q}`, why), Forever: true}
	}

	// A schema whose root is broken gives a message and a raw editor.
	b.Click("#order")
	b.Click("[data-class=queue]")
	b.Sees("#settings", "No form can be made")
	b.LooksRight("order-raw")
	b.Click("#bind") // Not at creation.
	b.Fill("#p", `{"depth": `)
	b.Click("#submit")
	b.Sees("#field-p", "not JSON")
	b.Fill("#p", `{"depth": 3}`)
	broker.Script(osbtest.Provision, refusing("too deep"))
	b.Click("#submit")
	b.Sees("#summary", "Failed", "too deep")
	sent(osbtest.Provision, `{"depth":3}`)
	b.LooksRight("instance-refused")

	// The failed order is corrected, here to a plan with an intricate schema.
	broker.Script(osbtest.Provision)
	b.Click("#change")
	b.Until(`JSON.parse($("#p").value).depth == 3`)
	b.Click("[data-plan=rich]")
	b.Fill("#p-share", ".5")
	b.Fill("#p-level", `"1"`)
	b.Fill("#p-limits-rows", "9007199254740993")
	b.Fill("#p-limits-note", " 007 ")
	b.Fill("#p-store", "1")
	b.Fill(`[id="p-store.1-size"]`, "5")
	b.Fill("#p-store", "2")
	b.Click("#submit")
	b.Sees(`[id="field-p-store.2-url"]`, "required")
	b.LooksRight("order-intricate")
	b.Fill(`[id="p-store.2-url"]`, "b://x")
	b.Click("#submit")
	b.Sees("#summary", "Ready", "Plan rich")
	sent(osbtest.Provision, `{"level":"1","limits":{"note":" 007 ","rows":9007199254740993},"share":0.5,"store":{"url":"b://x"}}`)

	// A failed binding is tried again, and then corrected.
	broker.Script(osbtest.Bind, refusing("no such topic"))
	b.Fill("#b-topic", "wrong")
	b.Click("#bind")
	b.Sees("#binding-queue", "Failed", "no such topic")
	broker.Script(osbtest.Bind, refusing("still none"))
	b.Click("#retry-queue")
	b.Sees("#binding-queue", "Failed", "still none")
	b.LooksRight("binding-failed")
	broker.Script(osbtest.Bind)
	b.Click("#correct-queue")
	b.Until(`$("#b-topic").value == "wrong"`)
	b.Fill("#b-topic", "right")
	b.Click("#submit")
	b.Sees("#binding-queue", "Ready")
	sent(osbtest.Bind, `{"topic":"right"}`)

	// What the broker will not let go of is abandoned.
	down := osbtest.Reply{Status: http.StatusInternalServerError, Body: `{"description": "down"}`, Forever: true}
	broker.Script(osbtest.Unbind, down)
	broker.Script(osbtest.Deprovision, down)
	b.Click(".unbind")
	b.Click("#confirm")
	b.Sees("#binding-queue", "Cannot delete yet")
	b.Click("#abandon-queue")
	b.Sees("main", "stay valid")
	b.Click("#confirm")
	b.Sees("#bindings", "None yet")
	b.Click("#delete")
	b.Sees("#gone", "ServiceInstance queue", "Secret queue-parameters-")
	b.Click("#confirm")
	b.Sees("#instance-queue", "Cannot delete yet")
	b.Click("#instance-queue")
	b.Click("#abandon")
	b.Click("#confirm")
	b.Sees("main", "No services yet")
	testcluster.Eventually(t, func() error {
		if left := admin.OC("get", "secrets", "-o", "name"); strings.Contains(left, "queue") {
			return fmt.Errorf("this is left:\n%s", left)
		}
		return nil
	})
}
