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

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var funcs = template.FuncMap{
	"link":    webLink,
	"image":   shortImage,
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

// May reports whether the visitor has a right in the project.
func (p page) May(verb, resource string) bool { return p.visit.may(p.Project, verb, resource) }

// Admin reports whether the page for administrators is of use to the visitor.
func (p page) Admin() bool { return p.visit.may("", "list", "clusteroperators.config.openshift.io") }

// Sent returns a value of the form that was refused.
func (p page) Sent(name string) string { return p.visit.r.PostFormValue(name) }

func (v *visit) show(name, title string, data any) error {
	var body bytes.Buffer
	err := v.pages[name].Execute(&body, page{
		visit: v, Page: name, Title: title, User: v.user, Project: v.project, Name: v.name, Base: v.base(),
		Address: v.address, Refused: v.status != http.StatusOK, Problem: v.problem, Data: data,
	})
	if err != nil {
		return err
	}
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
	case v.status >= http.StatusInternalServerError:
		title, advice = "The cluster did not answer", "Try again in a moment."
	}
	if v.project != "" && !v.may(v.project, "list", "pods") {
		v.project = "" // Its links would only lead here again.
	}
	if err := v.show("error", title, struct{ Advice, Detail string }{advice, err.Error()}); err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
	}
}

// A state is shown as a badge, whose Tone is good, busy, bad or idle.
type state struct{ Tone, Label, Message string }

// deletion is what a visitor confirms before something is deleted.
type deletion struct {
	Verb, Back, Warning string
	// Gone lists all that goes.
	Gone []string
}

func (v *visit) confirm(question string, d deletion) error {
	d.Back = path.Dir(v.r.URL.Path)
	return v.show("delete", question, d)
}
