// Package workloads gives Kubernetes' own workloads what streams offer: image
// triggers, local names, and credentials for the integrated registry.
package workloads

import (
	"cmp"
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
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// resolveNames, set to "*" on a workload or its template, makes every stream of the project local for it.
const resolveNames = "alpha.image.policy.openshift.io/resolve-names"

// Resolver finds the images of workloads in streams.
type Resolver struct {
	// Client reads live, as the platform.
	Client     client.Client
	Authorizer authorizer.UnconditionalAuthorizer
}

func triggersOf(obj client.Object) ([]trigger.ObjectFieldTrigger, error) {
	_, _, triggers, err := trigger.CalculateAnnotationTriggers(obj, "")
	if err != nil {
		return nil, fmt.Errorf("annotation %s: %w", trigger.TriggerAnnotationKey, err)
	}
	return triggers, nil
}

func sourceOf(obj client.Object, t trigger.ObjectFieldTrigger) (stream types.NamespacedName, tag string) {
	name, tag, _ := imageutil.SplitImageStreamTag(t.From.Name)
	return types.NamespacedName{Namespace: cmp.Or(t.From.Namespace, obj.GetNamespace()), Name: name}, tag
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
	key, tag := sourceOf(obj, t)
	if t.From.Kind != imagestream.KindTag || !imagestream.ValidName(key.Name) {
		return errors.New("it must come from an ImageStreamTag, named STREAM:TAG")
	}
	if t.Paused {
		return nil
	}
	if key.Namespace != obj.GetNamespace() {
		pod, _, _ := referencemutator.GetPodSpecV1(obj) // The container was found in it.
		account := imagestream.Account(obj.GetNamespace(), pod.ServiceAccountName)
		if decision, _, err := r.Authorizer.Authorize(ctx, imagestream.Access(account, imagestream.Pull, key)); decision != authorizer.DecisionAllow {
			return cmp.Or(err, fmt.Errorf("%s needs the role system:image-puller in project %s", account.GetName(), key.Namespace))
		}
	}
	var stream imagev1.ImageStream
	if err := r.Client.Get(ctx, key, &stream); err != nil {
		return client.IgnoreNotFound(err)
	}
	if image, found := imageutil.ResolveLatestTaggedImage(&stream, tag); found {
		container.SetImage(image)
	}
	return nil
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
