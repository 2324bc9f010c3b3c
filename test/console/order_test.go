package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/browser"
)

const (
	schema = `{"type": "object", "required": ["database", "password"], "properties": {
		"database": {"type": "string", "title": "Database name", "default": "shop", "pattern": "^[a-z]+$"},
		"password": {"type": "string", "title": "Password", "description": "For the database's owner."},
		"version": {"type": "string", "title": "Version", "enum": ["10", "11"], "default": "11"},
		"connections": {"type": "integer", "title": "Connections", "maximum": 100, "default": 20},
		"backups": {"type": "boolean", "title": "Make backups", "default": false},
		"bucket": {"type": "string", "title": "Bucket"},
		"legacy": {"type": "string", "title": "Legacy mode", "default": "strict"}}}`
	layout = `{"service_instance": {"create": {"openshift_form_definition": [
		"database", "password", "version", {"key": "legacy", "condition": "model[\"version\"] == \"10\""}, "connections",
		{"type": "fieldset", "title": "Backups", "items": ["backups", {"key": "bucket", "required": true, "condition": "model[\"backups\"]"}]}]}}}`
)

// offer registers a scripted broker of a kind, and waits for its catalog.
func offer(t *testing.T, apply func(stdin string, args ...string) string, kind string, services ...osb.Service) *osbtest.Broker {
	broker := osbtest.New(services...)
	var made atomic.Int64
	broker.Binding = func(*osb.BindRequest) osb.Binding {
		return osb.Binding{Credentials: map[string]any{"DB_USER": "app", "DB_PASSWORD": fmt.Sprint("s3cret-of-the-binding-", made.Add(1))}}
	}
	if kind == "ServiceBroker" { // A project's own broker may not be on the loopback unless that is allowed.
		egress := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "slipway-system", Name: "tenant-egress"}, Data: map[string]string{"allow": "127.0.0.1"}}
		if err := cluster(t).Client.Create(t.Context(), egress); client.IgnoreAlreadyExists(err) != nil {
			t.Fatal(err)
		}
	}
	server := httptest.NewServer(broker)
	t.Cleanup(server.Close)
	apply(fmt.Sprintf(`{"apiVersion": "servicecatalog.k8s.io/v1beta1", "kind": %q, "metadata": {"name": "scripted"}, "spec": {"url": %q}}`,
		kind, server.URL), "create", "-f", "-")
	apply("", "wait", kind+"/scripted", "--for=condition=Ready", "--timeout=3m")
	return broker
}

