package apps

import (
	"context"
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// instantiateREST serves deploymentconfigs/instantiate, for `oc rollout latest`.
type instantiateREST struct {
	configs *store
	cluster client.Reader
}

func (r instantiateREST) serve(ctx context.Context, name string, request *appsv1.DeploymentRequest, dryRun []string) (runtime.Object, error) {
	return r.configs.With(instantiation{}).Modify(ctx, name, &metav1.UpdateOptions{DryRun: dryRun}, func(dc *appsv1.DeploymentConfig) error {
		if err := usable(dc); err != nil {
			return err
		}
		if dc.Spec.Paused {
			return apierrors.NewInvalid(rollout.Kind.GroupKind(), name, field.ErrorList{
				field.Invalid(field.NewPath("spec", "paused"), true, "a paused config cannot be rolled out; run: oc rollout resume dc/"+name),
			})
		}
		before := dc.Spec.Template.DeepCopy()
		if err := r.refreshImages(ctx, dc, request); err != nil {
			return err
		}
		controllers, err := listControllers(ctx, r.cluster, dc)
		if err != nil {
			return err
		}
		// A config that has just been recreated may not have caught up with its history yet.
		version, previous := rollout.Highest(dc, controllers)
		cause := rollout.Cause(dc, previous)
		if request.Force && (cause == nil || equality.Semantic.DeepEqual(before, dc.Spec.Template)) {
			cause = rollout.ManualChange()
		}
		due := cause != nil && (previous != nil || version == 0) && !slices.Contains(request.ExcludeTriggers, cause.Causes[0].Type)
		if request.Force || due {
			rollout.SetVersion(dc, version+1, cause)
		}
		return nil
	})
}

// refreshImages fires the image triggers that the request asks for, and makes sure that every
// container then has an image.
func (r instantiateREST) refreshImages(ctx context.Context, dc *appsv1.DeploymentConfig, request *appsv1.DeploymentRequest) error {
	refresh := request.Latest && !slices.Contains(request.ExcludeTriggers, appsv1.DeploymentTriggerOnImageChange)
	if refresh {
		images, err := resolveImages(ctx, imagestream.Resolver{Live: r.cluster}, dc)
		if err != nil {
			return err
		}
		for _, t := range configs.ImageTriggers(dc) {
			if image := images[imagestream.TagOf(dc.Namespace, t.From)]; image != "" && (t.Automatic || request.Force) {
				configs.Fire(dc, t, image)
			}
		}
	}
	for c := range configs.Containers(&dc.Spec.Template.Spec) {
		t := configs.TriggerFor(dc, c.Name)
		if t != nil && (imagestream.IsBlank(c.Image) || t.LastTriggeredImage == "" && (refresh || dc.Status.LatestVersion == 0)) {
			return apierrors.NewBadRequest(fmt.Sprintf("cannot roll out %q because it contains unresolved images: container %q has none from image stream tag %s",
				dc.Name, c.Name, imagestream.TagOf(dc.Namespace, t.From)))
		}
	}
	return nil
}

// instantiation lets the images and the version change in one write.
type instantiation struct {
	apiserver.DefaultStrategy[*appsv1.DeploymentConfig]
}

func (instantiation) PrepareForUpdate(_ context.Context, dc, old *appsv1.DeploymentConfig) {
	if dc.Status.LatestVersion != old.Status.LatestVersion || !equality.Semantic.DeepEqual(dc.Spec, old.Spec) {
		dc.Generation = old.Generation + 1
	}
}

// usable refuses the placeholder of a damaged record.
func usable(dc *appsv1.DeploymentConfig) error {
	if dc.Spec.Template == nil {
		return apierrors.NewBadRequest(fmt.Sprintf("deployment config %q is unreadable; delete it and create it again", dc.Name))
	}
	return nil
}

func listControllers(ctx context.Context, cluster client.Reader, dc *appsv1.DeploymentConfig) ([]corev1.ReplicationController, error) {
	var list corev1.ReplicationControllerList
	if err := cluster.List(ctx, &list, client.InNamespace(dc.Namespace), client.MatchingLabels{rollout.ConfigLabel: dc.Name}); err != nil {
		return nil, fmt.Errorf("listing the revisions of %q: %w", dc.Name, err)
	}
	return list.Items, nil
}
