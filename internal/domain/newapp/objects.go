package newapp

import (
	"encoding/json"
	"fmt"

	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	routev1 "github.com/openshift/api/route/v1"
	"github.com/openshift/library-go/pkg/image/trigger"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

const portName = "http"

// Objects returns the objects of a valid app, with their kinds set, in the order in which to create them.
// The Deployment names no number of replicas, so applying it again keeps the scale.
func (a App) Objects() []client.Object {
	var objects []client.Object
	add := func(version schema.GroupVersion, kind string, obj client.Object) {
		obj.GetObjectKind().SetGroupVersionKind(version.WithKind(kind))
		obj.SetNamespace(a.Namespace)
		obj.SetLabels(map[string]string{"app": a.Name, Label: a.Name})
		objects = append(objects, obj)
	}

	if a.built() || a.Image != "" && !a.Untracked {
		add(imagev1.GroupVersion, "ImageStream", a.imageStream())
	}
	if a.Git != nil && a.Git.WebhookSecret != "" {
		add(corev1.SchemeGroupVersion, "Secret", a.webhookSecret())
	}
	if a.built() {
		add(buildv1.GroupVersion, "BuildConfig", a.buildConfig())
	}
	add(appsv1.SchemeGroupVersion, "Deployment", a.deployment())
	if a.Port != 0 {
		add(corev1.SchemeGroupVersion, "Service", a.service())
	}
	if a.Route {
		add(routev1.GroupVersion, "Route", a.route())
	}
	return objects
}

// followed is the tag that the app runs.
func (a App) followed() *corev1.ObjectReference {
	if a.Tag != nil {
		return a.Tag
	}
	return &corev1.ObjectReference{Kind: imagestream.KindTag, Name: a.Name + ":latest"}
}

func (a App) selector() map[string]string { return map[string]string{"deployment": a.Name} }

func (a App) imageStream() *imagev1.ImageStream {
	stream := &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Name: a.Name}}
	if a.Image != "" {
		stream.Spec.Tags = []imagev1.TagReference{{
			Name:            "latest",
			From:            &corev1.ObjectReference{Kind: imagestream.KindDockerImage, Name: a.Image},
			ReferencePolicy: imagev1.TagReferencePolicy{Type: imagev1.SourceTagReferencePolicy},
		}}
	}
	return stream
}

// webhookSecret keeps the webhooks' addresses from those who may only view the project.
func (a App) webhookSecret() *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: a.Name + "-webhook"},
		Data:       map[string][]byte{buildv1.WebHookSecretKey: []byte(a.Git.WebhookSecret)},
	}
}

func (a App) buildConfig() *buildv1.BuildConfig {
	config := &buildv1.BuildConfig{ObjectMeta: metav1.ObjectMeta{Name: a.Name}}
	spec := &config.Spec
	spec.Output.To = a.followed()

	spec.Strategy = buildv1.BuildStrategy{Type: buildv1.DockerBuildStrategyType, DockerStrategy: &buildv1.DockerBuildStrategy{}}
	if a.Builder != nil {
		spec.Strategy = buildv1.BuildStrategy{Type: buildv1.SourceBuildStrategyType, SourceStrategy: &buildv1.SourceBuildStrategy{From: *a.Builder}}
	}

	if a.Binary {
		// A newer upload makes those that still wait pointless. No trigger could supply a source.
		spec.RunPolicy = buildv1.BuildRunPolicySerialLatestOnly
		spec.Source = buildv1.BuildSource{Type: buildv1.BuildSourceBinary, Binary: &buildv1.BinaryBuildSource{}}
		return config
	}

	spec.Source = buildv1.BuildSource{
		Type: buildv1.BuildSourceGit, Git: &buildv1.GitBuildSource{URI: a.Git.URL, Ref: a.Git.Ref}, ContextDir: a.Git.ContextDir,
	}
	if a.Git.Secret != "" {
		spec.Source.SourceSecret = &corev1.LocalObjectReference{Name: a.Git.Secret}
	}
	spec.Triggers = a.buildTriggers()
	return config
}

func (a App) buildTriggers() []buildv1.BuildTriggerPolicy {
	triggers := []buildv1.BuildTriggerPolicy{{Type: buildv1.ConfigChangeBuildTriggerType}}
	if a.Builder != nil && a.Builder.Kind == imagestream.KindTag {
		triggers = append(triggers, buildv1.BuildTriggerPolicy{Type: buildv1.ImageChangeBuildTriggerType, ImageChange: &buildv1.ImageChangeTrigger{}})
	}
	if a.Git.WebhookSecret == "" {
		return triggers
	}

	hook := &buildv1.WebHookTrigger{SecretReference: &buildv1.SecretLocalReference{Name: a.webhookSecret().Name}}
	return append(triggers,
		buildv1.BuildTriggerPolicy{Type: buildv1.GitHubWebHookBuildTriggerType, GitHubWebHook: hook},
		buildv1.BuildTriggerPolicy{Type: buildv1.GitLabWebHookBuildTriggerType, GitLabWebHook: hook},
		buildv1.BuildTriggerPolicy{Type: buildv1.GenericWebHookBuildTriggerType, GenericWebHook: hook},
	)
}

func (a App) deployment() *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: a.Name}}
	container := corev1.Container{Name: a.Name, Image: a.Image, Env: a.Env}

	if a.Image == "" || !a.Untracked {
		// A blank image is the trigger's to fill in. No pod can be made from it meanwhile.
		container.Image, d.Annotations = " ", TriggerAnnotations(a.Name, *a.followed())
	}

	if a.Port != 0 {
		container.Ports = []corev1.ContainerPort{{Name: portName, ContainerPort: a.Port, Protocol: corev1.ProtocolTCP}}
		container.ReadinessProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString(portName)}},
			PeriodSeconds: 1,
		}
	}

	d.Spec.Selector = &metav1.LabelSelector{MatchLabels: a.selector()}
	d.Spec.Template.Labels = a.selector()
	d.Spec.Template.Labels["app"] = a.Name
	d.Spec.Template.Spec.Containers = []corev1.Container{container}
	return d
}

// TriggerAnnotations are those with which a Deployment's container follows a tag.
func TriggerAnnotations(container string, from corev1.ObjectReference) map[string]string {
	triggers, _ := json.Marshal([]trigger.ObjectFieldTrigger{{ // It holds only strings.
		From:      trigger.ObjectReference{Kind: from.Kind, Namespace: from.Namespace, Name: from.Name},
		FieldPath: fmt.Sprintf(`spec.template.spec.containers[?(@.name==%q)].image`, container),
	}})
	return map[string]string{trigger.TriggerAnnotationKey: string(triggers)}
}

func (a App) service() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: a.Name},
		Spec: corev1.ServiceSpec{
			Selector: a.selector(),
			Ports:    []corev1.ServicePort{{Name: portName, Port: a.Port, TargetPort: intstr.FromString(portName), Protocol: corev1.ProtocolTCP}},
		},
	}
}

func (a App) route() *routev1.Route {
	return &routev1.Route{
		ObjectMeta: metav1.ObjectMeta{Name: a.Name},
		Spec: routev1.RouteSpec{
			To:   routev1.RouteTargetReference{Kind: "Service", Name: a.Name, Weight: new(int32(100))},
			Port: &routev1.RoutePort{TargetPort: intstr.FromString(portName)},
		},
	}
}
