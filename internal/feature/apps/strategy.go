package apps

import (
	"context"
	"fmt"

	appsv1 "github.com/openshift/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// strategy holds the rules for writing a config.
type strategy struct {
	kube       kubernetes.Interface
	authorizer authz.Authorizer
}

func (strategy) ResetFields() []string { return []string{"status"} }

func (strategy) PrepareForCreate(_ context.Context, dc *appsv1.DeploymentConfig) {
	configs.SetDefaults(dc) // Decoding has done so already, but perhaps without knowing the namespace.
	dc.Generation, dc.Status = 1, appsv1.DeploymentConfigStatus{}
	if dc.Spec.RevisionHistoryLimit == nil {
		dc.Spec.RevisionHistoryLimit = ptr.To(configs.DefaultHistoryLimit)
	}
	for _, trigger := range configs.ImageTriggers(dc) {
		trigger.LastTriggeredImage = ""
	}
	configs.NotePlaceholders(dc, nil)
}

func (strategy) PrepareForUpdate(ctx context.Context, dc, old *appsv1.DeploymentConfig) {
	configs.SetDefaults(dc)
	if writtenByTrigger(dc) {
		dc.ManagedFields = old.ManagedFields
	} else {
		configs.NotePlaceholders(dc, old)
		keepImages(ctx, dc, old)
	}

	asked := asksForRollout(dc, old)
	dc.Status = *old.Status.DeepCopy()
	if asked {
		rollout.SetVersion(dc, old.Status.LatestVersion+1, rollout.ManualChange())
	}
	if asked || !equality.Semantic.DeepEqual(dc.Spec, old.Spec) {
		dc.Generation = old.Generation + 1
	}
}

// asksForRollout reports whether a client has read the config and raised latestVersion by one, as
// `oc rollout undo` does. A status that was once exported with a manifest asks for nothing, even if
// its number happens to be the next one.
func asksForRollout(dc, old *appsv1.DeploymentConfig) bool {
	return dc.Status.LatestVersion == old.Status.LatestVersion+1 &&
		dc.Status.ObservedGeneration == old.Status.ObservedGeneration && dc.UID == old.UID
}

// keepImages stops a manifest from undoing the image triggers, and says so if the user seems to
// have meant another image.
func keepImages(ctx context.Context, dc, old *appsv1.DeploymentConfig) {
	if dc.Spec.Template == nil || len(configs.ImageTriggers(dc)) == 0 {
		return
	}
	written := dc.DeepCopy()
	configs.KeepImages(dc, old)
	for c := range configs.Containers(&written.Spec.Template.Spec) {
		t, kept := configs.TriggerFor(written, c.Name), configs.Container(&dc.Spec.Template.Spec, c.Name)
		before, unchanged := configs.TriggerFor(old, c.Name), c.Image == imagestream.Placeholders(old)[c.Name]
		if t != nil && before != nil && before.Automatic && t.LastTriggeredImage == before.LastTriggeredImage && !unchanged && !imagestream.IsBlank(c.Image) && kept.Image != c.Image {
			warning.AddWarning(ctx, "", fmt.Sprintf("container %q keeps the image from its automatic trigger on %s; "+
				"to set one yourself, first run: oc set triggers dc/%s --manual", c.Name, t.From.Name, dc.Name))
		}
	}
}

func (s strategy) Validate(ctx context.Context, dc *appsv1.DeploymentConfig) field.ErrorList {
	if errs := configs.Validate(dc); len(errs) > 0 {
		return errs
	}
	return append(s.checkTriggers(ctx, dc, nil), s.checkTemplate(ctx, dc)...)
}

func (s strategy) ValidateUpdate(ctx context.Context, dc, old *appsv1.DeploymentConfig) field.ErrorList {
	if dc.Generation == old.Generation {
		return nil // The spec is as it was, and must not stand in the way of removing a finalizer.
	}
	if errs := configs.Validate(dc); len(errs) > 0 {
		return errs
	}
	errs := s.checkTriggers(ctx, dc, old)
	if !equality.Semantic.DeepEqual(trialTemplate(dc), trialTemplate(old)) {
		errs = append(errs, s.checkTemplate(ctx, dc)...)
	}
	return errs
}

func (strategy) Warnings(_ context.Context, dc *appsv1.DeploymentConfig) []string {
	return configs.Warnings(dc)
}

// statusStrategy holds the rules for writing a config's status.
type statusStrategy struct {
	apiserver.DefaultStrategy[*appsv1.DeploymentConfig]
}

func (statusStrategy) ResetFields() []string { return []string{"spec"} }

func (statusStrategy) PrepareForUpdate(_ context.Context, dc, old *appsv1.DeploymentConfig) {
	dc.Spec = old.Spec
	metav1.ResetObjectMetaForStatus(dc, old)
}

func (statusStrategy) ValidateUpdate(_ context.Context, dc, old *appsv1.DeploymentConfig) field.ErrorList {
	var errs field.ErrorList
	path, status := field.NewPath("status"), &dc.Status
	atLeast := func(name string, value, least int64) {
		if value < least {
			errs = append(errs, field.Invalid(path.Child(name), value, fmt.Sprintf("cannot go down from %d", least)))
		}
	}
	atLeast("latestVersion", status.LatestVersion, old.Status.LatestVersion)
	atLeast("observedGeneration", status.ObservedGeneration, old.Status.ObservedGeneration)
	if status.ObservedGeneration > dc.Generation {
		errs = append(errs, field.Invalid(path.Child("observedGeneration"), status.ObservedGeneration, "cannot be ahead of metadata.generation"))
	}
	count := func(name string, value int32) {
		errs = append(errs, validation.ValidateNonnegativeField(int64(value), path.Child(name))...)
	}
	count("replicas", status.Replicas)
	count("updatedReplicas", status.UpdatedReplicas)
	count("readyReplicas", status.ReadyReplicas)
	count("availableReplicas", status.AvailableReplicas)
	count("unavailableReplicas", status.UnavailableReplicas)
	return errs
}