func TestTheCatalogAndItsForms(t *testing.T) {
	t.Parallel()
	b, admin := inNewProject(t, "ann", "shop")
	database, odd := osbtest.Service("mariadb", "dev", "prod"), osbtest.Service("odd", "only")
	database.Tags, database.Metadata = []string{"database"}, map[string]any{"displayName": "MariaDB", "documentationUrl": "https://docs.test/"}
	for i := range database.Plans {
		database.Plans[i].Schemas.Instance.Create.Parameters = json.RawMessage(schema)
		database.Plans[i].Schemas.Instance.Update.Parameters = json.RawMessage(schema)
		database.Plans[i].Metadata = map[string]any{"schemas": json.RawMessage(layout), "bullets": []string{fmt.Sprint(i+1, " GiB of memory")}}
	}
	odd.Description, odd.Metadata = markup, map[string]any{"documentationUrl": "javascript:void(0)"}
	b.LooksRight("overview-empty")
	b.Click("#order")
	broker := offer(t, admin.OCWithInput, "ClusterServiceBroker", database, odd)
	b.Sees("#services", "MariaDB", markup)
	b.LooksRight("catalog")

	b.Press("/")
	b.Focuses("#q")
	b.Fill("#q", "odd")
	b.Until(`$("[data-class=odd]") && !$("[data-class=mariadb]")`)
	b.Press("ity")
	b.Sees("#services", "No service matches")
	b.LooksRight("catalog-empty")
	b.Fill("#q", "")
	b.Click("[data-class=odd]")
	b.Sees("main", markup)
	b.Lacks("javascript:")
	b.Open("/projects/shop/catalog")
	b.Click(`.chips a[href$="category=database"]`)
	b.Until(`!$("[data-class=odd]")`)
	b.Click("[data-class=mariadb]")

	b.Until(`$("#p-database").value == "shop" && !$("#p-legacy").checkVisibility() && !$("#p-bucket").checkVisibility()`)
	b.LooksRight("order")
	b.Fill("#name", "db")
	b.Fill("#p-database", "Not Valid")
	b.Fill("#p-connections", "500")
	b.Fill("#p-backups", "true")
	b.Click("#submit")
	b.Sees("#field-p-database", "must match ^[a-z]+$")
	b.Sees("#field-p-connections", "at most 100")
	b.Sees("#field-p-password", "required")
	b.Sees("#field-p-bucket", "required")
	b.Focuses("#p-database")
	b.LooksRight("order-refused")

	// What was typed outlasts a look at another plan.
	b.Fill("#p-database", "orders")
	b.Click("[data-plan=prod]")
	b.Sees(".plan[aria-current]", "prod")
	b.Click("[data-plan=dev]")
	b.Sees(".plan[aria-current]", "dev")
	b.Fill("#p-connections", "50")
	b.Fill("#p-bucket", "nightly")
	b.Fill("#p-password", "owners-password")
	answer := make(chan struct{})
	broker.Script(osbtest.Provision, osbtest.Reply{Status: http.StatusBadRequest, Body: `{"description": "no disk"}`}, osbtest.Reply{Hold: answer})
	b.Click("#submit")
	b.Sees("#summary", "Failed", "no disk")
	b.Click("#retry")
	b.Sees("#summary", "In progress")
	b.Click("#history summary")
	close(answer)
	b.Sees("#summary", "Ready", "Plan dev")
	b.Sees("#history", "Succeeded", "no disk") // What was opened stays open.
	received := func(want string) {
		t.Helper()
		id := admin.OC("get", "serviceinstance/db", "-o", "jsonpath={.spec.externalID}")
		if got := fmt.Sprint(broker.Instances()[id].Parameters); got != want {
			t.Errorf("the broker has %s, want %s", got, want)
		}
	}
	received("map[backups:true bucket:nightly connections:50 database:orders password:owners-password version:11]")
	// Nothing in the name "bucket" says that its value is secret.
	if stored := admin.OC("get", "serviceinstances", "-o", "json"); strings.Contains(stored, "owners-password") || strings.Contains(stored, "nightly") {
		t.Errorf("what was typed is in the instance:\n%s", stored)
	}
	b.Lacks("nightly")

	b.Sees("#bindings", "Not used by an app", "Show credentials")
	b.Lacks("s3cret")
	b.TabTo(".reveal")
	b.Press(browser.Enter)
	b.Sees("#bindings", "s3cret-of-the-binding")
	b.Focuses("[id^=reveal-]")
	b.LooksRight("instance-revealed")
	b.Press(browser.Escape)
	b.Sees("#bindings", "Show credentials")
	b.Lacks("s3cret")

	b.Click("#change")
	b.Until(`$("#p-connections").value == "50"`)
	b.Fill("#p-connections", "60")
	b.Click("#submit")
	b.Sees("#history", "Update")
	b.Click("#show-settings")
	b.Sees("#settings", "60", "nightly")
	received("map[backups:true bucket:nightly connections:60 database:orders password:owners-password version:11]")

	b.Open("/projects/shop/catalog")
	b.Click("[data-class=mariadb]")
	b.Fill("#name", "db")
	b.Fill("#p-password", "another")
	b.Click("#submit")
	b.Sees("#field-name", "already has a service")
	if secrets := admin.OC("get", "secrets", "-o", "name"); strings.Count(secrets, "-parameters-") != 1 {
		t.Errorf("a refused order left its Secret:\n%s", secrets)
	}
}
