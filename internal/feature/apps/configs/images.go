package configs

import (
	"encoding/json"
	"slices"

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

// Fire writes an image into a trigger of the config and into the containers that it supplies.
func Fire(dc *appsv1.DeploymentConfig, trigger *ImageTrigger, image string) {
	trigger.LastTriggeredImage = image
	for c := range Containers(&dc.Spec.Template.Spec) {
		if TriggerFor(dc, c.Name) == trigger {
			c.Image = image
		}
	}
}

// KeepImages carries what the triggers of old have resolved over to dc, which may come from a manifest
// that knows nothing of it. An automatic trigger keeps its containers' images whatever dc says. A manual
// one keeps them if dc leaves them blank, or has the same placeholder as the manifest before it.
func KeepImages(dc, old *appsv1.DeploymentConfig) {
	if dc.Spec.Template == nil || old.Spec.Template == nil {
		return
	}

	fromManifest := map[*ImageTrigger]bool{}
	for _, t := range ImageTriggers(dc) {
		fromManifest[t] = t.LastTriggeredImage == ""
		for _, before := range ImageTriggers(old) {
			if t.LastTriggeredImage == "" && imagestream.TagOf(dc.Namespace, t.From) == imagestream.TagOf(old.Namespace, before.From) {
				t.LastTriggeredImage = before.LastTriggeredImage
			}
		}
	}

	placeholders := placeholdersOf(old)
	for c := range Containers(&dc.Spec.Template.Spec) {
		t, was, before := TriggerFor(dc, c.Name), TriggerFor(old, c.Name), Container(&old.Spec.Template.Spec, c.Name)
		switch {
		case t == nil:
		case t.Automatic && t.LastTriggeredImage != "":
			c.Image = t.LastTriggeredImage
		case before == nil || imagestream.IsBlank(before.Image):
		case t.Automatic: // Its tag has given no image yet. A blank image waits for one, and a placeholder must not run.
			if !imagestream.IsBlank(c.Image) && old.Status.LatestVersion > 0 {
				c.Image = before.Image
			}
		case imagestream.IsBlank(c.Image), was != nil && fromManifest[t] && c.Image == placeholders[c.Name]:
			c.Image = before.Image
		}
	}
}

// NotePlaceholders records on dc, as its author wrote it, which images stand in for those of its
// triggers. A client that has read the config sends lastTriggeredImage back, and a manifest does not.
// Old is nil for a new config.
func NotePlaceholders(dc, old *appsv1.DeploymentConfig) {
	if dc.Spec.Template == nil {
		return
	}
	if old == nil || old.Spec.Template == nil {
		old = &appsv1.DeploymentConfig{Spec: appsv1.DeploymentConfigSpec{Template: &corev1.PodTemplateSpec{}}}
	}

	known, noted := placeholdersOf(old), map[string]string{}
	for c := range Containers(&dc.Spec.Template.Spec) {
		t, before := TriggerFor(dc, c.Name), Container(&old.Spec.Template.Spec, c.Name)
		isNew := before == nil || before.Image != c.Image || TriggerFor(old, c.Name) == nil
		switch {
		case t == nil:
		case t.LastTriggeredImage == "" && isNew && !imagestream.IsBlank(c.Image):
			noted[c.Name] = c.Image
		case known[c.Name] != "":
			noted[c.Name] = known[c.Name]
		}
	}
	imagestream.SetPlaceholders(dc, noted)
}

// placeholdersOf returns a config's placeholders. Where none is noted, the manifest that was last applied has it.
func placeholdersOf(dc *appsv1.DeploymentConfig) map[string]string {
	placeholders := imagestream.Placeholders(dc)

	var applied appsv1.DeploymentConfig
	if json.Unmarshal([]byte(dc.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) != nil || applied.Spec.Template == nil {
		return placeholders
	}
	for c := range Containers(&applied.Spec.Template.Spec) {
		if placeholders[c.Name] == "" && !imagestream.IsBlank(c.Image) {
			placeholders[c.Name] = c.Image
		}
	}
	return placeholders
}
