package console

import (
	"bytes"
	"cmp"
	"errors"
	"hash/crc32"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-project/slipway/internal/console/form"
	"github.com/slipway-project/slipway/internal/console/topology"
	"github.com/slipway-project/slipway/internal/domain/podstall"
	"github.com/slipway-project/slipway/internal/domain/route"
	"github.com/slipway-project/slipway/internal/kube/jsonvalue"
)

var funcs = template.FuncMap{
	"link":    webLink,
	"image":   shortImage,
	"segment": url.PathEscape,
	"text":    jsonvalue.Text,
	"exit":    podstall.DescribeExit,
	"source":  describeSource,

	"quantity":       func(q resource.Quantity) string { return q.String() },
	"buildState":     topology.BuildState,
	"containerState": topology.ContainerState,

	"initial": func(name string) string { return strings.ToUpper(string([]rune(cmp.Or(name, "?"))[:1])) },
	// hue gives a name one of the style sheet's six colours.
	"hue": func(name string) string { return "hue-" + strconv.Itoa(int(crc32.ChecksumIEEE([]byte(name))%6)) },
	"count": func(n int, noun string) string {
		if n != 1 {
			noun += "s"
		}
		return strconv.Itoa(n) + " " + noun
	},
}

func parsePages() (map[string]*template.Template, error) {
	names, err := fs.Glob(files, "pages/*.html")
	if err != nil {
		return nil, err
	}
	pages := map[string]*template.Template{}
	for _, name := range names {
		page, err := template.New("layout.html").Funcs(funcs).ParseFS(files, "pages/shared/*.html", name)
		if err != nil {
			return nil, err
		}
		pages[strings.TrimSuffix(path.Base(name), ".html")] = page
	}
	return pages, nil
}

// webLink returns an address that somebody else supplied if it is http or https, and otherwise nothing.
func webLink(address string) string {
	if u, err := url.Parse(address); err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" {
		return u.String()
	}
	return ""
}

// shortImage drops an image's registry and most of its digest.
func shortImage(image string) string {
	if host, rest, found := strings.Cut(image, "/"); found && strings.ContainsAny(host, ".:") {
		image = rest
	}
	if name, digest, found := strings.Cut(image, "@sha256:"); found {
		return name + "@" + digest[:min(len(digest), 7)]
	}
	return image
}

// A page is what a template is given.
type page struct {
	visit                                  *visit
	Page, Title, User, Project, Name, Base string
	// Address is where updates come from.
	Address string
	// Refused is true if the page answers a form that was not accepted. Problem says why, unless its fields do.
	Refused bool
	Problem string
	Data    any
}

// Can reports whether the visitor has one of the named abilities in the project.
func (p page) Can(ability string) bool { return p.visit.requireAbility(ability) == nil }

// May reports whether the visitor has a right in the project.
func (p page) May(verb, resource string) bool {
	return p.visit.require(p.Project, verb, resource) == nil
}

// Admin reports whether the page for administrators is of use to the visitor.
func (p page) Admin() bool {
	return p.visit.require("", "list", "clusteroperators.config.openshift.io") == nil
}

// tabs give the tab of each part of a project's paths. All others are under the overview.
var tabs = map[string]string{
	"add": "add", "catalog": "catalog", "builds": "builds", "buildconfigs": "builds", "members": "members",
	"resources": "resources", "objects": "resources", "data": "resources", "new": "resources",
}

// Tab names the tab that the page is under.
func (p page) Tab() string {
	part, _, _ := strings.Cut(strings.TrimPrefix(p.visit.r.URL.Path, p.Base+"/"), "/")
	return tabs[part]
}

// A routeView is a route as a link. URL is empty unless it can be followed, and Problem may then say why.
type routeView struct{ Name, Host, URL, Problem string }

// Route returns what is shown of a route.
func (p page) Route(r *routev1.Route) routeView {
	view := routeView{Name: r.Name, Host: cmp.Or(route.Host(r), r.Name) + r.Spec.Path}
	if reason, message := route.Refusal(r); reason+message != "" {
		view.Problem = cmp.Or(message, reason)
	} else {
		view.URL = webLink(route.URL(r, p.visit.Router))
	}
	return view
}

// Sent returns a value of the form that was refused.
func (p page) Sent(name string) string { return p.visit.r.PostForm.Get(name) }

func (v *visit) show(name, title string, data any) error {
	var body bytes.Buffer
	err := v.pages[name].Execute(&body, page{
		visit: v, Page: name, Title: title, User: v.user, Project: v.project, Name: v.name, Base: v.base(),
		Address: v.address, Refused: v.status != http.StatusOK, Problem: v.problem, Data: data,
	})
	if err != nil {
		return err
	}

	v.answered = true
	if v.push != nil {
		return v.push(body.Bytes())
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	_, _ = body.WriteTo(v.w) // The visitor may have left.
	return nil
}

func statusOf(err error) int {
	var status apierrors.APIStatus
	if errors.As(err, &status) && status.Status().Code >= http.StatusBadRequest {
		return int(status.Status().Code)
	}
	return http.StatusBadGateway
}

func (v *visit) showError(err error) {
	v.status, v.problem, v.address = statusOf(err), "", ""
	title, advice := "That did not work", "The cluster gave this answer."
	switch {
	case v.status == http.StatusForbidden:
		title, advice = "You do not have access", "Whoever administers it can give you a role. It may also not exist."
	case v.status == http.StatusNotFound:
		title, advice = "Not found", "It may have been deleted."
	case v.status >= http.StatusInternalServerError || v.status == http.StatusTooManyRequests:
		title, advice = "The cluster did not answer", "Try again in a moment."
	}

	if v.user == "" || v.project != "" && v.require(v.project, "list", "pods") != nil {
		v.project = "" // Its links would only lead here again.
	}
	if err := v.show("error", title, struct{ Advice, Detail string }{advice, err.Error()}); err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
	}
}

// A formPage is a page with one generic form.
type formPage struct {
	Icon, Intro, Verb, Back string
	Form                    *form.Form
}

// serveForm shows a form. Once it has been sent and nothing is missing, it calls submit, which either answers,
// marks fields, or fails.
func (v *visit) serveForm(title string, p formPage, submit func() error) error {
	if !v.sent() {
		return v.show("form", title, p)
	}

	if p.Form.Fill(v.r.PostForm); p.Form.OK() {
		if err := submit(); err != nil {
			v.refuse(err)
		}
	}
	if v.answered {
		return nil
	}
	if v.status == http.StatusOK {
		v.status = http.StatusUnprocessableEntity
	}
	return v.show("form", title, p)
}
