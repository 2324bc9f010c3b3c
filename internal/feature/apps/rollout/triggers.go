package rollout

import (
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/apps/configs"
)

// ManualChange is the cause of a rollout that somebody asked for.
func ManualChange() *appsv1.DeploymentDetails {
	return &appsv1.DeploymentDetails{Message: "manual change", Causes: []appsv1.DeploymentCause{{Type: "Manual"}}}
}

// setImages writes what the automatic triggers point to into the pod template.
func (s *state) setImages() *Step {
	if len(configs.ImageTriggers(s.Config)) == 0 {
		return nil
	}
	step := update(s.Config, func(dc *appsv1.DeploymentConfig) {
		if s.snapshot != nil && s.snapshot.UID != dc.UID {
			configs.KeepImages(dc, s.snapshot) // A recreated config goes on with the images it adopted.
		}
		for _, t := range configs.ImageTriggers(dc) {
			if image := s.Images[imagestream.TagOf(dc.Namespace, t.From)]; t.Automatic && image != "" {
				configs.Fire(dc, t, image)
			}
		}
	})
	if equality.Semantic.DeepEqual(step.Object, step.Before) {
		return nil
	}
	return step
}

// trigger starts a new version if one is due.
func (s *state) trigger() *Step {
	if s.Config.Spec.Paused || s.missingImage() != "" {
		return nil
	}
	if cause := s.cause(); cause != nil {
		return s.setVersion(s.Config.Status.LatestVersion+1, cause)
	}
	return nil
}

// cause returns why the triggers call for a new version, or nil if they do not.
func (s *state) cause() *appsv1.DeploymentDetails {
	if s.latest == nil && s.Config.Status.LatestVersion > 0 {
		return nil // The missing revision will be made from the template as it is now.
	}
	return Cause(s.Config, s.snapshot)
}

// Cause returns why a config's triggers call for a rollout, or nil. The latest revision was made
// from previous, which is nil if there is none.
func Cause(dc, previous *appsv1.DeploymentConfig) *appsv1.DeploymentDetails {
	var causes []appsv1.DeploymentCause
	for _, t := range configs.ImageTriggers(dc) {
		if t.Automatic && slices.ContainsFunc(t.ContainerNames, func(name string) bool { return imageOf(dc, name) != imageOf(previous, name) }) {
			causes = append(causes, appsv1.DeploymentCause{
				Type: appsv1.DeploymentTriggerOnImageChange,
				ImageTrigger: &appsv1.DeploymentCauseImageTrigger{
					From: corev1.ObjectReference{Kind: t.From.Kind, Namespace: t.From.Namespace, Name: t.From.Name},
				},
			})
		}
	}
	switch {
	case len(causes) > 0:
		return &appsv1.DeploymentDetails{Message: "image change", Causes: causes}
	case appsutil.HasChangeTrigger(dc) && (previous == nil || !equality.Semantic.DeepEqual(dc.Spec.Template, previous.Spec.Template)):
		return &appsv1.DeploymentDetails{Message: "config change", Causes: []appsv1.DeploymentCause{{Type: appsv1.DeploymentTriggerOnConfigChange}}}
	}
	return nil
}

func imageOf(dc *appsv1.DeploymentConfig, container string) string {
	if dc != nil {
		if c := configs.Container(&dc.Spec.Template.Spec, container); c != nil {
			return c.Image
		}
	}
	return ""
}

// missingImage says which image the next rollout has to wait for, if any. Before the first rollout
// an image that no trigger has confirmed may be a mere placeholder.
func (s *state) missingImage() string {
	dc := s.Config
	for c := range configs.Containers(&dc.Spec.Template.Spec) {
		t := configs.TriggerFor(dc, c.Name)
		switch {
		case t == nil:
		case !imagestream.IsBlank(c.Image) && (t.LastTriggeredImage != "" || dc.Status.LatestVersion > 0):
		case t.Automatic:
			return fmt.Sprintf("container %q waits for an image in image stream tag %s", c.Name, imagestream.TagOf(dc.Namespace, t.From))
		default:
			return fmt.Sprintf("the image trigger of container %q is not automatic; start a rollout with: oc rollout latest dc/%s", c.Name, dc.Name)
		}
	}
	return ""
}
