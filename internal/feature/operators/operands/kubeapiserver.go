package operands

import (
	"context"
	"fmt"

	operatorv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/render"
	"github.com/slipway-project/slipway/internal/kube/apiserverconfig"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// KubeAPIServer renders revisions for the supervisor to run, and reports what became of them.
// With no store, on a cluster that someone else runs, it reports only health.
func KubeAPIServer(store apiserverconfig.Store, node string, ready Check) operators.Operand {
	m := &monitor{check: ready}
	return func(ctx context.Context, pass *operators.Pass) operators.Health {
		health := m.health(ctx, pass)
		if store == "" {
			return health
		}
		latest, unrendered := addRevision(store, pass)
		if made, err := store.Made(latest); err == nil {
			pass.Tell(events.Outcome{Reason: "RevisionTriggered", Message: fmt.Sprintf("The configuration changed, and is now revision %d", latest), At: made})
		}
		state, err := store.State()
		if err != nil {
			return degrade(health, "RevisionsUnreadable", err)
		}
		pass.Status.LatestAvailableRevision = latest
		pass.Status.NodeStatuses = []operatorv1.NodeStatus{nodeStatus(node, state, latest)}
		if state.Untried(latest) {
			health.Progressing = operators.Problem{Reason: "NewRevision", Message: fmt.Sprintf("kube-apiserver is restarting on revision %d", latest)}
		}
		if failure := state.Failure(latest); failure != nil && unrendered == nil {
			health.Degraded = operators.Problem{Reason: "RevisionFailed", Message: fmt.Sprintf(
				"revision %d did not come up, so kube-apiserver returned to %s. Correct the configuration, or change spec.forceRedeploymentReason to try again. The failure: %s",
				latest, revisionName(state.Current()), failure.Error)}
		}
		return degrade(health, "RenderFailed", unrendered)
	}
}

// addRevision stores the configuration unless the latest revision holds it, and returns the latest's number.
func addRevision(store apiserverconfig.Store, pass *operators.Pass) (int32, error) {
	latest, err := store.Latest()
	if err != nil {
		return 0, err
	}
	config, err := render.KubeAPIServer(pass.Spec.ObservedConfig, pass.Spec.UnsupportedConfigOverrides, pass.Spec.LogLevel)
	if err != nil {
		return latest, err
	}
	stored, err := store.Read(latest)
	// Semantic equality takes an empty list for a missing one, as the stored form does.
	if err == nil && equality.Semantic.DeepEqual(stored.Config, config) && stored.Forced == pass.Spec.ForceRedeploymentReason {
		return latest, nil
	}
	added, err := store.Add(config, pass.Spec.ForceRedeploymentReason)
	if err != nil {
		return latest, fmt.Errorf("storing a revision: %w", err)
	}
	return added, nil
}

func nodeStatus(node string, state apiserverconfig.State, latest int32) operatorv1.NodeStatus {
	status := operatorv1.NodeStatus{NodeName: node, CurrentRevision: state.Current()}
	if state.Untried(latest) {
		status.TargetRevision = latest
	}
	if len(state.Failed) > 0 {
		last := state.Failed[0]
		status.LastFailedRevision, status.LastFailedTime = last.Revision, new(metav1.NewTime(last.Time))
		status.LastFailedReason, status.LastFailedRevisionErrors = "OperandFailedFallback", []string{last.Error}
	}
	return status
}

func revisionName(revision int32) string {
	if revision == 0 {
		return "its defaults"
	}
	return fmt.Sprint("revision ", revision)
}
