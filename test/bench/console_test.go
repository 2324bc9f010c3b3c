//go:build linux

package bench

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway-project/slipway/internal/console/session"
	"github.com/slipway-project/slipway/internal/domain/newapp"
	"github.com/slipway-project/slipway/test/testcluster"
)

// BenchmarkConsole loads the overview of a project with 200 apps, beside `oc get all` of the same project.
func BenchmarkConsole(b *testing.B) {
	const apps = 200
	c := testcluster.Start(b, testcluster.Options{})
	p := c.Project(b)
	inParallel(b, apps, func(name string) error {
		app := newapp.App{Namespace: p.Name, Name: name, Image: "web:1", Untracked: true, Port: newapp.DefaultPort, Route: true}
		for _, obj := range app.Objects() {
			if d, isDeployment := obj.(*appsv1.Deployment); isDeployment {
				d.Spec.Template.Spec.SchedulerName = "none" // There is no node, so the scheduler would keep trying.
			}
			if err := c.Client.Create(b.Context(), obj); err != nil {
				return err
			}
		}
		return nil
	})
	p.OC("policy", "add-role-to-user", "edit", "-z", "default")

	jar, err := cookiejar.New(nil)
	must(b, err)
	site := c.Status(b).Console
	visitor := &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	login, err := visitor.PostForm(site+"/login", url.Values{"token": {c.Token(b, p.Name, "default")}})
	must(b, err)
	must(b, login.Body.Close())
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, site+"/projects/"+p.Name, nil)
	must(b, err)
	request.Header.Set(session.Header, login.Header.Get(session.Header))

	load := func() error {
		response, err := visitor.Do(request.Clone(b.Context()))
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		page, err := io.ReadAll(response.Body)
		if shown := strings.Count(string(page), "<small>1 pod</small>"); err == nil && shown != apps {
			err = fmt.Errorf("%s, with %d apps that have their pod", response.Status, shown)
		}
		return err
	}
	testcluster.Eventually(b, load)
	p.OC("get", "all")

	times := alternate(11,
		func() float64 { return 1000 * seconds(func() { must(b, load()) }) },
		func() float64 { return 1000 * seconds(func() { p.OC("get", "all") }) })
	times.report(b, "the overview of 200 apps, to oc get all", "ms", "at most 1x")
}
