// Package workloads gives Kubernetes' own workloads what streams offer: image
// triggers, local names, and credentials for the integrated registry.
package workloads

import (
	"context"
	"errors"
	"fmt"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	"github.com/openshift/library-go/pkg/image/referencemutator"
	"github.com/openshift/library-go/pkg/image/trigger"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// resolveNames, set to "*" on a workload or its template, makes every stream of the project local for it.
const resolveNames = "alpha.image.policy.openshift.io/resolve-names"

// Resolver finds the images of workloads in streams.
type Resolver struct {
	// Client reads live, as the platform.
	Client     client.Client
	Authorizer authz.Authorizer
}

func triggersOf(obj client.Object) ([]trigger.ObjectFieldTrigger, error) {
	_, _, triggers, err := trigger.CalculateAnnotationTriggers(obj, "")
	if err != nil {
		return nil, fmt.Errorf("annotation %s: %w", trigger.TriggerAnnotationKey, err)
	}
	return triggers, nil
}

func tagOf(obj client.Object, t trigger.ObjectFieldTrigger) imagestream.Tag {
	return imagestream.TagOf(obj.GetNamespace(), corev1.ObjectReference{Namespace: t.From.Namespace, Name: t.From.Name})
}

// applyTriggers sets the images that obj's triggers cover. A blank one keeps what it was in old, if that is not nil.
func (r *Resolver) applyTriggers(ctx context.Context, obj, old client.Object) error {
	triggers, err := triggersOf(obj)
	for _, t := range triggers {
		if failed := r.applyTrigger(ctx, obj, old, t); failed != nil {
			err = errors.Join(err, fmt.Errorf("the image trigger on %s: %w", t.From.Name, failed))
		}
	}
	return err
}

func (r *Resolver) applyTrigger(ctx context.Context, obj, old client.Object, t trigger.ObjectFieldTrigger) error {
	container, field, err := trigger.ContainerForObjectFieldPath(obj, t.FieldPath)
	if err != nil || field != "image" {
		return fmt.Errorf("its fieldPath, %s, is not the image of a container", t.FieldPath)
	}
	if old != nil && strings.TrimSpace(container.GetImage()) == "" {
		if was, _, err := trigger.ContainerForObjectFieldPath(old, t.FieldPath); err == nil {
			container.SetImage(was.GetImage())
		}
	}
	tag := tagOf(obj, t)
	if t.From.Kind != imagestream.KindTag || !imagestream.ValidName(tag.Stream().Name) {
		return errors.New("it must come from an ImageStreamTag, named STREAM:TAG")
	}
	if t.Paused {
		return nil
	}

	pod, _, _ := referencemutator.GetPodSpecV1(obj) // The container was found in it.
	resolver := imagestream.Resolver{Live: r.Client, Authorizer: r.Authorizer}
	if err := resolver.CheckPull(ctx, imagestream.Account(obj.GetNamespace(), pod.ServiceAccountName), obj.GetNamespace(), tag.Stream()); err != nil {
		return err
	}

	image, err := resolver.Image(ctx, tag)
	if image != "" {
		container.SetImage(image)
	}
	return err
}

func containersOf(obj client.Object) map[string]*corev1.Container {
	containers := map[string]*corev1.Container{}
	if pod, _, err := referencemutator.GetPodSpecV1(obj); err == nil {
		for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
			for i := range list {
				containers[list[i].Name] = &list[i]
			}
		}
	}
	return containers
}

// applyLocalNames replaces each new image of the form STREAM[:TAG] by that tag's, if the stream is local.
func (r *Resolver) applyLocalNames(ctx context.Context, obj, old client.Object) error {
	everyStream := obj.GetAnnotations()[resolveNames] == "*"
	if template, ok := referencemutator.GetTemplateMetaObject(obj); ok && template.GetAnnotations()[resolveNames] == "*" {
		everyStream = true
	}
	before := containersOf(old)
	for key, container := range containersOf(obj) {
		name, tag, _ := imageutil.SplitImageStreamTag(container.Image)
		if was := before[key]; !imagestream.ValidName(name) || was != nil && was.Image == container.Image {
			continue
		}
		var stream imagev1.ImageStream
		if err := r.Client.Get(ctx, types.NamespacedName{Namespace: obj.GetNamespace(), Name: name}, &stream); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("looking for image stream %s: %w", name, err)
		}
		if image, found := imageutil.ResolveLatestTaggedImage(&stream, tag); found && (everyStream || stream.Spec.LookupPolicy.Local) {
			container.Image = image
		}
	}
	return nil
}
