package configs

import (
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// ImageTrigger is the parameters of an image-change trigger.
type ImageTrigger = appsv1.DeploymentTriggerImageChangeParams

// ImageTriggers returns the config's image-change triggers. They point into the config.
func ImageTriggers(dc *appsv1.DeploymentConfig) []*ImageTrigger {
	var triggers []*ImageTrigger
	for _, t := range dc.Spec.Triggers {
		if t.Type == appsv1.DeploymentTriggerOnImageChange && t.ImageChangeParams != nil {
			triggers = append(triggers, t.ImageChangeParams)
		}
	}
	return triggers
}

// TriggerFor returns the trigger that supplies a container's image, or nil. Of several, the first counts.
func TriggerFor(dc *appsv1.DeploymentConfig, container string) *ImageTrigger {
	for _, t := range ImageTriggers(dc) {
		if slices.Contains(t.ContainerNames, container) {
			return t
		}
	}
	return nil
}

// IsBlank reports whether an image is left for a trigger to fill in.
func IsBlank(image string) bool { return strings.TrimSpace(image) == "" }

// Fire writes an image into a trigger of the config and into the containers that it supplies.
func Fire(dc *appsv1.DeploymentConfig, trigger *ImageTrigger, image string) {
	trigger.LastTriggeredImage = image
	for c := range Containers(&dc.Spec.Template.Spec) {
		if TriggerFor(dc, c.Name) == trigger {
			c.Image = image
		}
	}
}

// KeepImages carries what the triggers of old have resolved over to dc, which was written from a
// manifest that knows nothing of it. An automatic trigger keeps its containers' images whatever dc
// says. A manual one keeps them if dc leaves them blank or is the same manifest applied again.
func KeepImages(dc, old *appsv1.DeploymentConfig) {
	if dc.Spec.Template == nil || old.Spec.Template == nil {
		return
	}
	applied := dc.Annotations[corev1.LastAppliedConfigAnnotation]
	sameManifest := applied != "" && applied == old.Annotations[corev1.LastAppliedConfigAnnotation]
	forgotten := map[*ImageTrigger]bool{}
	for _, t := range ImageTriggers(dc) {
		for _, before := range ImageTriggers(old) {
			if t.LastTriggeredImage == "" && imagestream.TagOf(dc.Namespace, t.From) == imagestream.TagOf(old.Namespace, before.From) {
				t.LastTriggeredImage, forgotten[t] = before.LastTriggeredImage, true
			}
		}
	}
	for c := range Containers(&dc.Spec.Template.Spec) {
		t, before := TriggerFor(dc, c.Name), Container(&old.Spec.Template.Spec, c.Name)
		switch {
		case t == nil || t.LastTriggeredImage == "":
		case t.Automatic:
			c.Image = t.LastTriggeredImage
		case before == nil:
		case IsBlank(c.Image), sameManifest && forgotten[t] && before.Image == t.LastTriggeredImage:
			c.Image = before.Image
		}
	}
}
