package console

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// logLines is how much of a log's past is shown.
const logLines = 500

type appView struct {
	*app
	// Revisions and Pods have the newest first.
	Revisions []revision
	Pods      []podView
	Events    []corev1.Event
	// LogPod and LogContainer are the visitor's choice of a log, if any.
	LogPod, LogContainer string
}

func (v *visit) thisApp() (*app, error) { return v.app(v.r.PathValue("kind"), v.name) }

func (v *visit) changeThisApp(change func(*app) error) error {
	return v.changeApp(v.r.PathValue("kind"), v.name, change)
}

func (v *visit) viewApp() (view appView, err error) {
	if view.app, err = v.thisApp(); err != nil {
		return view, err
	}
	if view.Revisions, err = view.revisions(v); err != nil {
		return view, err
	}
	slices.SortFunc(view.Revisions, func(a, b revision) int { return cmp.Compare(b.Number, a.Number) })
	view.Pods, err = v.podsOf(view.app)
	return view, err
}

func (v *visit) appPage() error {
	view, err := v.viewApp()
	if err != nil {
		return err
	}
	if view.Events, err = v.events(view.Object); err != nil {
		return err
	}
	query := v.r.URL.Query()
	if slices.ContainsFunc(view.Pods, func(p podView) bool { return p.Name == query.Get("pod") }) {
		view.LogPod, view.LogContainer = query.Get("pod"), query.Get("container")
	}
	return v.show("app", v.name, view)
}

func (v *visit) podLog(pod *corev1.Pod, container string) (io.ReadCloser, error) {
	container = cmp.Or(container, pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name)
	options := &corev1.PodLogOptions{Container: container, Follow: true, TailLines: new(int64(logLines))}
	return v.kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(v.r.Context())
}

func (v *visit) openLog() (io.ReadCloser, error) {
	if name := v.r.FormValue("pod"); name != "" {
		pod := &corev1.Pod{}
		if err := v.get(name, pod); err != nil {
			return nil, err
		}
		return v.podLog(pod, v.r.FormValue("container"))
	}
	a, err := v.thisApp()
	if err != nil {
		return nil, err
	}
	return a.log(v)
}

// appLog answers in plain text, also when it fails.
func (v *visit) appLog() error {
	log, err := v.openLog()
	if err != nil {
		http.Error(v.w, err.Error(), statusOf(err))
		return nil
	}
	defer func() { _ = log.Close() }()
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.w.Header().Set("X-Accel-Buffering", "no")
	_ = http.NewResponseController(v.w).Flush()
	_, _ = io.Copy(flushing{v.w}, log) // It ends when either side leaves.
	return nil
}

func (v *visit) number(field string) (int32, error) {
	n, err := strconv.ParseInt(v.r.PostFormValue(field), 10, 32)
	if err != nil || n < 0 {
		return 0, apierrors.NewBadRequest(field + " must be a whole number, 0 or more")
	}
	return int32(n), nil
}

func (v *visit) scale() error {
	return v.changeThisApp(func(a *app) (err error) {
		*a.replicas, err = v.number("replicas")
		return err
	})
}

func (v *visit) rollOut() error {
	a, err := v.thisApp()
	if err != nil {
		return err
	}
	return a.rollOut(v)
}

func (v *visit) rollBack() error {
	a, err := v.thisApp()
	if err != nil {
		return err
	}
	n, err := v.number("revision")
	if err != nil {
		return err
	}
	return a.rollBack(v, int64(n))
}

func (v *visit) setEnv() error {
	unset := v.r.PostFormValue("unset")
	variable := corev1.EnvVar{Name: cmp.Or(unset, strings.TrimSpace(v.r.PostFormValue("variable"))), Value: v.r.PostFormValue("value")}
	named := func(e corev1.EnvVar) bool { return e.Name == variable.Name }
	return v.changeThisApp(func(a *app) error {
		containers := a.Template.Spec.Containers
		i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == v.r.PostFormValue("container") })
		if i < 0 {
			return apierrors.NewBadRequest("the container is no longer in the pod template")
		}
		c := &containers[i]
		switch at := slices.IndexFunc(c.Env, named); {
		case unset != "":
			c.Env = slices.DeleteFunc(c.Env, named)
		case at >= 0:
			c.Env[at] = variable
		default:
			c.Env = append(c.Env, variable)
		}
		return nil
	})
}

func (v *visit) confirmAppDeletion() error {
	view, err := v.viewApp()
	if err != nil {
		return err
	}
	d := deletion{Verb: "Delete", Gone: []string{view.Noun + " " + v.name}, Warning: "Its Services, routes, volumes and bindings stay."}
	for _, r := range view.Revisions {
		d.Gone = append(d.Gone, fmt.Sprintf("Revision %d (%s %s)", r.Number, r.Noun, r.Name))
	}
	for _, pod := range view.Pods {
		d.Gone = append(d.Gone, "Pod "+pod.Name)
	}
	return v.confirm("Delete "+v.name+"?", d)
}

func (v *visit) deleteApp() error {
	a, err := v.thisApp()
	if err == nil {
		err = v.client.Delete(v.r.Context(), a.Object)
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return v.goTo(v.base())
}
