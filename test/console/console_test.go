package console

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/testcluster"
	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
)

const (
	password = "a long enough password"
	markup   = `<img src=x id=injected>`
	schema   = `{"type": "object", "required": ["database", "password"], "properties": {
		"database": {"type": "string", "title": "Database name", "default": "shop", "pattern": "^[a-z]+$"},
		"password": {"type": "string", "title": "Password", "description": "For the database's owner."},
		"version": {"type": "string", "title": "Version", "enum": ["15", "16"], "default": "16"},
		"connections": {"type": "integer", "title": "Connections", "maximum": 100, "default": 20}}}`
	webApp = `{"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentConfig", "metadata": {"name": "web"}, "spec": {"replicas": 3,
		"template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "shop/web:1", "ports": [{"containerPort": 8080}]}]}}}}`
)

func addUser(t *testing.T, name string) {
	c := cluster(t)
	add := testcluster.Command{Program: testcluster.Binary("slipway"), Args: []string{"user", "add", name, "--password-stdin", "--data-dir", c.Dir}, Stdin: password}
	if _, err := add.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// offerPostgreSQL registers a scripted broker, whose other service has markup in its texts.
func offerPostgreSQL(t *testing.T) *osbtest.Broker {
	database, odd := osbtest.Service("postgresql", "dev", "prod"), osbtest.Service("odd", "only")
	database.Tags, database.Metadata = []string{"database"}, map[string]any{"displayName": "PostgreSQL"}
	for i := range database.Plans {
		database.Plans[i].Schemas.Instance.Create.Parameters = json.RawMessage(schema)
	}
	odd.Description, odd.Metadata = markup, map[string]any{"documentationUrl": "javascript:void(0)"}
	broker := osbtest.New(database, odd)
	broker.Binding = func(*osb.BindRequest) osb.Binding {
		return osb.Binding{Credentials: map[string]any{"DB_PASSWORD": "s3cret-of-the-binding"}}
	}
	server := httptest.NewServer(broker)
	t.Cleanup(server.Close)
	registration := &sc.ClusterServiceBroker{ObjectMeta: metav1.ObjectMeta{Name: "scripted"}}
	registration.Spec.URL = server.URL
	if err := cluster(t).Client.Create(t.Context(), registration); err != nil {
		t.Fatal(err)
	}
	cluster(t).Session(t).OC("wait", "clusterservicebroker/scripted", "--for=condition=Ready", "--timeout=3m")
	return broker
}

// playKubelet makes a project's pods ready. It ignores errors, as it looks again and again.
func playKubelet(t *testing.T, project string) {
	api := cluster(t).Client
	go wait.UntilWithContext(t.Context(), func(ctx context.Context) {
		var pods corev1.PodList
		_ = api.List(ctx, &pods, client.InNamespace(project), client.MatchingFields{"status.phase": "Pending"})
		for _, pod := range pods.Items {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			_ = api.Status().Update(ctx, &pod)
		}
	}, 200*time.Millisecond)
}

func TestOrderBindChangeAndDelete(t *testing.T) {
	c := cluster(t)
	broker, admin := offerPostgreSQL(t), c.Session(t)
	addUser(t, "ann")
	addUser(t, "bob")
	b := newBrowser(t, c.Status(t).Console)

	b.logIn("ann", "wrong")
	b.sees("main .problem", "the password is wrong")
	b.logIn("ann", password)
	b.sees("main", "You have no projects yet")
	b.lacks("Administration")
	b.fill("#name", "shop")
	b.click("#create")
	b.sees("main", "No apps yet")
	playKubelet(t, "shop")
	admin.OCWithInput(webApp, "create", "-n", "shop", "-f", "-")
	admin.OC("expose", "dc/web", "-n", "shop")
	admin.OC("expose", "service/web", "-n", "shop")
	b.sees(".flow", "http://web-shop.apps.localhost:", "Running", "3 pods")

	b.click("#order")
	b.fill("#q", "odd")
	b.click("#search")
	b.lacks("PostgreSQL")
	b.click(".tile")
	b.sees("main", markup)
	b.lacks("javascript:")
	b.open("/projects/shop/catalog?category=database&q=The+postgresql+service")
	b.click(".tile")
	b.fill("#name", "db")
	b.fill("#p-database", "Not Valid")
	b.fill("#p-connections", "500")
	b.click("#submit")
	b.sees("#p-database-note", "does not match")
	b.sees("#p-connections-note", "100")
	b.sees("#p-password-note", "required")
	b.looksRight("order")
	b.fill("#p-database", "orders")
	b.fill("#p-connections", "50")
	b.fill("#p-password[type=password]", "owners-password")
	answer := make(chan struct{})
	broker.Script(osbtest.Provision, osbtest.Reply{Status: http.StatusBadRequest, Body: `{"description": "The end of the log:\nno disk"}`}, osbtest.Reply{Hold: answer})
	b.click("#submit")
	b.sees("#summary", "Failed", "no disk")
	b.click("#retry")
	b.sees("#summary", "In progress")
	close(answer)
	b.sees("#summary", "Ready", "plan dev")
	for _, instance := range broker.Instances() {
		if got := fmt.Sprint(instance.Parameters); got != "map[connections:50 database:orders password:owners-password version:16]" {
			t.Errorf("the broker got %s", got)
		}
	}
	if strings.Contains(admin.OC("get", "serviceinstances", "-n", "shop", "-o", "json"), "owners-password") {
		t.Error("the password is in the instance")
	}

	b.sees("#bindings", "not used by an app", "Show credentials")
	b.lacks("s3cret")
	b.click(".reveal")
	b.sees("#bindings", "s3cret-of-the-binding")
	b.fill("#app", "configs/web")
	b.click("#bind")
	b.sees("#bindings", "used by web")
	b.click("#change")
	b.click("[data-plan=prod]")
	b.click("#submit")
	b.sees("#summary", "Ready", "plan prod")
	b.sees("#history", "Provision", "Update")
	b.looksRight("instance")
	b.open("/projects/shop")
	b.sees(".flow", "Running")
	b.sees(".bound", "db")
	b.looksRight("overview")

	b.click(".app a")
	b.fill("#replicas", "1")
	b.click("#scale")
	b.sees("#summary", "1 of 1 pods")
	b.fill("input[name=variable]", "COLOR")
	b.fill("input[name=value]", markup)
	b.click(".set")
	b.sees("main", "COLOR="+markup, "Revision 3", "Running")
	b.click("button[name=revision][value='2']")
	b.sees("#summary", "Revision 4", "Running")
	b.lacks("COLOR")
	b.fill("#replicas", "0")
	b.click("#scale")
	b.sees("#log", "--> Rolling out web-4")
	b.looksRight("config")

	b.click("#logout")
	b.logIn("bob", password)
	b.sees("main", "You have no projects yet")
	for _, path := range []string{"/projects/shop", "/projects/shop/instances/db", "/projects/shop/configs/web", "/projects/shop/catalog", "/admin"} {
		b.open(path)
		b.sees("h1", "You do not have access")
	}
	admin.OC("create", "clusterrolebinding", "bob", "--clusterrole=cluster-admin", "--user=bob")
	b.open("/admin")
	b.sees("main", "Operators", "scripted", "Skipped bundles")
	b.looksRight("admin")
	b.click("#logout")

	b.logIn("ann", password)
	b.open("/projects/shop/instances/db")
	b.click("#delete")
	b.sees("main", "with all its data", "The credentials in app web")
	b.click("#confirm")
	b.sees("main", "No services yet", "None bound")
	if n := len(broker.Instances()) + len(broker.Bindings()); n > 0 {
		t.Errorf("the broker still holds %d things", n)
	}
	b.click(".app a")
	b.click("#delete")
	b.sees("main", "replication controller web-4")
	b.click("#confirm")
	b.sees("main", "No apps yet")
}

func TestSessionsAreGuarded(t *testing.T) {
	site := cluster(t).Status(t).Console
	addUser(t, "cat")
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	var session *http.Cookie
	send := func(method, path, from string, form url.Values) *http.Response {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, site+path, strings.NewReader(form.Encode()))
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Sec-Fetch-Site", from)
		if session != nil {
			request.AddCookie(session)
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		return response
	}
	expect := func(what string, response *http.Response, status int, location string) {
		t.Helper()
		if response.StatusCode != status || response.Header.Get("Location") != location {
			t.Fatalf("%s gave %s to %q", what, response.Status, response.Header.Get("Location"))
		}
	}

	expect("a visit without a session", send("GET", "/", "none", nil), http.StatusSeeOther, "/login")
	expect("a wrong token", send("POST", "/login", "same-origin", url.Values{"token": {"wrong"}}), http.StatusForbidden, "")
	response := send("POST", "/login", "same-origin", url.Values{"user": {"cat"}, "password": {password}})
	expect("logging in", response, http.StatusSeeOther, "/")
	session = response.Cookies()[0]
	if !session.Secure || !session.HttpOnly || session.Domain != "" || !strings.Contains(response.Header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the headers are %v", response.Header)
	}
	expect("logging in with a token", send("POST", "/login", "same-origin", url.Values{"token": {session.Value}}), http.StatusSeeOther, "/")
	for _, from := range []string{"cross-site", "same-site"} {
		expect("a form from "+from, send("POST", "/projects", from, url.Values{"name": {"cats"}}), http.StatusForbidden, "")
	}
	expect("the console's own form", send("POST", "/projects", "same-origin", url.Values{"name": {"cats"}}), http.StatusSeeOther, "/projects/cats")
	expect("logging out", send("POST", "/logout", "same-origin", nil), http.StatusSeeOther, "/login")
	testcluster.Eventually(t, func() error {
		if response := send("GET", "/", "none", nil); response.StatusCode != http.StatusSeeOther {
			return fmt.Errorf("the old cookie gives %s", response.Status)
		}
		return nil
	})
}
