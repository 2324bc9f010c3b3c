package console

import (
	"cmp"
	"net"
	"net/http"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	projectv1 "github.com/openshift/api/project/v1"
	routev1 "github.com/openshift/api/route/v1"
	kubeapps "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

func (v *visit) projects() error { return v.showProjects(http.StatusOK, "", "") }

func (v *visit) showProjects(status int, name, problem string) error {
	var list projectv1.ProjectList
	if err := v.client.List(v.r.Context(), &list); err != nil {
		return err
	}
	return v.show(status, "projects", "Projects", struct {
		Projects      []projectv1.Project
		Name, Problem string
	}{list.Items, name, problem})
}

func (v *visit) createProject() error {
	name := strings.TrimSpace(v.r.PostFormValue("name"))
	request := &projectv1.ProjectRequest{
		TypeMeta:   metav1.TypeMeta{APIVersion: projectv1.GroupVersion.String(), Kind: "ProjectRequest"},
		ObjectMeta: metav1.ObjectMeta{Name: name}, Description: v.r.PostFormValue("description"),
	}
	if err := v.post("/apis/project.openshift.io/v1/projectrequests", request, &projectv1.Project{}); err != nil {
		return v.showProjects(http.StatusUnprocessableEntity, name, err.Error())
	}
	return v.goTo("/projects", name)
}

// An app is a deployment config or a Deployment.
type app struct {
	client.Object
	// Kind is "configs" or "deployments".
	Kind     string
	State    state
	Template *corev1.PodTemplateSpec
	selector labels.Selector
	Routes   []string
	Pods     []state
	Services []instanceView
}

func (a *app) ID() string { return a.Kind + "/" + a.GetName() }

func (v *visit) apps() ([]*app, error) {
	var configs appsv1.DeploymentConfigList
	var deployments kubeapps.DeploymentList
	if err := v.list(&configs, &deployments); err != nil {
		return nil, err
	}
	var apps []*app
	for i := range configs.Items {
		if dc := &configs.Items[i]; dc.Spec.Template != nil {
			apps = append(apps, &app{Object: dc, Kind: "configs", State: configState(dc), Template: dc.Spec.Template,
				selector: labels.SelectorFromSet(labels.Set{"deploymentconfig": dc.Name})})
		}
	}
	for i := range deployments.Items {
		d := &deployments.Items[i]
		selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
		if err != nil {
			return nil, err
		}
		s := state{Tone: "good", Label: "Running"}
		if d.Status.UnavailableReplicas > 0 || d.Status.ObservedGeneration < d.Generation {
			s = state{Tone: "busy", Label: "Rolling out"}
		}
		apps = append(apps, &app{Object: d, Kind: "deployments", State: s, Template: &d.Spec.Template, selector: selector})
	}
	return apps, nil
}

// uses reports whether the app's pods read a Secret.
func (a *app) uses(secret string) bool {
	for _, c := range slices.Concat(a.Template.Spec.InitContainers, a.Template.Spec.Containers) {
		if slices.ContainsFunc(c.EnvFrom, takes(secret)) || slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool {
			return e.ValueFrom != nil && e.ValueFrom.SecretKeyRef != nil && e.ValueFrom.SecretKeyRef.Name == secret
		}) {
			return true
		}
	}
	return slices.ContainsFunc(a.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == secret })
}

func takes(secret string) func(corev1.EnvFromSource) bool {
	return func(e corev1.EnvFromSource) bool { return e.SecretRef != nil && e.SecretRef.Name == secret }
}

func secretOf(b *sc.ServiceBinding) string { return cmp.Or(b.Spec.SecretName, b.Name) }

func (v *visit) overview() error {
	if err := v.client.Get(v.r.Context(), client.ObjectKey{Name: v.project}, &projectv1.Project{}); err != nil {
		return err
	}
	apps, err := v.apps()
	if err != nil {
		return err
	}
	var (
		pods      corev1.PodList
		services  corev1.ServiceList
		routes    routev1.RouteList
		instances sc.ServiceInstanceList
		bindings  sc.ServiceBindingList
	)
	if err := v.list(&pods, &services, &routes, &instances, &bindings); err != nil {
		return err
	}
	var views []instanceView
	for i := range instances.Items {
		views = append(views, viewOf(&instances.Items[i]))
	}
	for _, a := range apps {
		a.Pods = podStates(pods.Items, a.selector)
		for _, route := range routes.Items {
			if slices.ContainsFunc(services.Items, func(s corev1.Service) bool {
				return s.Name == route.Spec.To.Name && len(s.Spec.Selector) > 0 &&
					labels.SelectorFromSet(s.Spec.Selector).Matches(labels.Merge(labels.Set{"deploymentconfig": a.GetName()}, a.Template.Labels))
			}) {
				a.Routes = append(a.Routes, v.address(&route))
			}
		}
		for _, instance := range views {
			if slices.ContainsFunc(bindings.Items, func(b sc.ServiceBinding) bool {
				return b.Spec.InstanceRef.Name == instance.Name && a.uses(secretOf(&b))
			}) {
				a.Services = append(a.Services, instance)
			}
		}
	}
	return v.show(http.StatusOK, "overview", v.project, struct {
		Apps      []*app
		Instances []instanceView
	}{apps, views})
}

func (v *visit) address(route *routev1.Route) string {
	scheme, host, port := "http://", route.Spec.Host, v.RouterPort
	if route.Spec.TLS != nil {
		scheme, port = "https://", v.RouterTLSPort
	}
	if port != "" {
		host = net.JoinHostPort(host, port)
	}
	return scheme + host + route.Spec.Path
}

// podStates describes the pods that a selector matches; each Message is the pod's name.
func podStates(pods []corev1.Pod, selector labels.Selector) []state {
	var states []state
	for _, pod := range pods {
		if !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		s := state{"busy", "Starting", pod.Name}
		for _, c := range pod.Status.ContainerStatuses {
			if w := c.State.Waiting; w != nil && w.Reason != "ContainerCreating" && w.Reason != "PodInitializing" {
				s.Tone, s.Label = "bad", w.Reason
			}
		}
		switch {
		case pod.DeletionTimestamp != nil:
			s.Tone, s.Label = "idle", "Stopping"
		case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
			s.Tone, s.Label = "idle", string(pod.Status.Phase)
		case slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }):
			s.Tone, s.Label = "good", "Ready"
		}
		states = append(states, s)
	}
	return states
}
