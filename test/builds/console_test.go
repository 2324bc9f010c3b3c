package builds

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/browser"
	"github.com/slipway-project/slipway/test/testcluster"
)

func TestTheConsoleGoesFromGitToABoundApp(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	browser.AddUser(t, c, "ann")
	b, p := browser.New(t, c.Status(t).Console), project{c.Session(t), t, c}
	b.LogIn("ann")
	b.NewProject("shop", "")
	t.Cleanup(func() {
		_ = c.Client.Delete(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})
	})
	p.OC("project", "shop")
	c.PushImage(t, "shop/base:latest", testcluster.BusyboxImage(t, "true"))
	address, commit := p.repository("")
	withStep := func(step string) files {
		return files{"Dockerfile": fmt.Sprintf("FROM %s/shop/base:latest\nRUN %s\nCMD [\"sh\", \"-c\", %q]\n",
			imagestream.Registry, step, `echo "connecting as ${username:-nobody}"; `+testcluster.WebScript)}
	}

	// The first build fails, and the app says why.
	commit(withStep("echo '<b>no</b> luck' && false"))
	b.Click("#add-git")
	b.Fill("#url", "not an address")
	b.Click("#submit")
	b.Sees("#field-url", "starts with https://")
	b.Fill("#url", address)
	b.Fill("#name", "web")
	b.LooksRight("add-git")
	b.Click("#submit")
	b.Sees("#summary", "Build failed", "<b>no</b> luck")

	// The second is followed while it runs, and cancelled.
	commit(withStep("echo step $((6*7)) && sleep 3600"))
	b.Click(`#connections [href$="/buildconfigs/web"]`)
	b.Click("#start")
	b.Sees("#log", "step 42")
	b.Sees("#summary", "web-2", "Running")
	b.LooksRight("build")
	b.Click("#cancel")
	b.Sees("#summary", "Cancelled")

	// The third comes from the webhook.
	commit(withStep("true"))
	b.Click("#config")
	b.Lacks("/webhooks/")
	b.Click("#open")
	b.Click("#reveal")
	hook := b.Read(`[...document.querySelectorAll("[data-webhook]")].at(-1)?.textContent`)
	host := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	testcluster.Eventually(t, func() error {
		response, err := host.Post(hook, "application/json", nil)
		if err != nil {
			return err
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", hook, response.Status)
		}
		return nil
	})
	b.Sees("#build-web-3", "Complete", "Generic WebHook")
	b.Sees("#history", "Failed", "Cancelled")
	b.Sees("#apps", "web", "Running")
	b.LooksRight("buildconfig")
	b.Click(`.tabs [href$="/builds"]`)
	b.Sees("#history", "web-1", "web-2", "web-3")
	b.LooksRight("builds")

	database := osbtest.Service("postgres", "small")
	database.Tags, database.Metadata = []string{"database"}, map[string]any{"displayName": "PostgreSQL"}
	broker := httptest.NewServer(osbtest.New(database))
	t.Cleanup(broker.Close)
	p.OCWithInput(fmt.Sprintf(`{"apiVersion": "servicecatalog.k8s.io/v1beta1", "kind": "ClusterServiceBroker", "metadata": {"name": "scripted"},
		"spec": {"url": %q}}`, p.fromPod(broker)), "create", "-f", "-")
	p.OC("create", "cronjob", "report", "--image=localhost/report:1", "--schedule=0 0 29 2 *")
	b.Click(`.tabs [href$="/catalog"]`)
	b.Click("[data-class=postgres]")
	b.Fill("#name", "db")
	b.Fill("#app", "deployments/web")
	b.Click("#submit")
	b.Click("#binding-db-web small a")
	b.Until(`/connecting as (?!nobody)/.test($("#log").innerText)`)
	b.Sees("#summary", "Running")
	b.LooksRight("app-bound")
	b.Open("/projects/shop")
	b.Sees("#deployments-web", "web-shop.apps.localhost", "Running", "1 pod", "Build web #3", "Complete", "db", "Ready")
	b.LooksRight("overview-shop")
}
