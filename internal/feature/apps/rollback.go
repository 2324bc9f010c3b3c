package apps

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

// rollbackREST serves deploymentconfigs/rollback. It saves nothing: it answers with the config that
// the client has to write in order to go back.
type rollbackREST struct {
	configs *store
	cluster client.Reader
}

func (r rollbackREST) serve(ctx context.Context, name string, request *appsv1.DeploymentConfigRollback, _ []string) (runtime.Object, error) {
	dc, err := r.configs.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	controllers, err := listControllers(ctx, r.cluster, dc)
	if err != nil {
		return nil, err
	}
	target, err := rollbackTarget(dc, rollout.History(dc, controllers), request.Spec)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("cannot roll back %q: %v", name, err))
	}

	if request.Spec.IncludeTemplate {
		dc.Spec.Template = target.Spec.Template
	}
	if request.Spec.IncludeReplicationMeta {
		dc.Spec.Replicas, dc.Spec.Selector = target.Spec.Replicas, target.Spec.Selector
	}
	if request.Spec.IncludeTriggers {
		dc.Spec.Triggers = target.Spec.Triggers
	}
	if request.Spec.IncludeStrategy {
		dc.Spec.Strategy = target.Spec.Strategy
	}
	for _, trigger := range configs.ImageTriggers(dc) {
		trigger.Automatic = false // It would bring back the image at once.
	}
	for key, value := range request.UpdatedAnnotations {
		metav1.SetMetaDataAnnotation(&dc.ObjectMeta, key, value)
	}
	dc.Status.LatestVersion++
	return dc, nil
}

// rollbackTarget returns the config as it was at the revision asked for, which by default is the
// last one that worked before the latest.
func rollbackTarget(dc *appsv1.DeploymentConfig, history []*rollout.Revision, to appsv1.DeploymentConfigRollbackSpec) (*appsv1.DeploymentConfig, error) {
	wanted := func(r *rollout.Revision) bool { return r.Complete() && r.Number < dc.Status.LatestVersion }
	missing := "no earlier revision was rolled out successfully"
	switch {
	case to.Revision != 0:
		wanted, missing = func(r *rollout.Revision) bool { return r.Number == to.Revision }, fmt.Sprintf("it has no revision %d", to.Revision)
	case to.From.Name != "":
		wanted, missing = func(r *rollout.Revision) bool { return r.Name == to.From.Name }, fmt.Sprintf("%q is not one of its revisions", to.From.Name)
	}
	for _, r := range slices.Backward(history) {
		if !wanted(r) {
			continue
		}
		if r.Number == dc.Status.LatestVersion {
			return nil, fmt.Errorf("revision %d is already the latest", r.Number)
		}
		return r.Config()
	}
	return nil, fmt.Errorf("%s; %s", missing, describeHistory(history))
}

func describeHistory(history []*rollout.Revision) string {
	if len(history) == 0 {
		return "it has not been rolled out"
	}
	var numbers []string
	for _, r := range history {
		numbers = append(numbers, strconv.FormatInt(r.Number, 10))
	}
	return "its history holds " + strings.Join(numbers, ", ")
}
