package console

import (
	"cmp"
	"slices"
	"time"

	projectv1 "github.com/openshift/api/project/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/console/topology"
)

// A drawing is an app with the ordered services that it uses.
type drawing struct {
	*topology.App
	Uses []instanceView
}

// Connected reports whether anything leads to the app, or lies behind it.
func (d drawing) Connected() bool { return len(d.Services)+len(d.Builds)+len(d.Uses) > 0 }

// survey reads the project, and returns its apps and the servers of its services.
func (v *visit) survey() (*topology.Project, []*topology.App, error) {
	project := &topology.Project{}
	if err := v.list(project.Lists()...); err != nil {
		return nil, nil, err
	}
	return project, project.Apps(time.Now()), nil
}

// draw connects apps with the project's instances, which it also returns.
func (v *visit) draw(project *topology.Project, apps []*topology.App) ([]drawing, []instanceView, error) {
	var instances []instanceView
	if len(project.Instances.Items) > 0 {
		offers, err := v.services()
		if err != nil {
			return nil, nil, err
		}
		for i := range project.Instances.Items {
			instances = append(instances, viewOf(&project.Instances.Items[i], offers, apps))
		}
	}

	var drawings []drawing
	for _, a := range apps {
		d := drawing{App: a}
		for _, instance := range instances {
			if slices.ContainsFunc(a.Bindings, func(b *sc.ServiceBinding) bool { return b.Spec.InstanceRef.Name == instance.Name }) {
				d.Uses = append(d.Uses, instance)
			}
		}
		drawings = append(drawings, d)
	}
	return drawings, instances, nil
}

func (v *visit) overview() error {
	var data struct {
		Project   projectv1.Project
		Apps      []drawing
		Instances []instanceView
		// Query narrows Apps. Total and Troubled count all apps, and those that need help.
		Query           string
		Total, Troubled int
	}
	if err := v.client.Get(v.ctx(), client.ObjectKey{Name: v.project}, &data.Project); err != nil {
		return err
	}
	project, apps, err := v.survey()
	if err != nil {
		return err
	}
	if data.Apps, data.Instances, err = v.draw(project, apps); err != nil {
		return err
	}

	// The apps that people visit come first. A service's server is shown with the service.
	data.Apps = slices.DeleteFunc(data.Apps, func(d drawing) bool { return d.ServerOf != nil })
	slices.SortStableFunc(data.Apps, func(a, b drawing) int { return cmp.Compare(min(len(b.Routes()), 1), min(len(a.Routes()), 1)) })
	for _, a := range data.Apps {
		if a.State.IsBad() {
			data.Troubled++
		}
	}

	data.Total, data.Query = len(data.Apps), v.r.Form.Get("q")
	data.Apps = slices.DeleteFunc(data.Apps, func(d drawing) bool { return !matches(data.Query, d.GetName(), d.Kind.Noun, d.State.Label) })
	return v.show("overview", v.project, data)
}
