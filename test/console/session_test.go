package console

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/slipway-project/slipway/internal/console/session"
	"github.com/slipway-project/slipway/test/browser"
	"github.com/slipway-project/slipway/test/testcluster"
)

var trusting = &tls.Config{InsecureSkipVerify: true}

// A caller makes the requests that the console's script would.
type caller struct {
	t    *testing.T
	site string
	// cookie and sealed are the two halves of its session.
	cookie, sealed string
}

func (c *caller) send(method, path, from string, form url.Values) *http.Response {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.site+path, strings.NewReader(form.Encode()))
	if err != nil {
		c.t.Fatal(err)
	}
	request.Header = http.Header{
		"Content-Type": {"application/x-www-form-urlencoded"}, "Sec-Fetch-Site": {from}, "Cookie": {c.cookie}, session.Header: {cmp.Or(c.sealed, "none")},
	}

	response, err := (&http.Transport{TLSClientConfig: trusting, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		c.t.Fatal(err)
	}
	_ = response.Body.Close()
	if sealed := response.Header.Get(session.Header); sealed != "" {
		c.cookie, c.sealed = response.Cookies()[0].Name+"="+response.Cookies()[0].Value, sealed
	}
	return response
}

func (c *caller) expect(what string, response *http.Response, status int, location string) {
	c.t.Helper()
	if response.StatusCode != status || response.Header.Get("Location") != location {
		c.t.Fatalf("%s gave %s to %q", what, response.Status, response.Header.Get("Location"))
	}
}

func loggedIn(t *testing.T, user string) *caller {
	t.Helper()
	browser.AddUser(t, cluster(t), user)
	c := &caller{t: t, site: cluster(t).Status(t).Console}
	c.expect("logging in", c.send("POST", "/login", "same-origin", url.Values{"user": {user}, "password": {browser.Password}}), http.StatusNoContent, "/")
	return c
}

func TestSessionsAreGuarded(t *testing.T) {
	if site := cluster(t).Status(t).Console; !strings.Contains(cluster(t).Greeting, site) {
		t.Errorf("up does not print the console's address:\n%s", cluster(t).Greeting)
	}
	t.Parallel()
	c := loggedIn(t, "cat")

	other := &caller{t: t, site: c.site}
	other.expect("a visit without a session", other.send("GET", "/", "none", nil), http.StatusSeeOther, "/login")
	other.expect("a wrong token", other.send("POST", "/login", "same-origin", url.Values{"token": {"wrong"}}), http.StatusForbidden, "")
	token := cluster(t).Token(t, "default", "default")
	for next, leadsTo := range map[string]string{"/projects/cats/catalog": "/projects/cats/catalog", "//other.test": "/", "https://other.test/admin": "/"} {
		response := other.send("POST", "/login", "same-origin", url.Values{"token": {token}, "next": {next}})
		other.expect("logging in for "+next, response, http.StatusNoContent, leadsTo)
		cookie := response.Cookies()[0]
		if !cookie.Secure || !cookie.HttpOnly || cookie.Domain != "" || !strings.Contains(response.Header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("the headers are %v", response.Header)
		}
	}
	for what, half := range map[string]*caller{
		"the cookie alone": {t, c.site, c.cookie, ""}, "the stored half alone": {t, c.site, "", c.sealed}, "halves of two sessions": {t, c.site, c.cookie, other.sealed},
	} {
		half.expect(what, half.send("GET", "/", "same-origin", nil), http.StatusSeeOther, "/login")
	}

	for _, from := range []string{"cross-site", "same-site"} {
		c.expect("a form from "+from, c.send("POST", "/projects", from, url.Values{"name": {"cats"}}), http.StatusForbidden, "")
	}
	c.expect("the console's own form", c.send("POST", "/projects", "same-origin", url.Values{"name": {"cats"}}), http.StatusSeeOther, "/projects/cats")
	c.expect("logging out", c.send("POST", "/logout", "same-origin", nil), http.StatusSeeOther, "/login")
	testcluster.Eventually(t, func() error {
		if response := c.send("GET", "/", "none", nil); response.StatusCode != http.StatusSeeOther {
			return fmt.Errorf("the old session gives %s", response.Status)
		}
		return nil
	})
}

func TestAnotherPortLearnsNothingOfUse(t *testing.T) {
	t.Parallel()
	neighbour := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, r.Header.Get("Cookie"))
	}))
	defer neighbour.Close()
	site := cluster(t).Status(t).Console
	b := browser.New(t, site)
	b.LogInWith(cluster(t).Token(t, "default", "default"))
	b.Sees(".who", "default")

	b.Visit(neighbour.URL)
	cookie, stored := b.Read(`document.body.innerText`), b.Read(`Object.values(localStorage).join()`)
	if cookie == "" || stored != "" {
		t.Fatalf("the neighbour has the cookie %q and the storage %q", cookie, stored)
	}
	_, value, _ := strings.Cut(cookie, "=")
	c := &caller{t: t, site: site, cookie: cookie}
	c.expect("the cookie", c.send("GET", "/", "same-origin", nil), http.StatusSeeOther, "/login")
	c.expect("the cookie as a token", c.send("POST", "/login", "same-origin", url.Values{"token": {value}}), http.StatusForbidden, "")

	b.Open("/")
	b.Sees(".who", "default")
}

func TestATerminalChecksItsOriginAndTheRightToExec(t *testing.T) {
	t.Parallel()
	c, admin := loggedIn(t, "tess"), cluster(t).Project(t)
	admin.OC("run", "shell", "--image=shell:1")
	opening := func(origin string, want int) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			dialer := websocket.Dialer{TLSClientConfig: trusting, Subprotocols: []string{session.Protocol, c.sealed}}
			address := strings.Replace(c.site, "https", "wss", 1) + "/projects/" + admin.Name + "/pods/shell/exec"
			conn, response, err := dialer.DialContext(t.Context(), address, http.Header{"Origin": {origin}, "Cookie": {c.cookie}})
			if conn != nil {
				_ = conn.Close()
			}
			if response == nil || response.StatusCode != want {
				return fmt.Errorf("from %q: %v, %w; want %d", origin, response, err, want)
			}
			return nil
		})
	}

	admin.OC("policy", "add-role-to-user", "edit", "tess")
	opening(c.site, http.StatusSwitchingProtocols)
	for _, origin := range []string{"", "https://127.0.0.1:1", strings.Replace(c.site, "https", "http", 1)} {
		opening(origin, http.StatusForbidden)
	}
	admin.OC("policy", "add-role-to-user", "view", "tess")
	admin.OC("policy", "remove-role-from-user", "edit", "tess")
	opening(c.site, http.StatusForbidden)
}
