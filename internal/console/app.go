package console

import (
	"io"
	"slices"
	"strconv"
	"time"

	ocapps "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/topology"
)

// thisApp returns the visit's app, with all that is connected to it.
func (v *visit) thisApp() (*topology.Project, *topology.App, error) {
	if err := v.get(v.name, v.kind.New()); err != nil {
		return nil, nil, err
	}
	project, apps, err := v.survey()
	if err != nil {
		return nil, nil, err
	}

	i := slices.IndexFunc(apps, func(a *topology.App) bool { return a.Kind == v.kind && a.GetName() == v.name })
	if i < 0 {
		return nil, nil, v.notFound()
	}
	return project, apps[i], nil
}

func (v *visit) changeApp(edit func(*topology.App) error) error {
	return change(v, v.name, v.kind.New(), func(obj client.Object) error { return edit(topology.AppOf(obj, time.Now())) })
}

func (v *visit) appPage() error {
	project, a, err := v.thisApp()
	if err != nil {
		return err
	}
	drawings, _, err := v.draw(project, []*topology.App{a})
	if err != nil {
		return err
	}
	events, err := v.events(a.Object)
	if err != nil {
		return err
	}

	return v.show("app", v.name, struct {
		drawing
		Events []corev1.Event
		// LogPod is the pod whose log is shown. A config has a log of its own.
		LogPod string
	}{drawings[0], events, tellingPod(a)})
}

// tellingPod names the pod whose log says most: the newest that crashes, or else the newest.
// Unless it crashes, a config's own log says more.
func tellingPod(a *topology.App) string {
	pods := slices.DeleteFunc(slices.Clone(a.Pods), func(p topology.Pod) bool { return p.DeletionTimestamp != nil })
	if i := slices.IndexFunc(pods, func(p topology.Pod) bool { return p.State.Label == topology.Crashing }); i >= 0 {
		return pods[i].Name
	}
	if len(pods) == 0 || a.Kind == topology.Configs {
		return ""
	}
	return pods[0].Name
}

// appLog is a config's: the story of a rollout while it runs, and then a pod's output. Other kinds have only their pods' logs.
func (v *visit) appLog() (io.ReadCloser, error) {
	if v.kind != topology.Configs {
		return nil, badRequest("No pod is running.")
	}
	return v.api().Get().AbsPath(v.apiPath(ocapps.GroupVersion, "deploymentconfigs", "log")).Param("follow", "true").Param("tailLines", strconv.Itoa(logLines)).Stream(v.ctx())
}

func (v *visit) number(field string) (int32, error) {
	n, err := strconv.ParseInt(v.r.PostFormValue(field), 10, 32)
	if err != nil || n < 0 {
		return 0, badRequest("%s must be a whole number, 0 or more", field)
	}
	return int32(n), nil
}

func (v *visit) scale() error {
	replicas, err := v.number("replicas")
	if err != nil {
		return err
	}
	return v.changeApp(func(a *topology.App) error {
		if a.Replicas == nil {
			return badRequest("This kind of app cannot be scaled.")
		}
		*a.Replicas = replicas
		return nil
	})
}
