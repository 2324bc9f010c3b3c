package topology

import (
	"cmp"
	"slices"
	"strings"

	ocapps "github.com/openshift/api/apps/v1"
	buildv1 "github.com/openshift/api/build/v1"
	routev1 "github.com/openshift/api/route/v1"
	templatev1 "github.com/openshift/api/template/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	"github.com/openshift/library-go/pkg/image/imageutil"
	"github.com/openshift/library-go/pkg/image/trigger"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// A Service is a Kubernetes Service, with the routes that lead to it.
type Service struct {
	*corev1.Service
	Routes []*routev1.Route
}

// A BuildConfig is a build config with its builds, newest first.
type BuildConfig struct {
	*buildv1.BuildConfig
	Builds []*buildv1.Build
}

// State is that of the newest build.
func (c BuildConfig) State() State {
	if len(c.Builds) == 0 {
		return Idle("Not built", "")
	}
	return BuildState(c.Builds[0])
}

// WithBuilds gives each config its builds. It sorts all of the builds, newest first.
func WithBuilds(configs []buildv1.BuildConfig, builds []buildv1.Build) []BuildConfig {
	slices.SortFunc(builds, func(a, b buildv1.Build) int {
		// Within one second, the higher number is the longer or the later name.
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), len(b.Name)-len(a.Name), cmp.Compare(b.Name, a.Name))
	})
	byConfig := map[string][]*buildv1.Build{}
	for i := range builds {
		if config := builds[i].Status.Config; config != nil {
			byConfig[config.Name] = append(byConfig[config.Name], &builds[i])
		}
	}

	var joined []BuildConfig
	for i := range configs {
		joined = append(joined, BuildConfig{&configs[i], byConfig[configs[i].Name]})
	}
	return joined
}

// Routes returns each route that leads to the app, once.
func (a *App) Routes() []*routev1.Route {
	var routes []*routev1.Route
	for _, service := range a.Services {
		for _, route := range service.Routes {
			if !slices.Contains(routes, route) {
				routes = append(routes, route)
			}
		}
	}
	return routes
}

type imageTrigger struct {
	// tag has the form PROJECT/STREAM:TAG.
	tag    string
	paused bool
}

func fullTag(namespace, name string) string {
	stream, tag, _ := imageutil.SplitImageStreamTag(name)
	return namespace + "/" + stream + ":" + tag
}

func triggersOf(obj client.Object) []imageTrigger {
	var triggers []imageTrigger
	if dc, isConfig := obj.(*ocapps.DeploymentConfig); isConfig {
		for _, t := range dc.Spec.Triggers {
			if p := t.ImageChangeParams; p != nil {
				triggers = append(triggers, imageTrigger{fullTag(cmp.Or(p.From.Namespace, dc.Namespace), p.From.Name), !p.Automatic})
			}
		}
		return triggers
	}

	_, _, annotated, _ := trigger.CalculateAnnotationTriggers(obj, "") // The platform refuses a damaged annotation.
	for _, t := range annotated {
		triggers = append(triggers, imageTrigger{fullTag(cmp.Or(t.From.Namespace, obj.GetNamespace()), t.From.Name), t.Paused})
	}
	return triggers
}

// links holds what can be connected to an app.
type links struct {
	services []Service
	bindings []sc.ServiceBinding
	// builds are keyed by the tag that they push to.
	builds map[string][]BuildConfig
	// instances are keyed by the values of the labels that their brokers put on what they make.
	instances map[string]*sc.ServiceInstance
}

func (p *Project) links() links {
	l := links{bindings: p.Bindings.Items, builds: map[string][]BuildConfig{}, instances: map[string]*sc.ServiceInstance{}}

	routes := map[string][]*routev1.Route{}
	for i := range p.Routes.Items {
		route := &p.Routes.Items[i]
		for _, backend := range append([]routev1.RouteTargetReference{route.Spec.To}, route.Spec.AlternateBackends...) {
			routes[backend.Name] = append(routes[backend.Name], route)
		}
	}
	for i := range p.Services.Items {
		if service := &p.Services.Items[i]; len(service.Spec.Selector) > 0 {
			l.services = append(l.services, Service{service, routes[service.Name]})
		}
	}

	for _, config := range WithBuilds(p.BuildConfigs.Items, p.Builds.Items) {
		if to := config.Spec.Output.To; to != nil && to.Kind == imagestream.KindTag {
			tag := fullTag(cmp.Or(to.Namespace, config.Namespace), to.Name)
			l.builds[tag] = append(l.builds[tag], config)
		}
	}

	for i := range p.Instances.Items {
		l.instances[p.Instances.Items[i].Spec.ExternalID] = &p.Instances.Items[i]
	}
	for _, made := range p.TemplateInstances.Items {
		// The template broker names a TemplateInstance after the instance's id.
		l.instances[string(made.UID)] = l.instances[made.Name]
	}
	delete(l.instances, "")
	return l
}

func (l links) connect(a *App) {
	podLabels := labels.Set(a.Template.Labels)
	if a.Kind == Configs {
		podLabels = labels.Merge(labels.Set{appsutil.DeploymentConfigLabel: a.GetName()}, podLabels)
	}
	for _, service := range l.services {
		if labels.ValidatedSetSelector(service.Spec.Selector).Matches(podLabels) {
			a.Services = append(a.Services, service)
		}
	}

	var tags []string
	for _, t := range triggersOf(a.Object) {
		tags = append(tags, t.tag)
	}
	for _, c := range a.Template.Spec.Containers {
		if path, integrated := strings.CutPrefix(c.Image, imagestream.Registry+"/"); integrated {
			namespace, name, _ := strings.Cut(path, "/")
			tags = append(tags, fullTag(namespace, name))
		}
	}
	slices.Sort(tags)
	for _, tag := range slices.Compact(tags) {
		a.Builds = append(a.Builds, l.builds[tag]...)
	}

	for i := range l.bindings {
		if b := &l.bindings[i]; binding.Holds(b, a, a.Template) {
			a.Bindings = append(a.Bindings, b)
		}
	}
	a.ServerOf = cmp.Or(l.instances[a.GetLabels()[binding.InstanceLabel]], l.instances[a.GetLabels()[templatev1.TemplateInstanceOwner]])
}
