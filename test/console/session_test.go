package console

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/browser"
	"github.com/slipway-project/slipway/test/testcluster"
)

func TestSessionsAreGuarded(t *testing.T) {
	site := cluster(t).Status(t).Console
	if !strings.Contains(cluster(t).Greeting, site) {
		t.Errorf("up does not print the console's address:\n%s", cluster(t).Greeting)
	}
	t.Parallel()
	browser.AddUser(t, cluster(t), "cat")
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
	response := send("POST", "/login", "same-origin", url.Values{"user": {"cat"}, "password": {browser.Password}})
	expect("logging in", response, http.StatusSeeOther, "/")
	session = response.Cookies()[0]
	if !session.Secure || !session.HttpOnly || session.Domain != "" || !strings.Contains(response.Header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the headers are %v", response.Header)
	}
	expect("logging in with a token", send("POST", "/login", "same-origin", url.Values{"token": {session.Value}}), http.StatusSeeOther, "/")
	expect("a token that no cookie holds", send("POST", "/login", "same-origin", url.Values{"token": {strings.Repeat("x", 5000)}}), http.StatusForbidden, "")
	for next, leadsTo := range map[string]string{"/projects/cats/catalog": "/projects/cats/catalog", "//other.test": "/", "https://other.test/admin": "/"} {
		expect("logging in for "+next, send("POST", "/login", "same-origin", url.Values{"token": {session.Value}, "next": {next}}), http.StatusSeeOther, leadsTo)
	}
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
