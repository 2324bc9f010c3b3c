package console

import (
	"bytes"
	"cmp"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func parsePages() (map[string]*template.Template, error) {
	names, err := fs.Glob(files, "pages/*.html")
	if err != nil {
		return nil, err
	}
	funcs := template.FuncMap{
		"ago":     func(t metav1.Time) string { return duration.HumanDuration(time.Since(t.Time)) + " ago" },
		"link":    webLink,
		"initial": func(name string) string { return strings.ToUpper(string([]rune(cmp.Or(name, "?"))[:1])) },
	}
	pages := map[string]*template.Template{}
	for _, name := range names {
		page, err := template.New("layout.html").Funcs(funcs).ParseFS(files, "pages/layout.html", name)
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

func (v *visit) show(status int, page, title string, data any) error {
	var body bytes.Buffer
	err := v.pages[page].Execute(&body, struct {
		Page, Title, User, Project, Base string
		Admin                            bool
		Data                             any
	}{page, title, v.user, v.project, "/projects/" + v.project, v.user != "" && v.administers(), data})
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = body.WriteTo(v.w) // The visitor may have left.
	return nil
}

func (v *visit) showError(err error) {
	code, title := http.StatusBadGateway, "The cluster did not answer"
	var status apierrors.APIStatus
	if errors.As(err, &status) && status.Status().Code >= http.StatusBadRequest {
		code, title = int(status.Status().Code), "That did not work"
	}
	switch code {
	case http.StatusForbidden:
		title = "You do not have access"
	case http.StatusNotFound:
		title = "Not found"
	}
	if err := v.show(code, "error", title, err.Error()); err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
	}
}

func (v *visit) notFound() error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusNotFound, Message: "There is nothing at this address."}}
}

func (v *visit) goTo(parts ...string) error {
	http.Redirect(v.w, v.r, path.Join(parts...), http.StatusSeeOther)
	return nil
}

// get reads an object of the visit's project.
func (v *visit) get(name string, obj client.Object) error {
	return v.client.Get(v.r.Context(), client.ObjectKey{Namespace: v.project, Name: name}, obj)
}

// list reads the objects of the visit's project. An API that is not served has none.
func (v *visit) list(lists ...client.ObjectList) error {
	for _, list := range lists {
		err := v.client.List(v.r.Context(), list, client.InNamespace(v.project))
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// events returns an object's latest events, newest first.
func (v *visit) events(obj client.Object) ([]corev1.Event, error) {
	var list corev1.EventList
	err := v.client.List(v.r.Context(), &list, client.InNamespace(v.project), client.MatchingFields{"involvedObject.uid": string(obj.GetUID())})
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	return list.Items[:min(len(list.Items), 15)], err
}

// A state is shown as a badge, whose Tone is good, busy, bad or idle.
type state struct{ Tone, Label, Message string }

// deletion is what a visitor confirms before something is deleted.
type deletion struct {
	Back, Warning string
	// Gone lists all that goes.
	Gone []string
}
