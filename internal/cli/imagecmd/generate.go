package imagecmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	openshiftappsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/api/image/docker10"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/reference"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/newapp"
)

func (o *newApp) fromStream(ctx context.Context, stream *imagev1.ImageStream, tag string) ([]manifest.Object, error) {
	from, found := corev1.ObjectReference{Kind: imagestream.KindTag, Namespace: stream.Namespace, Name: stream.Name + ":" + tag}, &imagev1.ImageStreamTag{}
	if err := o.c.Get(ctx, client.ObjectKey{Namespace: from.Namespace, Name: from.Name}, found); absent(err) {
		return nil, fmt.Errorf("image stream %s/%s has no image under the tag %s; `slipway describe is` shows its tags", stream.Namespace, stream.Name, tag)
	} else if err != nil {
		return nil, err
	}
	if from.Namespace == o.c.Namespace {
		from.Namespace = ""
	}
	return o.generate(cmp.Or(o.name, stream.Name), from, found.Image)
}

// fromImage makes a stream for the image too, so that a later import rolls out.
func (o *newApp) fromImage(ctx context.Context, pullSpec string) ([]manifest.Object, error) {
	ref, err := reference.Parse(pullSpec)
	if err != nil {
		return nil, fmt.Errorf("%q is not a file, a stream, a template or the name of an image", pullSpec)
	}
	policy := imagev1.TagImportPolicy{Insecure: o.insecure}
	lookup := &imagev1.ImageStreamImport{ObjectMeta: metav1.ObjectMeta{Namespace: o.c.Namespace, Name: "new-app"}}
	lookup.Spec.Images = []imagev1.ImageImportSpec{{From: external(pullSpec), ImportPolicy: policy}}
	if err := o.c.Create(ctx, lookup); err != nil {
		return nil, err
	}
	outcome := lookup.Status.Images[0]
	if outcome.Image == nil {
		return nil, fmt.Errorf("found no stream, template or image of that name: %s", outcome.Status.Message)
	}
	name, tag := cmp.Or(o.name, path.Base(ref.Name)), cmp.Or(ref.Tag, imagev1.DefaultImageTag)
	stream := &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}}
	stream.Spec.Tags = []imagev1.TagReference{{Name: tag, From: new(external(pullSpec)), ImportPolicy: policy}}
	return o.generate(name, corev1.ObjectReference{Kind: imagestream.KindTag, Name: name + ":" + tag}, *outcome.Image, stream)
}

// generate returns objects, then a workload that follows a tag, and a Service if the image exposes ports.
func (o *newApp) generate(name string, from corev1.ObjectReference, image imagev1.Image, objects ...client.Object) ([]manifest.Object, error) {
	if len(o.params)+len(o.paramFiles) > 0 {
		return nil, errors.New("parameters are for templates; an image takes -e NAME=VALUE")
	}
	if len(validation.IsDNS1035Label(name)) > 0 {
		return nil, fmt.Errorf("%q cannot name an application; give --name with lower-case letters, digits and '-'", name)
	}
	pod, err := o.podFor(name, image)
	if err != nil {
		return nil, err
	}
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}
	objects = append(objects, o.workload(meta, pod, from))
	service := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: pod.Labels}}
	for _, port := range pod.Spec.Containers[0].Ports {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: strings.ToLower(fmt.Sprint(port.ContainerPort, "-", port.Protocol)), Protocol: port.Protocol,
			Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort),
		})
	}
	if len(service.Spec.Ports) > 0 {
		objects = append(objects, service)
	}
	var made []manifest.Object
	for _, obj := range objects {
		converted, err := connect.Unstructured(obj)
		if err != nil {
			return nil, err
		}
		delete(converted.Object, "status")
		made = append(made, manifest.Object{Unstructured: converted})
	}
	return made, nil
}

func (o *newApp) podFor(name string, image imagev1.Image) (pod corev1.PodTemplateSpec, err error) {
	var details docker10.DockerImage
	if raw := image.DockerImageMetadata.Raw; len(raw) > 0 {
		if err := json.Unmarshal(raw, &details); err != nil {
			return pod, fmt.Errorf("reading the image's metadata: %w", err)
		}
	}
	config, container := cmp.Or(details.Config, &docker10.DockerConfig{}), corev1.Container{Name: name, Image: image.DockerImageReference}
	for _, pair := range o.env {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return pod, fmt.Errorf("%q is not of the form NAME=VALUE", pair)
		}
		container.Env = append(container.Env, corev1.EnvVar{Name: key, Value: value})
	}
	for _, exposed := range slices.Sorted(maps.Keys(config.ExposedPorts)) {
		number, protocol, _ := strings.Cut(exposed, "/")
		if port, err := strconv.ParseUint(number, 10, 16); err == nil {
			container.Ports = append(container.Ports, corev1.ContainerPort{ContainerPort: int32(port), Protocol: corev1.Protocol(strings.ToUpper(cmp.Or(protocol, "tcp")))})
		}
	}
	for i, folder := range slices.Sorted(maps.Keys(config.Volumes)) {
		volume := corev1.Volume{Name: fmt.Sprint("volume-", i+1), VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: folder})
		fmt.Fprintf(o.ErrOut, "Warning: the image keeps data in %s, which lasts only as long as its pod.\n", folder)
	}
	pod.Labels, pod.Spec.Containers = map[string]string{"app": name}, []corev1.Container{container}
	return pod, nil
}

func (o *newApp) workload(meta metav1.ObjectMeta, pod corev1.PodTemplateSpec, from corev1.ObjectReference) client.Object {
	if o.asConfig {
		return &openshiftappsv1.DeploymentConfig{ObjectMeta: meta, Spec: openshiftappsv1.DeploymentConfigSpec{
			Replicas: 1, Selector: pod.Labels, Template: &pod,
			Triggers: openshiftappsv1.DeploymentTriggerPolicies{{Type: openshiftappsv1.DeploymentTriggerOnConfigChange}, {
				Type:              openshiftappsv1.DeploymentTriggerOnImageChange,
				ImageChangeParams: &openshiftappsv1.DeploymentTriggerImageChangeParams{Automatic: true, ContainerNames: []string{meta.Name}, From: from},
			}},
		}}
	}
	meta.Annotations = newapp.TriggerAnnotations(meta.Name, from)
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod}}
}
