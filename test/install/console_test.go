package install_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/test/browser"
)

// console follows mainJob, whose app it looks at. That app's pod is also the browser's way to the router.
func (l *life) console() {
	const host = "console.slipway.localhost"
	l.project.OC("create", "route", "passthrough", "console", "--service=console", "--hostname="+host, "-n", install.Namespace)
	l.project.OC("create", "serviceaccount", "visitor")
	l.project.OC("policy", "add-role-to-user", "edit", "-z", "visitor")
	l.project.OC("create", "route", "passthrough", "rival", "--service=web", "--port=8080", "--hostname="+host)
	l.prints("HostAlreadyClaimed", "get", "route/rival", "-o", "jsonpath={.status.ingress[0].conditions[0].reason}")
	l.project.OC("delete", "route/rival")
	token, project, kubeconfig := l.cluster.Token(l.T, l.project.Name, "visitor"), l.project.Name, l.project.Kubeconfig

	l.Run("in a browser", func(t *testing.T) {
		port := browser.Relay(t, func(ctx context.Context, conn net.Conn) {
			pipe := exec.CommandContext(ctx, "oc", "exec", "-i", "dc/web", "--", "nc", "router."+install.Namespace, "443")
			pipe.Env, pipe.Stdin, pipe.Stdout, pipe.WaitDelay = append(os.Environ(), "KUBECONFIG="+kubeconfig), conn, conn, time.Second
			_ = pipe.Run() // The browser sees a failure, and connects again.
		})
		b := browser.New(t, fmt.Sprintf("https://%s:%d", host, port))
		b.Open("/projects/" + project)
		b.Focuses("#token")
		b.Lacks(`id="password"`)
		b.LooksRight("login-token")
		b.Press("wrong" + browser.Enter)
		b.Sees("main", "the cluster does not accept this token")
		b.Fill("#token", token)
		b.Click("#login-token")
		b.Sees("#configs-web", "Running", "db", "Ready")
		b.Click("#configs-web .app")
		b.Sees("#log", "hello")
		b.Sees("#live", "Live")
		b.Open("/admin")
		b.Sees("h1", "You do not have access")
		b.Click("#logout")
		b.Focuses("#token")
	})
	l.project.OC("delete", "route/console", "-n", install.Namespace)

	forwarded := l.forward("service/console", "443")
	l.Run("through a forwarded port", func(t *testing.T) {
		b := browser.New(t, "https://"+forwarded)
		b.Open("/projects/" + project)
		b.Fill("#token", token)
		b.Click("#login-token")
		b.Sees("#configs-web", "Running")
	})
}
