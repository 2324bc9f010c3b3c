package console

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-project/slipway/test/browser"
)

const webApp = `{"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentConfig", "metadata": {"name": "web"}, "spec": {"replicas": 1,
	"template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "shop/web:1"}]}}}}`

// A relay leads to the console, and can be cut.
type relay struct {
	to string

	mu   sync.Mutex
	down bool
	open []net.Conn
}

func (l *relay) carry(_ context.Context, client net.Conn) {
	l.mu.Lock()
	down := l.down
	l.open = append(l.open, client)
	l.mu.Unlock()
	if down {
		return
	}
	server, err := net.Dial("tcp", l.to)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func (l *relay) cut(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down = down; down {
		for _, conn := range l.open {
			_ = conn.Close()
		}
	}
}

// Nothing here polls, so a change that shows up was pushed.
func TestPagesFollowTheClusterUnderTheKeyboard(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	browser.AddUser(t, c, "kim")
	l := &relay{to: strings.TrimPrefix(c.Status(t).Console, "https://")}
	b, admin := browser.New(t, fmt.Sprint("https://127.0.0.1:", browser.Relay(t, l.carry))), c.Session(t)

	b.Open("/")
	b.Focuses("#user")
	b.LooksRight("login")
	b.Press("kim" + browser.Tab + "wrong" + browser.Enter)
	b.Sees("main [role=alert]", "the password is wrong")
	b.Focuses("#password")
	b.Press(browser.Password + browser.Enter)
	b.Sees("main", "You have no projects yet")
	b.Lacks("Administration")
	b.LooksRight("projects-empty")
	for _, next := range []string{".skip", ".brand", "#logout", ".tabs a", "#name"} {
		b.Press(browser.Tab)
		b.Focuses(next)
	}
	b.Press("Keys" + browser.Enter)
	b.Sees("#field-name .wrong", "lower-case")
	b.Focuses("#name")

	// A project to which she is invited appears, and the refused form stays as it is.
	admin.OC("new-project", "others", "--description", markup)
	admin.OC("policy", "add-role-to-user", "view", "kim")
	b.Sees("#projects", "others", markup)
	b.Sees("#field-name .wrong", "lower-case")
	b.LooksRight("projects")
	b.Fill("#name", "keys")
	b.Press(browser.Enter)
	b.Sees("main", "No apps yet")

	admin.OC("project", "keys")
	playKubelet(t, "keys")
	admin.OCWithInput(webApp, "create", "-f", "-")
	b.Sees("#configs-web", "Running", "1 pod")
	b.TabTo(".app")
	b.Press(browser.Enter)
	b.TabTo("input[name=variable]")
	b.Press("COL")
	admin.OC("set", "env", "dc/web", "FIRST=1")
	b.Sees("main", "FIRST=1", "Revision 2", "Running")

	l.cut(true)
	b.Sees("#live", "Not up to date")
	admin.OC("scale", "dc/web", "--replicas=2")
	l.cut(false)
	b.Sees("#summary", "2 of 2 pods")
	b.Sees("#live", "Live")
	b.Until(`$("#replicas").value == "2"`)
	b.Press("OR" + browser.Tab + "blue" + browser.Enter)
	b.Sees("main", "COLOR=blue", "Revision 3", "Running")

	// A button keeps the focus while rows come in above it.
	b.TabTo("button[name=revision][value='1']")
	admin.OC("rollout", "latest", "dc/web")
	b.Sees("#summary", "Revision 4", "Running")
	b.Press(browser.Enter)
	b.Sees("main", "Revision 5", "No variables are set")
	admin.OC("delete", "dc/web")
	b.Sees("h1", "Not found")
	b.LooksRight("not-found")

	// One who may only view is offered nothing to press, and loses the page with the role.
	admin.OC("project", "others")
	admin.OCWithInput(webApp, "create", "-f", "-")
	b.Open("/projects/others/configs/web")
	b.Sees("#live", "Live")
	b.Until(`!$("main button, #delete")`)
	admin.OC("policy", "remove-role-from-user", "view", "kim")
	admin.OC("scale", "dc/web", "--replicas=3")
	b.Sees("h1", "You do not have access")
	b.LooksRight("forbidden")
}
