// Package workloads gives Kubernetes' own workloads what streams offer: image
// triggers, local names, and credentials for the integrated registry.
package workloads

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/openshift/library-go/pkg/image/referencemutator"
	"github.com/openshift/library-go/pkg/image/trigger"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// Resolver finds the images of workloads in streams.
type Resolver struct {
	// Client reads live, as the platform.
	Client     client.Client
	Authorizer authz.Authorizer
}

// An imageTrigger is one entry of a workload's annotation, with the container that it names.
type imageTrigger struct {
	tag       imagestream.Tag
	paused    bool
	container referencemutator.ContainerMutator
}

func tagOf(obj client.Object, t trigger.ObjectFieldTrigger) imagestream.Tag {
	return imagestream.TagOf(obj.GetNamespace(), corev1.ObjectReference{Namespace: t.From.Namespace, Name: t.From.Name})
}

// triggersOf returns a workload's triggers, and what is wrong with those that cannot work.
func triggersOf(obj client.Object) (triggers []imageTrigger, problems []string) {
	if obj == nil {
		return nil, nil
	}
	_, _, entries, err := trigger.CalculateAnnotationTriggers(obj, "")
	if err != nil {
		return nil, []string{fmt.Sprintf("annotation %s: %v", trigger.TriggerAnnotationKey, err)}
	}

	for _, entry := range entries {
		tag := tagOf(obj, entry)
		container, field, err := trigger.ContainerForObjectFieldPath(obj, entry.FieldPath)
		switch {
		case err != nil || field != "image":
			problems = append(problems, fmt.Sprintf("the image trigger on %s: its fieldPath, %s, is not the image of a container", tag.Name, entry.FieldPath))
		case entry.From.Kind != imagestream.KindTag || !imagestream.ValidName(tag.Stream().Name) || !imagestream.ValidName(tag.Namespace):
			problems = append(problems, fmt.Sprintf("the image trigger on %s: it must come from an ImageStreamTag, named STREAM:TAG", tag.Name))
		default:
			triggers = append(triggers, imageTrigger{tag, entry.Paused, container})
		}
	}
	return triggers, problems
}

// keepImages stops a manifest from undoing obj's triggers: a container whose image is blank, or the same
// placeholder as before, keeps the image that it has in old. Old is nil for a new workload.
func keepImages(obj, old client.Object) (warnings []string) {
	triggers, _ := triggersOf(obj)
	earlier, _ := triggersOf(old)
	running, known, noted := imagesOf(old), map[string]string{}, map[string]string{}
	if old != nil {
		known = imagestream.Placeholders(old)
	}

	for _, t := range triggers {
		name, written := t.container.GetName(), t.container.GetImage()
		was, followed := running[name], slices.ContainsFunc(earlier, func(e imageTrigger) bool { return e.container.GetName() == name && !e.paused })
		if known[name] != "" {
			noted[name] = known[name]
		}

		switch {
		case was != nil && imagestream.IsBlank(written):
			t.container.SetImage(*was)
		case was != nil && written == known[name]:
			t.container.SetImage(*was)
			if t.paused && written != *was {
				warnings = append(warnings, fmt.Sprintf("container %q keeps the image from its paused trigger on %s; to run %s itself, remove the trigger", name, t.tag.Name, written))
			}
		case t.paused, imagestream.IsBlank(written), was != nil && *was == written && followed:
		case !strings.Contains(written, "@"): // An image that is named by its digest comes from an earlier revision.
			noted[name] = written
		}
	}
	imagestream.SetPlaceholders(obj, noted)
	return warnings
}

// applyTriggers sets the images that obj's triggers cover. Problems are for the workload's author to
// mend, whereas an error means that we could not find out.
func (r *Resolver) applyTriggers(ctx context.Context, obj client.Object) (problems []string, err error) {
	resolver := imagestream.Resolver{Live: r.Client, Authorizer: r.Authorizer}
	triggers, problems := triggersOf(obj)
	for _, t := range triggers {
		if t.paused {
			continue
		}

		pod, _, _ := referencemutator.GetPodSpecV1(obj) // The container was found in it.
		err := resolver.CheckPull(ctx, authz.ServiceAccount(obj.GetNamespace(), pod.ServiceAccountName), obj.GetNamespace(), t.tag.Stream())
		if apierrors.IsForbidden(err) {
			problems = append(problems, fmt.Sprintf("the image trigger on %s: %v", t.tag.Name, err))
			continue
		} else if err != nil {
			return problems, err
		}

		image, err := resolver.Image(ctx, t.tag)
		if err != nil {
			return problems, err
		}
		if image != "" {
			t.container.SetImage(image)
		}
	}
	return problems, nil
}

// imagesOf returns the image fields of a workload by container. The workload may be nil.
func imagesOf(obj client.Object) map[string]*string {
	images := map[string]*string{}
	pod, _, err := referencemutator.GetPodSpecV1(obj)
	if err != nil {
		return images
	}

	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			images[list[i].Name] = &list[i].Image
		}
	}
	for i := range pod.EphemeralContainers {
		images[pod.EphemeralContainers[i].Name] = &pod.EphemeralContainers[i].Image
	}
	return images
}
